package peerlock_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/transport"
)

func TestMain(m *testing.M) {
	if job := os.Getenv(voterEnv); job != "" {
		if err := runVoter(job); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

const (
	// ttl is every node's, unless a test says otherwise. Over TCP it must outlast
	// any pause that a loaded machine causes.
	ttl = 4 * time.Second
	// lapse is "a TTL and a little more".
	lapse = ttl + ttl/4
	// atOnce is well under a heartbeat, so it leaves no room for a timeout.
	atOnce = 50 * time.Millisecond
	// virtualNodes is few, or building rings would take most of the tests' time.
	virtualNodes = 64
	// patience bounds a whole test.
	patience = 5 * time.Minute
)

// A cluster is one test's nodes and network. It audits every lock and term taken
// through it.
type cluster struct {
	*testing.T
	auditor
	ctx      context.Context
	backend  backend
	opts     []peerlock.Option
	fakeTime bool
	net      *network
	log      logBuffer
	tasks    sync.WaitGroup
}

func newCluster(t *testing.T, b backend, net *network, opts []peerlock.Option) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &cluster{T: t, ctx: ctx, backend: b, net: net, fakeTime: net.memory != nil}
	c.opts = append([]peerlock.Option{peerlock.WithTTL(ttl), peerlock.WithVirtualNodes(virtualNodes)}, opts...)
	t.Cleanup(func() {
		cancel()
		c.tasks.Wait()
	})
	return c
}

// simulate runs test in fake time, with the network and the stores in memory.
func simulate(t *testing.T, b backend, test func(*cluster), opts ...peerlock.Option) {
	synctest.Test(t, func(t *testing.T) { test(newCluster(t, b, newNetwork(transport.NewNetwork()), opts)) })
}

// overTCP runs test in real time, on loopback and bbolt.
func overTCP(t *testing.T, b backend, test func(*cluster)) {
	test(newCluster(t, b, newNetwork(nil), nil))
}

// eachBackend simulates test under every algorithm.
func eachBackend(t *testing.T, test func(*cluster), opts ...peerlock.Option) {
	for _, b := range backends {
		t.Run(b.String(), func(t *testing.T) {
			t.Parallel()
			simulate(t, b, test, opts...)
		})
	}
}

// eachElection simulates test under every election.
func eachElection(t *testing.T, test func(*cluster)) {
	for _, e := range elections {
		t.Run(e.String(), func(t *testing.T) {
			t.Parallel()
			simulate(t, lin, test, peerlock.WithElection(e))
		})
	}
}

// eachBackendOverTCP runs test under every algorithm at once. It mostly waits for
// leases, so the limit of t.Parallel would only waste time.
func eachBackendOverTCP(t *testing.T, test func(*cluster)) {
	var all sync.WaitGroup
	for _, b := range backends {
		all.Go(func() { t.Run(b.String(), func(t *testing.T) { overTCP(t, b, test) }) })
	}
	all.Wait()
}

// found starts a cluster of the members n0, n1 and so on, and waits until they are ready.
func (c *cluster) found(size int) []*node {
	c.Helper()
	var ids []string
	for i := range size {
		ids = append(ids, fmt.Sprint("n", i))
	}
	return c.startAll(c.plan(ids...))
}

// plan returns members that list each other, and have not been started.
func (c *cluster) plan(ids ...string) (members []*node) {
	for _, id := range ids {
		members = append(members, c.newNode(id))
	}
	for _, n := range members {
		n.list(members...)
	}
	return members
}

func (c *cluster) startAll(nodes []*node) []*node {
	c.Helper()
	for _, n := range nodes {
		n.start()
	}
	for _, n := range nodes {
		n.ready()
	}
	return nodes
}

// grow starts a new member, adds it by way of the first, and returns them all.
func (c *cluster) grow(members []*node, id string) []*node {
	c.Helper()
	n := c.newNode(id)
	members = append(slices.Clone(members), n)
	n.list(members...).start()
	c.ok(members[0].AddMember(c.ctx, n.id, n.addr))
	n.ready()
	return members
}

// client starts a client that knows only the bare address of one member.
func (c *cluster) client(id string, member *node) *node {
	c.Helper()
	n := c.newNode(id)
	n.client, n.peers = true, []string{member.addr}
	return n.start().ready()
}

// pass lets time go by, to show that something lasts.
func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	if c.fakeTime {
		synctest.Wait()
	}
}

func (c *cluster) eventually(what string, cond func() bool) {
	c.Helper()
	for pause := time.Millisecond; !cond(); pause = min(2*pause, ttl/40) {
		if c.ctx.Err() != nil {
			c.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// within runs f, and checks how long it took if the time is fake.
func (c *cluster) within(limit time.Duration, f func()) {
	c.Helper()
	start := time.Now()
	f()
	if took := time.Since(start); c.fakeTime && took > limit {
		c.Errorf("took %v, want at most %v", took, limit)
	}
}

// after returns a context that ends after d.
func (c *cluster) after(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(c.ctx, d)
	c.Cleanup(cancel)
	return ctx
}

func (c *cluster) ok(err error) {
	c.Helper()
	must(c.T, err)
}

// awaitLog waits until the node has logged text.
func (c *cluster) awaitLog(n *node, text string) {
	c.Helper()
	c.eventually(n.id+" logs "+text, func() bool {
		return slices.ContainsFunc(c.log.lines(), func(line string) bool {
			return strings.Contains(line, text) && strings.Contains(line, "peerlock="+n.id)
		})
	})
}

// A logBuffer gathers lines, each of which is one Write.
type logBuffer struct {
	mu  sync.Mutex
	all []string
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.all = append(b.all, string(line))
	return len(line), nil
}

func (b *logBuffer) lines() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.all)
}
