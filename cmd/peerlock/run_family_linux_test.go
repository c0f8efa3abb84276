package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestOutputThroughAFilterIsComplete(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	p := u.shell(`"$SELF" run x -- bash -c 'exec > >(gzip > o.gz); seq 1 300000' && gzip -dc o.gz | wc -l`)
	if got := p.expect(0, ""); got != "300000\n" {
		t.Errorf("got %q lines", got)
	}
}

func TestTheRestOfTheGroupIsAwaitedAndThenNamed(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	// The script ends only when its child has the name by which it will be known.
	const leaves = `exec 3<&0; trap '' TERM; cat <&3 & ` +
		`until grep -q cat /proc/$!/comm; do sleep 0.01; done; echo $! held; exit `
	child := func(p *process) string { return fmt.Sprintf("cat (%s)", strings.Fields(p.Stdout.String())[0]) }
	awaited, stopped := u.hold(leaves+"0", "a"), u.hold(leaves+"0", "b", "--grace", "1h")
	for script, status := range map[string]int{"0": 137, "3": 3} {
		p := u.hold(leaves+script, "c", "--grace", "0.1")
		p.expect(status, "killed what the command left running: "+child(p))
	}
	awaited.Stderr.Await(t, `keeping "a" and waiting up to 1m0s for `+child(awaited))
	u.start("run", "--nonblock", "a", "--", "true").expect(exitBusy, "busy")
	awaited.Stdin.Close()
	awaited.expect(0, "")

	stopped.Stderr.Await(t, "waiting")
	stopped.Signal(syscall.SIGTERM)
	stopped.expect(143, "left running: "+child(stopped))
}

func TestCtrlCEndsTheWaitForTheGroup(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	c := u.console()
	c.send(`"$SELF" run --grace 1h job -c 'sleep 600 &'`+"\n", "waiting up to")
	c.send(ctrlC, "[130]")
	c.send(`"$SELF" run --grace 1h job -c 'sleep 600 & echo "<$((1+1))>"; wait'`+"\n", "<2>")
	c.send(ctrlC, "[130]")
	u.ok("run", "job", "true")
}

// The processes share run's output, so expect returns only when all have ended.
func TestChildrenOutsideTheGroupAreKilledToo(t *testing.T) {
	t.Parallel()
	const (
		attached = `timeout 600 sh -c 'echo one; exec sleep 600' & setsid sh -c 'echo one; exec sleep 600' & `
		orphan   = `(setsid sh -c 'echo one; exec sleep 600' &); `
	)
	u, _ := newCluster(t, 1)
	for name, c := range map[string]struct {
		script string
		end    func(user, *process, string)
		status int
	}{
		"lost": {attached + orphan + "wait", func(u user, _ *process, id string) { u.ok("evict", id) }, exitLost},
		"lost while stopped": {attached + orphan + "wait", func(u user, p *process, id string) {
			p.Signal(syscall.SIGSTOP)
			u.ok("evict", id)
			p.Stderr.Await(u.t, "lost the lock")
			p.Signal(syscall.SIGCONT)
		}, exitLost},
		"keeper killed": {attached + orphan + "wait", func(u user, p *process, _ string) {
			if err := syscall.Kill(keeperOf(u.t, p), syscall.SIGKILL); err != nil {
				u.t.Fatal(err)
			}
		}, exitLost},
		"run killed": {attached + "wait", func(_ user, p *process, _ string) { p.Signal(syscall.SIGKILL) }, -1},
		"grace over": {
			attached + orphan + "sleep 600 & cat", func(_ user, p *process, _ string) { p.Stdin.Close() }, 137,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, id := user{t, u.env}, strings.ReplaceAll(name, " ", "-")
			p := u.start("run", "--id", id, "--ttl", "2s", "--grace", "0", name, "sh", "-c", c.script)
			for range strings.Count(c.script, "echo one") {
				p.Stdout.Await(t, "one")
			}
			c.end(u, p, id)
			p.expect(c.status, "")
		})
	}
}

func TestJobsInOtherGroupsAreAwaited(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	for name, job := range map[string]string{"timeout": "timeout 600", "monitor": "set -m;"} {
		// The script ends only when the job has left its group.
		script := `exec 3<&0; mkfifo left; ` + job + ` sh -c 'echo >left; exec cat <&3' & read <left`
		run := func(grace string) *process {
			line := `exec "$SELF" run --grace ` + grace + ` ` + name + ` bash -c "$SCRIPT"`
			return u.with("SCRIPT=" + script).shell(line)
		}
		awaited := run("1h")
		awaited.Stderr.Await(t, "waiting up to")
		u.start("run", "--nonblock", name, "true").expect(exitBusy, "busy")
		awaited.Stdin.Close()
		awaited.expect(0, "")
		run("0").expect(137, "killed what the command left running")
	}
}

func TestAStrangersOrphanIsNotAwaited(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	// The stranger leaves cat to run, and then lets the command end.
	p := u.shell(`exec 3<&0; mkfifo held left; { read <held; (cat <&3 &); echo >left; } &
		exec "$SELF" run --grace 0 job -c 'echo >held; read x <left'`)
	testproc.Eventually(t, "the end of run", func() bool { return syscall.Kill(p.Cmd.Process.Pid, 0) != nil })
	p.Stdin.Close()
	p.expect(0, "")
}

func TestDaemonsAndStrangersAreLeftAlone(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	daemon := u.shell(`exec 3<&0; "$SELF" run job -c 'setsid cat <&3 &'; echo "status $?"`)
	daemon.Stdout.Await(t, "status 0")
	// This cat is a child of run from the start, and none of the command's.
	stranger := u.shell(`cat <&0 & exec "$SELF" run --ttl 2s --id old job -c 'echo held; sleep 600'`)
	stranger.Stdout.Await(t, "held")
	u.ok("evict", "old")
	stranger.Stderr.Await(t, "lost the lock")

	for _, p := range []*process{daemon, stranger} {
		fmt.Fprintln(p.Stdin, "alive")
		p.Stdout.Await(t, "alive")
		p.Stdin.Close()
	}
}

func TestRunNeedsNobodyToReadItsMessages(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	broken := writeFile(t, "#!/no/such/shell\n")
	if err := os.Chmod(broken, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, pipe := range []string{"full", "closed"} {
		for name, c := range map[string]struct {
			argv   []string
			status int
		}{
			"grace":  {[]string{"--grace", "1.2", "sh", "-c", "sleep 600 &"}, 137},
			"lost":   {[]string{"sh", "-c", "echo held; sleep 600"}, exitLost},
			"broken": {[]string{broken}, exitNotFound},
		} {
			t.Run(pipe+" "+name, func(t *testing.T) {
				t.Parallel()
				u, id := user{t, u.env}, pipe+name
				cmd := testproc.Self("peerlock", append([]string{"run", "--ttl", "2s", "--id", id, id}, c.argv...)...)
				cmd.Env, cmd.Stderr = u.env, unread(t, pipe == "full")
				cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
				p := &process{testproc.Start(t, cmd), t}
				if name == "lost" {
					p.Stdout.Await(t, "held")
					u.ok("evict", id)
				}
				p.expect(c.status, "")
				u.ok("run", "-n", id, "true")
			})
		}
	}
}

// unread returns a pipe that is full, or else has no reader.
func unread(t *testing.T, full bool) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	if full {
		_, failed := w.Write(make([]byte, size))
		err = errors.Join(err, failed)
	} else {
		err = errors.Join(err, r.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}
