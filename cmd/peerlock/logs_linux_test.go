package main

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestSurvivorsLogEachChangeOnce(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 3, "--ttl", "3s")
	survivors := members[:2]
	var lines []*regexp.Regexp
	logged := func(pattern string) {
		t.Helper()
		line := regexp.MustCompile(pattern)
		lines = append(lines, line)
		for _, m := range survivors {
			testproc.Eventually(t, pattern, func() bool { return line.MatchString(m.Stderr.String()) })
		}
	}
	holder := u.hold(untilInputEnds, "--id", "stuck", "job")
	u.ok("evict", "stuck")
	holder.expect(exitLost, "")
	logged(`evicted.* id=stuck\n`)

	testproc.Eventually(t, "c to lead", func() bool { return ask[leaderReport](u, "leader").ID == "c" })
	members[2].Kill()
	testproc.Eventually(t, "b to lead", func() bool { return ask[leaderReport](u, "leader").ID == "b" })
	logged(fmt.Sprintf(`new leader.* id=b term=%d previous=c\n`, ask[leaderReport](u, "leader").Term))
	logged(`(lease ran out|evicted).* id=c\n`)
	for _, m := range survivors {
		m.Stderr.Await(t, "can't connect to a member")
		m.Stderr.Await(t, "connection refused")
	}

	u.serve("c")
	logged(`disk was replaced.* id=c\n`)
	u.start("members", "remove", "c").expect(0, "warning: the two members")
	logged(`member was removed.* id=c\n`)
	logged(`two members`)
	for _, m := range survivors {
		m.Signal(syscall.SIGTERM)
		m.expect(0, "")
		for _, line := range lines {
			if n := len(line.FindAllString(m.Stderr.String(), -1)); n != 1 {
				t.Errorf("%d lines match %s", n, line)
			}
		}
	}
}

func TestAMemberOutOfDescriptorsSaysSo(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 1)
	addr, pid := ask[statusReport](u, "status").Members[0].Addr, members[0].Cmd.Process.Pid
	var usual unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &usual); err != nil {
		t.Fatal(err)
	}
	limit := func(files uint64) {
		if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: files, Max: usual.Max}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limit(3)
	caller, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	members[0].Stderr.Await(t, "too many open files")
	limit(usual.Cur)
	u.ok("status")
	if n := strings.Count(members[0].Stderr.String(), "can't accept"); n != 1 {
		t.Errorf("it said so %d times", n)
	}
}

func TestNothingDependsOnItsOutputBeingRead(t *testing.T) {
	t.Parallel()
	for _, pipe := range []string{"closed", "full"} {
		t.Run(pipe, func(t *testing.T) {
			t.Parallel()
			stderr := unread(t, pipe == "full")
			addrs := testproc.Addrs(t, 3)
			// Two members log a warning at once.
			u := newUser(t).with("PEERLOCK_PEERS=a="+addrs[0]+",b="+addrs[1], "PEERLOCK_CONNECT_TIMEOUT=1m")
			start := func(args ...string) *process {
				cmd := testproc.Self("peerlock", args...)
				cmd.Env, cmd.Stderr = u.env, stderr
				return &process{testproc.Start(t, cmd), t}
			}
			a := start("serve", "--id", "a", "--data-dir", t.TempDir(), "--http", addrs[2])
			b := start("serve", "--id", "b", "--data-dir", t.TempDir())
			u.ok("run", "job", "--", "true")
			testproc.Eventually(t, "a to be ready", func() bool {
				return u.start("health", "--http", addrs[2]).Wait() == 0
			})
			start("members", "remove", "z").expect(0, "")
			u.ok("members", "remove", "b")
			b.expect(exitFailed, "")
			a.Signal(syscall.SIGTERM)
			a.expect(0, "")
		})
	}
}

func TestARestartedClientSaysThatItAwaitsTheOldLease(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	dead := u.hold(untilInputEnds, "--id", "worker", "--ttl", "1h", "job")
	next := u.client("worker")
	says := func(text string) {
		t.Helper()
		testproc.Eventually(t, text, func() bool { return strings.Contains(next.Status().Problem, text) })
	}
	says("in use by another process")
	if err := syscall.Kill(keeperOf(t, dead), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	says(`"worker" has gone silent, so this one is waiting for its lease of 1h0m0s to end`)
}
