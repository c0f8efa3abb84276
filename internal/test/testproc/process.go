// Package testproc is the harness for tests that need real processes. It runs the
// test binary again in another role, reserves loopback ports, waits for output, and
// sees that no child outlives its test.
package testproc

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It only ends a test that has hung, so it is far beyond
// any delay that load can cause.
const Patience = 2 * time.Minute

const roleVariable = "PEERLOCK_TEST_ROLE"

// Role calls main and exits if this process was started in the named role, and
// otherwise returns at once. Call it first in TestMain.
func Role(name string, main func()) {
	if os.Getenv(roleVariable) == name {
		main()
		os.Exit(0)
	}
}

// RoleEnv returns the environment that gives this executable a role. Under the race
// detector it makes the first race fatal, since a child that is killed would never
// report one through its exit status.
func RoleEnv(name string) []string {
	return []string{roleVariable + "=" + name, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
}

// Self returns a command that runs this executable in the named role.
func Self(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{
		Path: self, Args: append([]string{self}, args...), Env: append(os.Environ(), RoleEnv(role)...), Err: err,
	}
}

// A Process is a child of a test.
type Process struct {
	// Cmd is the running command. The harness calls its Wait.
	Cmd *exec.Cmd
	// Stdin, Stdout and Stderr are those streams that the command had left unset.
	Stdin          io.WriteCloser
	Stdout, Stderr Output

	t    testing.TB
	done chan struct{}
}

// Start starts cmd, and kills it when the test ends. If the test has failed by then,
// it logs the output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := TryStart(t, cmd)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// heedSignals keeps children from ignoring what this process does, as it would under nohup
// or in a script's background. A signal that is caught has its default action after an exec.
var heedSignals = sync.OnceFunc(func() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
})

// TryStart is Start, but returns the error, so any goroutine may call it.
func TryStart(t testing.TB, cmd *exec.Cmd) (p *Process, err error) {
	heedSignals()
	p = &Process{Cmd: cmd, t: t, done: make(chan struct{})}
	p.Stdout.ended, p.Stderr.ended = p.done, p.done
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	if cmd.Stdin == nil {
		if p.Stdin, err = cmd.StdinPipe(); err != nil {
			return nil, err
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // ProcessState has the result
	}()
	t.Cleanup(func() {
		defer func() {
			if output := p.Stdout.String() + p.Stderr.String(); t.Failed() && output != "" {
				t.Logf("%q wrote:\n%s", cmd.Args, output)
			}
		}()
		p.Kill()
	})
	return p, nil
}

// Done is closed when the process has ended, and so has every descendant that shared
// its Stdout or Stderr. Cmd.ProcessState is then set.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. It returns the exit status, or -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%q, or something that it started, is still running", p.Cmd.Args)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Signal signals the process, which must not have ended.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

// Kill kills the process unless it has ended, and waits for Done.
func (p *Process) Kill() {
	p.t.Helper()
	_ = p.Cmd.Process.Kill() // if it fails on a live process, Wait says so
	p.Wait()
}
