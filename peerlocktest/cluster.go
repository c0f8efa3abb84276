// Package peerlocktest runs a real peerlock cluster inside a test, with no ports
// or disk, and lets the test break it.
//
// Under [testing/synctest] leases run out in fake time, so this takes milliseconds:
//
//	func TestLockLostInMidWork(t *testing.T) {
//		synctest.Test(t, func(t *testing.T) {
//			cluster := peerlocktest.NewCluster(t, 3)
//			err := cluster.Node(0).Do(t.Context(), "invoice/42", func(ctx context.Context, _ int64) error {
//				cluster.Isolate(0)
//				<-ctx.Done() // your work, which must stop here
//				return ctx.Err()
//			})
//			if !errors.Is(err, peerlock.ErrLost) {
//				t.Fatalf("got %v, want ErrLost", err)
//			}
//		})
//	}
//
// Outside a bubble they run out in real time, which [peerlock.WithTTL] shortens.
// [Cluster.Lose] and [Cluster.LoseRegistry] wait for none, and so take milliseconds anywhere.
// A test that breaks nothing needs only [peerlock.InProcess].
//
// Tokens have their real size even in a bubble, where the year is 2000.
package peerlocktest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// patience bounds the wait for a new node, which only bad options or a lost majority can hold up.
const patience = time.Minute

// A Cluster is members or replicas numbered from 0, with the IDs "node-0", "node-1" and so on.
// Clients are numbered on from those, and the methods take them too. It is safe for concurrent use.
type Cluster struct {
	t         testing.TB
	opts      []peerlock.Option
	network   *transport.Network
	tokenLead time.Duration

	registry     registry.Registry // nil with a peer list
	registryDown atomic.Bool
	registryLost atomic.Bool // it has been down for too long

	mu       sync.Mutex
	machines []*machine
}

// NewCluster starts n members, waits until all are ready, and stops them when the
// test ends. Under testing/synctest, call it inside the bubble.
//
// Every member gets opts, but the cluster sets the IDs, addresses, transport and
// stores. By default the members log to the test's output.
func NewCluster(t testing.TB, n int, opts ...peerlock.Option) *Cluster {
	t.Helper()
	c := newCluster(t, n, opts)
	var peers []string
	for _, m := range c.machines {
		m.store = store.NewMemory()
		peers = append(peers, fmt.Sprintf("%s=%[1]s:7400", m.host))
	}
	c.opts = append(c.opts, peerlock.WithPeers(peers...))
	c.start()
	return c
}

// NewFleet is [NewCluster] for n replicas on a registry, which [Cluster.IsolateRegistry] takes
// down. It is in memory, unless opts give one with [peerlock.WithRegistry].
func NewFleet(t testing.TB, n int, opts ...peerlock.Option) *Cluster {
	t.Helper()
	c := newCluster(t, n, opts)
	c.registry = cmp.Or(applied(opts).Registry, registry.Memory())
	c.start()
	return c
}

// newCluster returns n machines that have yet to start.
func newCluster(t testing.TB, n int, opts []peerlock.Option) *Cluster {
	t.Helper()
	if n < 1 {
		t.Fatalf("peerlocktest: a cluster needs at least 1 member, not %d", n)
	}
	if applied(opts).Client {
		t.Fatalf("peerlocktest: a cluster needs members, so it can't take AsClient; add a client with Cluster.Client")
	}
	c := &Cluster{t: t, network: transport.NewNetwork(), tokenLead: config.RealisticLead()}
	c.opts = slices.Concat(opts, []peerlock.Option{peerlock.WithListen(""), peerlock.WithAdvertise("")})
	for i := range n {
		c.machines = append(c.machines, &machine{cluster: c, host: fmt.Sprint("node-", i)})
	}
	return c
}

