//go:build unix

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestRunPassesStreamsTokenAndStatus(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 3)
	var last int64
	for _, status := range []int{0, 1, 42} {
		script := `cat >&2; printf %s "$PEERLOCK_TOKEN"; exit $1`
		p := u.with("PEERLOCK_TOKEN=1").
			start("run", "job", "--ttl", "30", "--", "sh", "-c", script, "--nonblock", strconv.Itoa(status))
		fmt.Fprint(p.Stdin, "some input")
		p.Stdin.Close()
		token, err := strconv.ParseInt(p.expect(status, "some input"), 10, 64)
		if err != nil || token <= max(last, 1) {
			t.Fatalf("the token %d follows %d: %v", token, last, err)
		}
		last = token
	}
	u.start("run", "job", "--", "sh", "-c", "kill -9 $$").expect(137, "")
	u.start("run", "job", "--", "no-such-command").expect(exitNotFound, "not found")
	script := writeFile(t, "echo no first line")
	u.start("run", "job", "--", script).expect(exitCannotRun, "permission denied")
	if err := os.Chmod(script, 0o700); err != nil {
		t.Fatal(err)
	}
	if out := u.ok("run", "job", "--", script); out != "no first line\n" {
		t.Errorf("a script with no #! line printed %q", out)
	}
	u.start("run:keeper").expect(exitUsage, "a part of `peerlock run`")
	u.start("run", "", "--", "true").expect(exitUsage, "invalid name")
	u.ok("run", "--", "--name", "--", "true")
}

func TestRunKeepsSecretsFromTheCommand(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	env := u.with("PEERLOCK_ACCEPT_SECRET=also "+testSecret).ok("run", "job", "--", "env")
	if strings.Contains(env, testSecret) || !strings.Contains(env, "PEERLOCK_PEERS=") {
		t.Errorf("the environment is %s", env)
	}
}

func TestRunPassesOnDescriptorsAndIgnoredSignals(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	script := `trap '' HUP; "$SELF" run inner -- sh -c 'kill -HUP $$; echo three >&3' 3>&1`
	out := u.with("PEERLOCK_SECRET_FILE="+writeFile(t, testSecret)).ok("run", "outer", "--", "sh", "-c", script)
	if out != "three\n" {
		t.Errorf("got %q", out)
	}
}

func TestBusyAndShared(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	writer := u.hold(untilInputEnds, "job")
	for flags, why := range map[string]string{
		"--nonblock": "is busy", "--timeout=0": "is busy", "--timeout=2": "was not granted",
		"--shared --nonblock": "is busy",
	} {
		args := strings.Fields("run job " + flags + " -- echo ran")
		if out := u.start(args...).expect(exitBusy, `"job" `+why); out != "" {
			t.Errorf("%s: the command ran", flags)
		}
	}
	writer.Stdin.Close()
	writer.expect(0, "")

	u.hold(untilInputEnds, "job", "--shared")
	u.hold(untilInputEnds, "--shared", "job")
	u.start("run", "--nonblock", "job", "--", "true").expect(exitBusy, "busy")
}

func TestSignalsReachTheCommandUnderTheLock(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
		script := fmt.Sprintf(`trap 'echo heard; read x; exit 7' %d; sleep 600 & echo held; wait`, sig)
		p := u.hold(script, "job", "--grace", "0.1")
		p.Signal(sig)
		p.Stdout.Await(t, "heard")
		u.start("run", "--nonblock", "job", "--", "true").expect(exitBusy, "busy")
		p.Stdin.Close()
		p.expect(7, "")
	}
}

// stubborn is a command whose processes ignore all that can be ignored, and keep
// writing to $LOG.
const stubborn = `trap '' TERM INT HUP IO
	for i in 1 2; do while :; do echo old >>"$LOG"; sleep 0.01; done & done
	echo held; cat`

// checkHandover starts a holder and a waiter, and calls end to make the lock pass from
// one to the other. It checks that none of the holder's processes ran after that.
func checkHandover(t *testing.T, end func(u user, old *process)) *process {
	u, _ := newCluster(t, 1)
	log := writeFile(t, "")
	u = u.with("LOG=" + log)
	old := u.hold(stubborn, "job", "--id", "old", "--ttl", "2s", "--grace", "0.1")
	next := u.start("run", "job", "--", "sh", "-c", `echo new >>"$LOG"`)
	end(u, old)
	next.expect(0, "")
	_ = old.Cmd.Process.Signal(syscall.SIGCONT) // it may have ended
	old.Wait()
	if text, err := os.ReadFile(log); err != nil || !strings.HasSuffix(string(text), "new\n") {
		t.Errorf("the old holder wrote after the new one: %v", err)
	}
	return old
}

func TestTheGroupIsDeadBeforeTheNextHolder(t *testing.T) {
	t.Parallel()
	t.Run("the command exits", func(t *testing.T) {
		checkHandover(t, func(_ user, old *process) { old.Stdin.Close() }).expect(137, "left running")
	})
	t.Run("evicted", func(t *testing.T) {
		checkHandover(t, func(u user, _ *process) { u.ok("evict", "old") }).expect(exitLost, `lost the lock "job"`)
	})
	t.Run("run is killed", func(t *testing.T) {
		checkHandover(t, func(_ user, old *process) { old.Signal(syscall.SIGKILL) })
	})
	t.Run("run is stopped, then evicted", func(t *testing.T) {
		checkHandover(t, func(u user, old *process) {
			old.Signal(syscall.SIGSTOP)
			u.ok("evict", "old")
		}).expect(exitLost, "lost the lock")
	})
}

func TestLosingTheMajorityKillsTheCommand(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 3)
	p := u.with("LOG=/dev/null").hold(stubborn, "job", "--ttl", "2s")
	members[0].Signal(syscall.SIGSTOP)
	members[1].Signal(syscall.SIGKILL)
	p.expect(exitLost, "cut off")
}
