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
//
// Tokens have their real size even in a bubble, where the year is 2000.
package peerlocktest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// patience bounds the wait for a new node, which only bad options or a lost majority can hold up.
const patience = time.Minute

// A Cluster is members numbered from 0, with the IDs "node-0", "node-1" and so on.
// Clients are numbered on from the members, and the methods take them too. It is safe for concurrent use.
type Cluster struct {
	t         testing.TB
	opts      []peerlock.Option
	network   *transport.Network
	tokenLead time.Duration

	mu       sync.Mutex
	machines []*machine
}

type machine struct {
	id    string
	opts  []peerlock.Option
	store store.Store // nil for a client

	mu      sync.Mutex
	process *testnet.Process
}

// NewCluster starts n members, waits until all are ready, and stops them when the
// test ends. Under testing/synctest, call it inside the bubble.
//
// Every member gets opts, but the cluster sets the IDs, addresses, transport and
// stores. By default the members log to the test's output.
func NewCluster(t testing.TB, n int, opts ...peerlock.Option) *Cluster {
	t.Helper()
	if n < 1 {
		t.Fatalf("peerlocktest: a cluster needs at least 1 member, not %d", n)
	}
	c := &Cluster{t: t, network: transport.NewNetwork(), tokenLead: config.RealisticLead()}
	var peers []string
	for i := range n {
		id := fmt.Sprintf("node-%d", i)
		c.machines = append(c.machines, &machine{id: id, store: store.NewMemory()})
		peers = append(peers, fmt.Sprintf("%s=%[1]s:7400", id))
	}
	c.opts = slices.Concat(opts, []peerlock.Option{peerlock.WithPeers(peers...), peerlock.WithListen("")})
	for i := range n {
		c.Restart(i)
		if c.Node(i).Status().Client {
			t.Fatalf("peerlocktest: NewCluster starts members, so it can't take AsClient; " +
				"add a client with Cluster.Client")
		}
	}
	for i := range n {
		c.awaitReady(i)
	}
	return c
}

// Client starts a client, waits until it is ready, and stops it when the test ends. It gets
// the cluster's options and then opts. The first of a cluster of three is number 3, "client-3".
func (c *Cluster) Client(opts ...peerlock.Option) *peerlock.Node {
	c.t.Helper()
	c.mu.Lock()
	i := len(c.machines)
	clientOpts := slices.Concat(opts, []peerlock.Option{peerlock.AsClient()})
	c.machines = append(c.machines, &machine{id: fmt.Sprintf("client-%d", i), opts: clientOpts})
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
		c.t.Fatalf("peerlocktest: %s is not ready: %v", c.machine(i).id, err)
	}
}

// Node returns member i. After [Cluster.Restart] it returns the new node.
func (c *Cluster) Node(i int) *peerlock.Node {
	c.t.Helper()
	m := c.machine(i)
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process.Node
}

// Isolate silently drops all that member i sends or is sent, until [Cluster.Heal].
// Its locks end with [peerlock.ErrLost] within a TTL.
func (c *Cluster) Isolate(i int) {
	c.t.Helper()
	c.network.Isolate(c.machine(i).id)
}

// Heal undoes every [Cluster.Isolate]. It restarts nobody.
func (c *Cluster) Heal() { c.network.Heal() }

// Crash stops member i as if its process were killed. It says goodbye to nobody, so
// the others get its locks only when its lease has run out. The crashed node's own
// locks and calls end with [peerlock.ErrClosed].
func (c *Cluster) Crash(i int) {
	c.t.Helper()
	m := c.machine(i)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.process.Crash()
}

// Restart starts member i again from what it had stored, and crashes it first if it
// is running. Like [peerlock.New], it does not wait for the node to be ready, since
// there may be no majority.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	m := c.machine(i)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		m.process.Crash()
	}
	network := config.Fresh{Transport: c.network.Host(m.id), TokenLead: c.tokenLead}
	opts := slices.Concat(c.opts, []peerlock.Option{peerlock.WithID(m.id)}, m.opts)
	process, err := testnet.Start(c.t, network, m.store, opts...)
	if err != nil {
		c.t.Fatalf("peerlocktest: %s can't start: %v", m.id, err)
	}
	m.process = process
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