func applied(opts []peerlock.Option) (o config.Options) {
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

func (c *Cluster) start() {
	c.t.Helper()
	for i := range c.machines {
		c.Restart(i)
	}
	for i := range c.machines {
		c.awaitReady(i)
	}
}

// Client starts a client, waits until it is ready, and stops it when the test ends. It gets
// the cluster's options and then opts. The first of a cluster of three is number 3, "client-3".
func (c *Cluster) Client(opts ...peerlock.Option) *peerlock.Node {
	c.t.Helper()
	c.mu.Lock()
	i := len(c.machines)
	clientOpts := slices.Concat(opts, []peerlock.Option{peerlock.AsClient()})
	c.machines = append(c.machines, &machine{cluster: c, host: fmt.Sprint("client-", i), opts: clientOpts})
	c.mu.Unlock()
	c.Restart(i)
	c.awaitReady(i)
	return c.Node(i)
}

func (c *Cluster) awaitReady(i int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := c.Node(i).Ready(ctx); err != nil {
		c.t.Fatalf("peerlocktest: %s is not ready: %v", c.machine(i).host, err)
	}
}

// Node returns node i. After [Cluster.Restart] it returns the new one.
func (c *Cluster) Node(i int) *peerlock.Node {
	c.t.Helper()
	return c.machine(i).process().Node
}

// Lose ends every hold of name with [peerlock.ErrLost] before it returns, on any node, and no other
// hold. It may be a lock, a role, a semaphore, a job, or a shard such as "outbox/7". The name is
// free once its holders have unlocked, or a tenth of a TTL later. If nobody holds it, Lose does nothing.
func (c *Cluster) Lose(name string) {
	c.t.Helper()
	if name == "" {
		c.t.Fatalf("peerlocktest: Lose needs the name of a lock")
	}
	// All are found before any ends, or the next holder might be taken for one of them.
	var tokens []int64
	c.each(func(_ *machine, p *process) { tokens = append(tokens, p.faults.Tokens(name)...) })
	slices.Sort(tokens)
	tokens = slices.Compact(tokens) // readers may share one
	c.each(func(_ *machine, p *process) { p.faults.Revoke(name, tokens) })
}

// Isolate silently drops all that node i sends or is sent, until [Cluster.Heal]. A replica
// is cut off from its registry too. The node's locks end with [peerlock.ErrLost] within a TTL,
// even if it is the only one.
func (c *Cluster) Isolate(i int) {
	c.t.Helper()
	m := c.machine(i)
	m.isolated.Store(true)
	c.network.Isolate(m.host)
	m.review()
}

// IsolateRegistry makes every call of a fleet's registry fail, until [Cluster.Heal]. Jobs wait
// for it. Locks go on for as long as [peerlock.WithRegistryGrace] allows, and then end.
func (c *Cluster) IsolateRegistry() {
	c.t.Helper()
	if c.registry == nil {
		c.t.Fatalf("peerlocktest: this cluster has no registry; start it with NewFleet")
	}
	c.registryDown.Store(true)
}

// LoseRegistry is [Cluster.IsolateRegistry] without the wait, for tests in real time. It skips to
// where the outage has outlasted the grace: every hold has ended with [peerlock.ErrLost], and no
// node is ready until [Cluster.Heal]. The names that were held are free a tenth of a TTL later.
func (c *Cluster) LoseRegistry() {
	c.t.Helper()
	c.IsolateRegistry()
	c.registryLost.Store(true)
	c.each(func(m *machine, _ *process) { m.review() })
	c.each(func(_ *machine, p *process) { p.faults.EndLease() })
}

// Heal undoes every [Cluster.Isolate], and brings the registry back. It restarts nobody.
func (c *Cluster) Heal() {
	c.network.Heal()
	c.registryDown.Store(false)
	c.registryLost.Store(false)
	c.each(func(m *machine, _ *process) {
		m.isolated.Store(false)
		m.review()
	})
}

// Crash stops node i as if its process were killed. It says goodbye to nobody, so
// the others get its locks only when its lease has run out. The crashed node's own
// locks and calls end with [peerlock.ErrClosed].
func (c *Cluster) Crash(i int) {
	c.t.Helper()
	c.machine(i).process().crash()
}

// Restart starts node i again from what it had stored, and crashes it first if it
// is running. Like [peerlock.New], it does not wait for the node to be ready, since
// there may be no majority. In a fleet each run has an ID of its own: "node-0.2" follows "node-0".
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	m := c.machine(i)
	if err := m.restart(); err != nil {
		c.t.Fatalf("peerlocktest: %s can't start: %v", m.host, err)
	}
}

func (c *Cluster) machine(i int) *machine {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if i < 0 || i >= len(c.machines) {
		c.t.Fatalf("peerlocktest: there is no node %d; they are numbered 0 to %d", i, len(c.machines)-1)
	}
	return c.machines[i]
}

// each visits the machines that have been started.
func (c *Cluster) each(visit func(*machine, *process)) {
	c.mu.Lock()
	machines := slices.Clone(c.machines)
	c.mu.Unlock()
	for _, m := range machines {
		if p := m.process(); p != nil {
			visit(m, p)
		}
	}
}
