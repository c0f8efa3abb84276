package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

var built = flag.String("built", "", "the `directory` into which .ci/upgrade-test has built each version's programs")

// A release is a commit that users have run.
type release struct {
	commit     string
	olderStore bool // today's command upgrades its stores, after which it must refuse them
	jobs       bool // it has run --every
}

var releases = []release{{commit: "5ae7e22", olderStore: true}, {commit: "b78de41", jobs: true}}

// program returns the path of a program of that release, or of "today".
func program(t *testing.T, version, name string) string {
	if *built == "" {
		t.Skip("run .ci/upgrade-test")
	}
	return filepath.Join(*built, version, name)
}

// holderTTL is far longer than a restart takes, so a forgotten lease would show.
const holderTTL = 10 * time.Second

var (
	ids        = []string{"a", "b", "c"}
	algorithms = []string{"lin", "centralized"} // those that take clients
)

type cluster struct {
	*testing.T
	algorithm, dir string
	peers          []string
}

func (c cluster) start(command string, args ...string) *testproc.Process {
	cmd := exec.Command(command, args...)
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "PEERLOCK_PEERS=" + strings.Join(c.peers, ","),
		"PEERLOCK_SECRET=the secret of this test's cluster", "PEERLOCK_CONNECT_TIMEOUT=1m",
	}
	return testproc.Start(c, cmd)
}

func (c cluster) serve(command string, i int, flags ...string) *testproc.Process {
	args := []string{"serve", "--id", ids[i], "--data-dir", filepath.Join(c.dir, ids[i]), "--algorithm", c.algorithm}
	return c.start(command, append(args, flags...)...)
}

// run starts a run whose command prints its token and its process ID, and then runs script.
func (c cluster) run(command, name, script string) *testproc.Process {
	script = `echo "$PEERLOCK_TOKEN $$"; ` + script
	return c.start(command, "run", "--ttl", holderTTL.String(), name, "--", "sh", "-c", script)
}

// runsJob reports whether a job is run, whose period is so long that no test sees it end.
func (c cluster) runsJob(command string) bool {
	c.Helper()
	p := c.start(command, "run", "--every", "876000h", "job", "--", "echo", "ran")
	if p.Wait() != 0 {
		c.Fatal("the job has failed")
	}
	return p.Stdout.String() != ""
}

// granted waits until a run has its lock.
func (c cluster) granted(p *testproc.Process) (token int64, pid int) {
	c.Helper()
	if _, err := fmt.Sscan(p.Stdout.Await(c, "\n"), &token, &pid); err != nil {
		c.Fatal(err)
	}
	return token, pid
}

func (c cluster) rises(what string, before, after int64) {
	c.Helper()
	if after <= before {
		c.Errorf("%s was %d, and is %d", what, before, after)
	}
}

type status struct {
	Term    int64 `json:"term,string"`
	Members []struct {
		ID, Addr   string
		Up, Voting bool
	}
}

// awaitAll waits until there is a leader and all three vote, at their addresses.
func (c cluster) awaitAll(command string) (s status) {
	c.Helper()
	testproc.Eventually(c, "three members and a leader", func() bool {
		p := c.start(command, "status", "--json")
		s = status{}
		if p.Wait() != 0 || json.Unmarshal([]byte(p.Stdout.String()), &s) != nil {
			c.Fatal("no status")
		}
		var voters []string
		for _, m := range s.Members {
			if m.Up && m.Voting {
				voters = append(voters, m.ID+"="+m.Addr)
			}
		}
		return s.Term != 0 && strings.Join(voters, ",") == strings.Join(c.peers, ",")
	})
	return s
}

// A restart is how the members are replaced.
type restart struct {
	first  int // how many at once, before the rest
	signal syscall.Signal
}

var restarts = map[string]restart{
	"all exit":            {3, syscall.SIGTERM},
	"all are killed":      {3, syscall.SIGKILL},
	"one is left running": {2, syscall.SIGKILL},
}

func TestMembersAreUpgraded(t *testing.T) {
	t.Parallel()
	for _, from := range releases {
		released := program(t, from.commit, "peerlock")
		for _, algorithm := range algorithms {
			for name, how := range restarts {
				t.Run(from.commit+"/"+algorithm+"/"+name, func(t *testing.T) {
					t.Parallel()
					c := cluster{T: t, algorithm: algorithm, dir: t.TempDir()}
					for i, addr := range testproc.Addrs(t, len(ids)) {
						c.peers = append(c.peers, ids[i]+"="+addr)
					}
					members := c.upgrade(from, how)
					if from.olderStore {
						members[0].Kill()
						c.refusesStore(released)
					}
				})
			}
		}
	}
}

func (c cluster) refusesStore(released string) {
	back := c.serve(released, 0)
	if back.Wait() == 0 || !strings.Contains(back.Stderr.String(), "newer") {
		c.Error("the release did not refuse an upgraded store")
	}
}

// upgrade replaces the first few members amid held locks, and then the rest.
func (c cluster) upgrade(from release, how restart) (members []*testproc.Process) {
	released, current := program(c.T, from.commit, "peerlock"), program(c.T, "today", "peerlock")
	for i := range ids {
		members = append(members, c.serve(released, i))
	}
	before := c.awaitAll(released)
	finished := c.run(released, "free", "true")
	freeToken, _ := c.granted(finished)
	finished.Wait()
	if from.jobs && !c.runsJob(released) {
		c.Fatal("the release has skipped a new job")
	}

	// No lease of these two can end before this.
	leased := time.Now().Add(holderTTL)
	running, killed := c.run(released, "running", "exec cat"), c.run(released, "killed", "exec cat")
	runningToken, runningPID := c.granted(running)
	killedToken, _ := c.granted(killed)

	replace := func(from, to int) {
		for _, m := range members[from:to] {
			m.Signal(how.signal)
		}
		for _, m := range members[from:to] {
			m.Wait()
		}
		for i := from; i < to; i++ { // each lists only itself, so the others must come from its store
			members[i] = c.serve(current, i, "--peers", c.peers[i])
		}
	}
	replace(0, how.first)
	killed.Kill()

	free, afterKilled := c.run(current, "free", "true"), c.run(current, "killed", "date +%s%N")
	afterRunning := c.run(current, "running", fmt.Sprintf(`! grep -qs '^State:.[^ZX]' /proc/%d/status`, runningPID))
	token, _ := c.granted(free)
	c.rises("the token of a free name", freeToken, token)
	c.Logf("a free name was granted %v before the old leases could end", time.Until(leased).Round(time.Millisecond))

	token, _ = c.granted(afterKilled)
	c.rises("the token of the killed holder's name", killedToken, token)
	at, err := strconv.ParseInt(afterKilled.Stdout.Await(c, "\n"), 10, 64)
	if err != nil || at < leased.UnixNano() {
		c.Errorf("the killed holder's lock was granted %v before its lease ended (%v)",
			leased.Sub(time.Unix(0, at)), err)
	}

	token, _ = c.granted(afterRunning)
	c.rises("the token of the running holder's name", runningToken, token)
	if afterRunning.Wait() != 0 {
		c.Error("a lock was granted while its old holder's command still ran")
	}
	if status := running.Wait(); status != 76 {
		c.Errorf("the old holder exited with %d, and not as one whose lock is lost", status)
	}

	replace(how.first, len(ids))
	c.rises("the leader's term", before.Term, c.awaitAll(current).Term)
	if c.runsJob(current) == from.jobs {
		c.Error("a job was run twice in one period, or a new one was skipped")
	}
	return members
}
