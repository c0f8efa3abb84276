//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
)

const testSecret = "a secret that is long enough"

func TestMain(m *testing.M) {
	testproc.Role("peerlock", main)
	m.Run()
}

// A user starts processes with one environment.
type user struct {
	t   *testing.T
	env []string
}

func newUser(t *testing.T) user {
	return user{t, append(testproc.RoleEnv("peerlock"), "PATH="+os.Getenv("PATH"), "SELF="+os.Args[0])}
}

func (u user) with(env ...string) user { return user{u.t, slices.Concat(u.env, env)} }

// A process is one run of the command.
type process struct {
	*testproc.Process
	t *testing.T
}

// start runs peerlock in a session of its own, away from the tester's terminal. When
// the test ends, SIGTERM must end it and all that it started.
func (u user) start(args ...string) *process {
	u.t.Helper()
	cmd := testproc.Self("peerlock", args...)
	cmd.Env, cmd.SysProcAttr = u.env, &syscall.SysProcAttr{Setsid: true}
	p := testproc.Start(u.t, cmd)
	u.t.Cleanup(func() {
		p.Stdin.Close()
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = cmd.Process.Signal(syscall.SIGCONT)
		p.Wait()
	})
	return &process{p, u.t}
}

// expect waits for an exit status and a message, and returns the output.
func (p *process) expect(status int, message string) string {
	p.t.Helper()
	if got := p.Wait(); got != status || !strings.Contains(p.Stderr.String(), message) {
		p.t.Fatalf("%q: got status %d and %q; want %d and %q", p.Cmd.Args[1:], got, &p.Stderr, status, message)
	}
	return p.Stdout.String()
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
	p.Stdout.Await(u.t, "held")
	return p
}

const untilInputEnds = "echo held; cat"

func (u user) serve(id string, args ...string) *process {
	// The TTL is short, since a founding waits for it.
	return u.start(append([]string{"serve", "--id", id, "--data-dir", u.t.TempDir(), "--ttl", "1s"}, args...)...)
}

// withTTL restarts the members one at a time, with a TTL that no founding could wait out.
func (u user) withTTL(ttl string, members []*process) {
	u.t.Helper()
	for i, m := range members {
		m.Signal(syscall.SIGTERM)
		m.expect(0, "")
		members[i] = u.start(append(slices.Clone(m.Cmd.Args[1:]), "--ttl", ttl)...)
		members[i].Stderr.Await(u.t, "serving")
	}
}

// newCluster starts the members a, b and so on, and returns a user of theirs.
func newCluster(t *testing.T, size int, args ...string) (u user, members []*process) {
	t.Helper()
	peers := testproc.Addrs(t, size)
	for i := range peers {
		peers[i] = fmt.Sprintf("%c=%s", 'a'+i, peers[i])
	}
	u = newUser(t).with("PEERLOCK_PEERS="+strings.Join(peers, ","),
		"PEERLOCK_SECRET="+testSecret, "PEERLOCK_CONNECT_TIMEOUT=1m")
	for _, peer := range peers {
		members = append(members, u.serve(peer[:1], args...))
	}
	for _, m := range members {
		m.Stderr.Await(t, "serving")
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

// client joins the user's cluster from this process.
func (u user) client(id string, opts ...peerlock.Option) *peerlock.Node {
	u.t.Helper()
	addr := ask[statusReport](u, "status").Members[0].Addr
	opts = append(opts, peerlock.WithLogger(slog.New(slog.DiscardHandler)),
		peerlock.AsClient(), peerlock.WithID(id), peerlock.WithPeers(addr), peerlock.WithSecret(testSecret))
	node, err := peerlock.New(opts...)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { node.Close() })
	return node
}
