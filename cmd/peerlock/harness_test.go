//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/testnet"
)

const (
	asCommand  = "TEST_AS_PEERLOCK" // makes the test binary the command
	testSecret = "a secret that is long enough"
	patience   = time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func await(t *testing.T, b *testnet.Log, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the output %q", text), func() bool { return strings.Contains(b.String(), text) })
}

// A user starts processes with one environment.
type user struct {
	t   *testing.T
	env []string
}

func newUser(t *testing.T) user {
	return user{t, []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0", "PATH=" + os.Getenv("PATH"), "SELF=" + os.Args[0]}}
}

func (u user) with(env ...string) user { return user{u.t, slices.Concat(u.env, env)} }

type process struct {
	*exec.Cmd
	t        *testing.T
	in       io.WriteCloser
	out, log testnet.Log
	// done is closed when every process that shares the output has ended too.
	done chan struct{}
}

// start runs peerlock in a session of its own, away from the tester's terminal.
func (u user) start(args ...string) *process {
	u.t.Helper()
	p := &process{Cmd: exec.Command(os.Args[0], args...), t: u.t, done: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr, p.SysProcAttr = u.env, &p.out, &p.log, &syscall.SysProcAttr{Setsid: true}
	var err error
	if p.in, err = p.StdinPipe(); err == nil {
		err = p.Start()
	}
	if err != nil {
		u.t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // ProcessState has it
		close(p.done)
	}()
	u.t.Cleanup(func() {
		defer func() { _ = p.Process.Kill() }()
		p.in.Close()
		_ = p.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = p.Process.Signal(syscall.SIGCONT)
		p.wait()
		if u.t.Failed() {
			u.t.Logf("peerlock %q:\n%s%s", args, &p.out, &p.log)
		}
	})
	return p
}

func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%q, or something that it started, is still running", p.Args[1:])
	}
	return p.ProcessState.ExitCode()
}

// expect waits for an exit status and a message, and returns the output.
func (p *process) expect(status int, message string) string {
	p.t.Helper()
	if got := p.wait(); got != status || !strings.Contains(p.log.String(), message) {
		p.t.Fatalf("%q: got status %d and %q; want %d and %q", p.Args[1:], got, &p.log, status, message)
	}
	return p.out.String()
}

func (p *process) signal(sig syscall.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

func (u user) ok(args ...string) string {
	u.t.Helper()
	return u.start(args...).expect(0, "")
}

func ask[R report](u user, args ...string) (r R) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.ok(append(args, "--json")...)), &r); err != nil {
		u.t.Fatal(err)
	}
	return r
}

// hold runs a script under a lock, and returns once it has printed "held".
func (u user) hold(script string, args ...string) *process {
	u.t.Helper()
	p := u.start(slices.Concat([]string{"run"}, args, []string{"--", "sh", "-c", script})...)
	await(u.t, &p.out, "held")
	return p
}

const untilInputEnds = "echo held; cat"

// freeAddrs returns distinct loopback addresses on which nothing listens.
func freeAddrs(t *testing.T, n int) (addrs []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

func (u user) serve(id string, args ...string) *process {
	return u.start(append([]string{"serve", "--id", id, "--data-dir", u.t.TempDir()}, args...)...)
}

// newCluster starts the members a, b and so on, and returns a user of theirs.
func newCluster(t *testing.T, size int, args ...string) (u user, members []*process) {
	t.Helper()
	peers := freeAddrs(t, size)
	for i := range peers {
		peers[i] = fmt.Sprintf("%c=%s", 'a'+i, peers[i])
	}
	u = newUser(t).with("PEERLOCK_PEERS="+strings.Join(peers, ","), "PEERLOCK_SECRET="+testSecret, "PEERLOCK_CONNECT_TIMEOUT=1m")
	for _, peer := range peers {
		members = append(members, u.serve(peer[:1], args...))
	}
	for _, m := range members {
		await(t, &m.log, "serving")
	}
	return u, members
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
