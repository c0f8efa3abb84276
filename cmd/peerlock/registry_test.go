//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
)

// The tests that need a database are in internal/test/sqltest.

func TestEveryClientCommandJoinsThroughARegistry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fleet := testfleet.New(t, peerlock.WithTTL(5*time.Second))
	replica := fleet.Join(registry.Dir(dir))
	id := replica.Status().ID
	u := newUser(t).with("PEERLOCK_REGISTRY= "+dir+"\n", "PEERLOCK_CONNECT_TIMEOUT=1m")

	if s := ask[statusReport](u, "status"); !s.Ready || len(s.Members) != 1 {
		t.Errorf("the status is %+v", s)
	}
	if locks := ask[locksReport](u, "locks"); len(locks) != 1 || locks[0].Holder != id {
		t.Errorf("the locks are %+v", locks)
	}
	if leader := ask[leaderReport](u, "leader"); leader.ID != id {
		t.Errorf("the leader is %+v", leader)
	}
	u.start("run", "--nonblock", replica.HeldName(), "true").expect(exitBusy, "busy")
	u.start("members", "add", "d=127.0.0.1:1").expect(exitFailed, "start or stop a replica")
	u.ok("run", "outer", "-c", `"$SELF" run inner true`)

	job := []string{"run", "--every", "876000h", "job", "echo", "ran"}
	if first, second := u.ok(job...), u.ok(job...); first != "ran\n" || second != "" {
		t.Errorf("the job printed %q, and then %q", first, second)
	}
	u.ok("forget", "job")
	if u.ok(job...) == "" {
		t.Error("the job is not forgotten")
	}

	holder := u.hold(untilInputEnds, "backup")
	u.ok("revoke", "backup", strings.Fields(strings.Split(u.ok("locks", "backup"), "\n")[1])[2])
	holder.expect(exitLost, "lost the lock")
	holder = u.hold(untilInputEnds, "--id", "cron", "--ttl", "2s", "backup")
	u.ok("evict", "cron")
	holder.expect(exitLost, "lost the lock")

	// A flag wins over the variable of the other way to join, and a file over the location.
	u.with("PEERLOCK_PEERS=a=127.0.0.1:1").ok("status", "--registry", dir)
	u.with("PEERLOCK_REGISTRY=nowhere", "PEERLOCK_REGISTRY_FILE="+writeFile(t, dir+"\n")).ok("status")

	fleet.Leave(replica)
	u.start("status", "--connect-timeout=2s").expect(exitUnreachable, "no replica is running")
}

func TestADirectoryWithNoClusterIsNamedAndLeftEmpty(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, args := range [][]string{{"status"}, {"run", "name", "true"}} {
		u := newUser(t).with("PEERLOCK_REGISTRY="+dir, "PEERLOCK_CONNECT_TIMEOUT=2s")
		u.start(args...).expect(exitUnreachable, "the registry's directory has no cluster")
	}
	if files, err := os.ReadDir(dir); len(files) > 0 || err != nil {
		t.Errorf("the directory has %v (%v)", files, err)
	}
}

func TestAReplicaThatCannotBeReachedIsNamed(t *testing.T) {
	t.Parallel()
	dir, closed := t.TempDir(), testproc.Addrs(t, 1)[0]
	testfleet.New(t, peerlock.WithAdvertise(closed), peerlock.WithTTL(2*time.Second)).Join(registry.Dir(dir))
	testproc.Eventually(t, "the address to be named", func() bool { // a starved replica shows no renewal in time
		p := newUser(t).start("status", "--registry", dir, "--connect-timeout=3s")
		p.expect(exitUnreachable, "")
		return strings.Contains(p.Stderr.String(), `can't be reached at "`+closed)
	})
}

func TestABadRegistryIsExplainedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	closed := testproc.Addrs(t, 1)[0]
	u := newUser(t).with("PEERLOCK_CLUSTER=billing", "PEERLOCK_CONNECT_TIMEOUT=1s")
	refuses := func(u user, status int, message string, args ...string) {
		t.Helper()
		p := u.start(append([]string{"status"}, args...)...)
		if said := p.expect(status, message) + p.Stderr.String(); strings.Contains(said, "hunter") {
			t.Errorf("it has said %q", said)
		}
	}
	good := "postgres://app:hunter2@" + closed + "/db"
	for location, message := range map[string]string{
		"postgres://app:12/hunter@127.0.0.1/db":   "percent-encode",
		"mysql://app:hunter%2@127.0.0.1/db":       "percent-encode",
		"mysql://app:hunter2@tcp(127.0.0.1:1)/db": "mysql://USER:PASSWORD@HOST:3306/DATABASE",
		"app:hunter2@tcp(127.0.0.1:1)/db":         "mysql://USER:PASSWORD@HOST:3306/DATABASE",
		"host=127.0.0.1 password=hunter2":         "postgres://USER:PASSWORD@HOST:5432/DATABASE",
		"redis://:hunter2@127.0.0.1":              "unknown kind",
		good + "?sslmode=hunter":                  "bad port or parameter",
		writeFile(t, good):                        "--registry-file",
		filepath.Join(t.TempDir(), "missing"):     "no such file",
	} {
		refuses(u.with("PEERLOCK_REGISTRY="+location), exitUsage, message)
	}
	for _, location := range []string{good, "postgres://" + closed + "?password=hunter2", "app:hunter2@tcp(x)/db"} {
		refuses(u, exitUsage, "other users can read a command line", "--registry", location)
	}
	refuses(u, exitUsage, "can't read the file", "--registry-file", good)
	u = u.with("PEERLOCK_REGISTRY=" + good)
	refuses(u, exitUsage, "no cluster is named", "--cluster=")
	refuses(u, exitUsage, "bad cluster name", "--cluster", "two words")
	refuses(u.with("PEERLOCK_PEERS=a="+closed), exitUsage, "either --peers or --registry")
	refuses(u, exitUnreachable, "the registry")
	refuses(u.with("PEERLOCK_REGISTRY=MySQL://app:hunter2@"+closed+"/db"), exitUnreachable, "the registry")
}
