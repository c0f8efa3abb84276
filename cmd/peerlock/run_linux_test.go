package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// keeperOf finds the child of a supervisor that holds the lock.
func keeperOf(t *testing.T, p *process) int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Cmd.Process.Pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(args), "run:keeper") {
				pid, _ := strconv.Atoi(child)
				return pid
			}
		}
	}
	t.Fatal("no keeper")
	return 0
}

func TestTheGroupDoesNotOutliveTheKeeper(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ supervisor, keeper syscall.Signal }{
		{0, syscall.SIGKILL}, {0, syscall.SIGSTOP}, {syscall.SIGSTOP, syscall.SIGKILL},
	} {
		t.Run(fmt.Sprintf("%d,%d", c.supervisor, c.keeper), func(t *testing.T) {
			checkHandover(t, func(_ user, old *process) {
				keeper := keeperOf(t, old)
				old.Signal(c.supervisor)
				if err := syscall.Kill(keeper, c.keeper); err != nil {
					t.Fatal(err)
				}
			}).expect(exitLost, "stopped or killed")
		})
	}
}

// A console is an interactive shell on a pseudo-terminal.
type console struct {
	t      *testing.T
	keys   *os.File
	screen testproc.Output
}

func (u user) console() *console {
	t := u.t
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	must(unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keys.Fd()), unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	defer tty.Close()
	shell := exec.Command("bash", "--norc", "--noediting", "-i")
	shell.Env, shell.Stdin, shell.Stdout, shell.Stderr = u.with("PS1=[$?]", "HISTFILE=").env, tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := testproc.Start(t, shell)
	c := &console{t: t, keys: keys}
	go func() { _, _ = io.Copy(&c.screen, keys) }()
	t.Cleanup(func() {
		_ = shell.Process.Signal(syscall.SIGHUP) // which it passes on to its jobs
		p.Wait()
		keys.Close()
		if t.Failed() {
			t.Log(c.screen.String())
		}
	})
	return c
}

// send types keys, and waits for new text on the screen.
func (c *console) send(keys, want string) {
	c.t.Helper()
	c.screen.Skip()
	fmt.Fprint(c.keys, keys)
	c.screen.Await(c.t, want)
}

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
	// echoes greets, and repeats lines in a form that the terminal's echo does not.
	echoes = ` -- sh -c 'echo "<$((1+1))>"; while read x; do echo "<$x>"; done'`
)

func TestCtrlCEndsAWaitAndItsRequest(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"lin", "centralized"} {
		t.Run(algorithm, func(t *testing.T) {
			u, _ := newCluster(t, 1, "--algorithm", algorithm)
			holder := u.hold(untilInputEnds, "job", "--id", "alice")
			c := u.console()
			// With this TTL, a request left behind would block the name for an hour.
			c.send(`"$SELF" run --ttl 1h job -- true`+"\n", `waiting for "job", held by alice`)
			c.send(ctrlZ, "can't be suspended")
			c.send(ctrlC, "[130]")
			holder.Stdin.Close()
			u.ok("run", "job", "--", "true")
		})
	}
}

func TestAnInteractiveCommandHasTheTerminal(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"alone":         `"$SELF" run job` + echoes,
		"in a pipeline": `"$SELF" run job` + echoes + " | cat",
		"in a script":   `bash -c 'while :; do "$@"; done' - "$SELF" run job` + echoes,
	} {
		t.Run(name, func(t *testing.T) {
			u, _ := newCluster(t, 1)
			c := u.console()
			c.send(line+"\n", "<2>")
			c.send("one\n", "<one>")
			c.send(ctrlZ, "Stopped")
			u.start("run", "--nonblock", "job", "--", "true").expect(exitBusy, "busy")
			c.send("fg\ntwo\n", "<two>")
			c.send(ctrlC, "[130]")
			u.ok("run", "job", "--", "true")
		})
	}
}

func TestASuspendedCommandDiesWithItsLock(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	c := u.console()
	c.send(`"$SELF" run --id old --ttl 2s job`+echoes+"\n", "<2>")
	c.send(ctrlZ, "Stopped")
	u.ok("evict", "old")
	c.screen.Await(t, "lost the lock")
	c.send("fg\n", "[76]")
}

func TestARunWaitsForTheLeaseOfADeadRunWithItsID(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	die := func(id, ttl string) {
		dead := u.hold(untilInputEnds, "--id", id, "--ttl", ttl, id)
		if err := syscall.Kill(keeperOf(t, dead), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		dead.expect(exitLost, "")
	}
	die("backup", "8s")
	u.ok("run", "--connect-timeout", "4", "--id", "backup", "backup", "true")

	die("report", "1h")
	brief := u.start("run", "--connect-timeout", "4", "--id", "report", "--nonblock", "report", "true")
	u.start("run", "--id", "report", "--timeout", "4", "report", "true").expect(exitBusy, "has gone silent")
	brief.expect(exitBusy, "has gone silent")
}
