//go:build unix

package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

const helperFailed = 9 // the exit status of a helper that returns an error

// killTimeout is waited out only if the system's first process reaps no orphans.
const killTimeout = 10 * time.Second

func TestMain(m *testing.M) {
	testproc.Role("supervisor", func() {
		if isHelper, err := Helper[remoteGuard](os.Args[1:]); err != nil {
			fmt.Fprintf(os.Stderr, "%T: %[1]v\n", err)
			os.Exit(helperFailed)
		} else if isHelper {
			return
		}
		refuse := func() { fmt.Fprintln(os.Stderr, "not now") }
		cmd := Command{Path: os.Args[2], Args: os.Args[2:], Env: os.Environ(), OnNoSuspend: refuse}
		exit, err := Run(cmd, remoteGuard{os.Args[1]})
		fmt.Printf("status %d, signal %d, error %v\n", exit.Status, exit.Signal, err)
	})
	m.Run()
}

// A remoteGuard lets the test play the guard, over a connection to Addr. It sends the
// keeper's process ID. A byte gives the permit, and the end of input revokes or refuses
// it. When the guard gets control back, it sends "released".
type remoteGuard struct{ Addr string }

func (g remoteGuard) Hold(ctx context.Context, run func(Permit) bool) error {
	conn, err := net.Dial("tcp", g.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintln(conn, os.Getpid())
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return errors.New("refused")
	}
	stop()
	permit, revoke := context.WithCancel(context.Background())
	go func() {
		defer revoke()
		_, _ = io.Copy(io.Discard, conn)
	}()
	run(Permit{Context: permit, Env: []string{"PERMIT=given"}, KillTimeout: killTimeout})
	fmt.Fprintln(conn, "released")
	return nil
}

// A run is a supervisor whose keeper is waiting for the test's decision.
type run struct {
	*testproc.Process
	t      *testing.T
	guard  *net.TCPConn
	keeper int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, argv ...string) *run {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer l.Close()
	cmd := testproc.Self("supervisor", append([]string{l.Addr().String()}, argv...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the tester's terminal
	r := &run{Process: testproc.Start(t, cmd), t: t}
	deadline := time.Now().Add(testproc.Patience)
	must(t, l.SetDeadline(deadline))
	r.guard, err = l.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { r.guard.Close() })
	must(t, r.guard.SetDeadline(deadline))
	_, err = fmt.Fscanln(r.guard, &r.keeper)
	must(t, err)
	return r
}

func shell(t *testing.T, script string) *run { return start(t, "/bin/sh", "-c", script) }

func (r *run) permit() *run {
	fmt.Fprint(r.guard, "y")
	return r
}

func (r *run) revoke() { must(r.t, r.guard.CloseWrite()) }

// expect waits until every process has ended, and checks what Run returned. It returns
// what the command printed.
func (r *run) expect(exit Exit, err error) string {
	r.t.Helper()
	r.Wait()
	want := fmt.Sprintf("status %d, signal %d, error %v\n", exit.Status, exit.Signal, err)
	output, ok := strings.CutSuffix(r.Stdout.String(), want)
	if !ok {
		r.t.Fatalf("got %q, want it to end with %q", output, want)
	}
	return output
}

func TestTheCommandGetsThePermitAndGivesItsExit(t *testing.T) {
	r := shell(t, `cat; echo "$PERMIT"; exit 42`).permit()
	fmt.Fprint(r.Stdin, "input, ")
	r.Stdin.Close()
	if got := r.expect(Exit{Status: 42}, nil); got != "input, given\n" {
		t.Errorf("got %q", got)
	}
	shell(t, `kill -9 $$`).permit().expect(Exit{Signal: syscall.SIGKILL}, nil)
}

func TestNothingRunsWithoutAPermit(t *testing.T) {
	for name, tc := range map[string]struct {
		act  func(*run)
		exit Exit
		err  error
	}{
		"refused":     {(*run).revoke, Exit{Status: helperFailed}, nil},
		"interrupted": {func(r *run) { r.Signal(syscall.SIGTERM) }, Exit{Signal: syscall.SIGTERM}, nil},
		"keeper dies": {
			func(r *run) { must(r.t, syscall.Kill(r.keeper, syscall.SIGKILL)) }, Exit{}, ErrKeeperDiedWaiting,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := shell(t, "echo ran")
			tc.act(r)
			if got := r.expect(tc.exit, tc.err); got != "" {
				t.Errorf("the command printed %q", got)
			}
		})
	}
}

func TestAWaitIsNotSuspended(t *testing.T) {
	r := shell(t, "exit 3")
	r.Signal(syscall.SIGTSTP)
	r.Stderr.Await(t, "not now\n")
	r.permit().expect(Exit{Status: 3}, nil)
}

func TestSignalsAreForwarded(t *testing.T) {
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}
	for _, sig := range signals {
		r := shell(t, fmt.Sprintf(`trap 'exit 7' %d; sleep 600 & echo ready; while :; do wait; done`, sig)).permit()
		r.Stdout.Await(t, "ready")
		r.Signal(sig)
		r.expect(Exit{Status: 7}, nil)
	}
}

// stubborn prints its process group, and leaves a child in it that only SIGKILL ends.
const stubborn = `trap '' TERM INT HUP IO; sleep 600 & echo $$; cat`

func TestTheGroupIsGoneWhenTheGuardResumes(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(*run)
		exit Exit
	}{
		"the grace is over":  {func(r *run) { r.Stdin.Close() }, Exit{Signal: syscall.SIGKILL}},
		"the permit is over": {(*run).revoke, Exit{Signal: syscall.SIGKILL}},
	} {
		t.Run(name, func(t *testing.T) {
			r := shell(t, stubborn).permit()
			group, err := strconv.Atoi(r.Stdout.Await(t, "\n"))
			must(t, err)
			tc.end(r)
			_, err = fmt.Fscanf(r.guard, "released\n")
			must(t, err)
			if err := syscall.Kill(-group, 0); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("the group is still there: %v", err)
			}
			r.expect(tc.exit, nil)
		})
	}
}

// Wait returns only when the command's child, which shares the output, has ended too.
func TestTheGroupDoesNotOutliveItsWatchers(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run("keeper "+sig.String(), func(t *testing.T) {
			r := shell(t, stubborn).permit()
			r.Stdout.Await(t, "\n")
			must(t, syscall.Kill(r.keeper, sig))
			r.expect(Exit{}, ErrKeeperDied)
		})
	}
	t.Run("supervisor killed", func(t *testing.T) {
		r := shell(t, stubborn).permit()
		r.Stdout.Await(t, "\n")
		r.Kill()
		_, err := fmt.Fscanf(r.guard, "released\n")
		must(t, err)
	})
}

func TestACommandThatCannotStartIsReported(t *testing.T) {
	r := start(t, filepath.Join(t.TempDir(), "missing")).permit()
	r.expect(Exit{Status: helperFailed}, nil)
	r.Stderr.Await(t, "StartError: can't run")
}

func TestAHelperRefusesToBeStartedByHand(t *testing.T) {
	misuses := [][]string{{keeperArg}, {gateArg}, {keeperArg, "x", "y"}, {gateArg, "x", "", "/bin/sh", "sh"}}
	for _, args := range misuses {
		testproc.Start(t, testproc.Self("supervisor", args...)).Stderr.Await(t, ErrNotFromRun.Error())
	}
}
