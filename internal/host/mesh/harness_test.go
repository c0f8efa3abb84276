package mesh

import (
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	timeout = time.Second // under fake time only
	anyPort = "127.0.0.1:0"
)

// must unwraps a result that no test expects to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// A node is a Mesh whose Handler's calls can be awaited.
type node struct {
	*Mesh
	frames   chan string // as "from:frame"
	news     chan string // "up incarnation" or "down incarnation"
	troubles chan error
	refusals chan error
}

func (n *node) Frames(from uint64, frames [][]byte) {
	for _, f := range frames {
		n.frames <- fmt.Sprintf("%d:%s", from, f)
	}
}

func (n *node) Up(incarnation uint64)   { n.news <- fmt.Sprint("up ", incarnation) }
func (n *node) Down(incarnation uint64) { n.news <- fmt.Sprint("down ", incarnation) }

func (n *node) Trouble(addr string, err error) {
	if addr == "" {
		n.refusals <- err
	} else {
		n.troubles <- err
	}
}

func (n *node) addr() string { return n.listener.Addr().String() }

// newNode returns a node that is not yet started.
func newNode(tb testing.TB, cfg Config) *node {
	tb.Helper()
	const room = 4096
	n := &node{
		frames: make(chan string, room), news: make(chan string, room),
		troubles: make(chan error, room), refusals: make(chan error, room),
	}
	if cfg.Handler == nil {
		cfg.Handler = n
	}
	cfg.ID = fmt.Sprint("node", cfg.Incarnation)
	n.Mesh = must(New(cfg))
	tb.Cleanup(func() { equal(tb, "Close", n.Close(), nil) })
	return n
}

func start(tb testing.TB, cfg Config, keep ...string) *node {
	tb.Helper()
	n := newNode(tb, cfg)
	n.Keep(keep)
	n.Start()
	return n
}

// A world is a memory network under fake time. Incarnation n lives at "hn:1".
type world struct {
	*transport.Network
	t *testing.T
}

func simulate(t *testing.T, test func(*testing.T, world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, world{transport.NewNetwork(), t}) })
}

func (w world) config(incarnation uint64) Config {
	return Config{
		Transport: w.Host(fmt.Sprint("h", incarnation)), Listen: ":1", Incarnation: incarnation, Timeout: timeout,
	}
}

func (w world) start(incarnation uint64, keep ...string) *node {
	n := start(w.t, w.config(incarnation), keep...)
	synctest.Wait()
	return n
}

// call opens a bare stream to incarnation 1, and says something.
func (w world) call(say []byte) net.Conn {
	c := must(w.Host("stranger").Dial(w.t.Context(), "h1:1"))
	w.t.Cleanup(func() { _ = c.Close() })
	_, _ = c.Write(say) // a refusal may come first
	synctest.Wait()
	return c
}

// pass advances fake time.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// overEach runs a test in real time, with timeouts that no load can reach.
func overEach(t *testing.T, test func(t *testing.T, config func(incarnation uint64) Config)) {
	t.Helper()
	for name, tr := range map[string]transport.Transport{
		"tcp":    transport.TCP{},
		"memory": transport.NewNetwork().Host("h"),
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(incarnation uint64) Config {
				return Config{Transport: tr, Listen: anyPort, Incarnation: incarnation, Timeout: time.Minute}
			})
		})
	}
}

// loopback is for a test in real time over TCP alone. No load can reach its timeout either.
func loopback(incarnation uint64, word string) Config {
	cfg := Config{Transport: transport.TCP{}, Listen: anyPort, Incarnation: incarnation, Timeout: time.Minute}
	return secure(cfg, word)
}

// secure puts cfg under a secret made from word, if there is one.
func secure(cfg Config, word string) Config {
	if word != "" {
		cfg.Transport = must(transport.SecureWithSecret(cfg.Transport, "a secret for tests: "+word))
	}
	return cfg
}
