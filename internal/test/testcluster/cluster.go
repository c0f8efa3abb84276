// Package testcluster is the harness for tests of whole nodes inside one process. It
// runs clusters in fake time or over TCP, and checks every lock and term with package
// exclusion. Tests import it with a dot.
package testcluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testnet"
)

const (
	// TTL is the length of every node's lease, unless a test says otherwise.
	TTL = 4 * time.Second
	// steadyTTL outlasts any pause that a loaded machine causes.
	steadyTTL = time.Minute
	// Lapse is long enough for a dead node's lease to expire and its locks to pass on.
	Lapse = TTL + TTL/4
	// AtOnce is well under a heartbeat, so it leaves no room for a timeout.
	AtOnce = 50 * time.Millisecond
	// virtualNodes is small, because otherwise building rings would take most of the tests' time.
	virtualNodes = 64
	// patience bounds a whole test.
	patience = 5 * time.Minute
)

// A Cluster is one test's nodes and network. It audits every lock and term taken
// through it.
type Cluster struct {
	*testing.T
	auditor   auditor
	Ctx       context.Context
	Algorithm peerlock.Algorithm
	Opts      []peerlock.Option
	fakeTime  bool
	Net       *Network
	Logs      testnet.Log
	Tasks     sync.WaitGroup               // waited for when the test ends
	steady    map[string][]peerlock.Option // the options that Steady adds, by node ID
}

func newCluster(t *testing.T, a peerlock.Algorithm, net *Network, opts []peerlock.Option) *Cluster {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &Cluster{
		T: t, Ctx: ctx, Algorithm: a, Net: net, steady: map[string][]peerlock.Option{}, fakeTime: net.Memory != nil,
	}
	c.Opts = append([]peerlock.Option{peerlock.WithTTL(TTL), peerlock.WithVirtualNodes(virtualNodes)}, opts...)
	t.Cleanup(func() {
		cancel()
		c.Tasks.Wait()
	})
	return c
}

// withLogger sends a node's log to the test's output and to Logs.
func (c *Cluster) withLogger() peerlock.Option {
	return peerlock.WithLogger(slog.New(slog.NewTextHandler(io.MultiWriter(c.Output(), &c.Logs), nil)))
}

// ClientsLock reports whether the algorithm lets clients lock.
func (c *Cluster) ClientsLock() bool {
	return c.Algorithm == peerlock.Lin || c.Algorithm == peerlock.Centralized
}

// Steady names the nodes whose leases must never expire in this test. Over TCP they
// then start with a TTL that outlasts any pause of the machine.
func (c *Cluster) Steady(ids ...string) {
	if c.fakeTime {
		return
	}
	for _, id := range ids {
		c.steady[id] = []peerlock.Option{peerlock.WithTTL(steadyTTL)}
	}
}

// Found starts a cluster of the members n0, n1 and so on, and waits until they are ready.
func (c *Cluster) Found(size int) []*Node {
	c.Helper()
	var ids []string
	for i := range size {
		ids = append(ids, fmt.Sprint("n", i))
	}
	return c.StartAll(c.Plan(ids...))
}

// Plan returns members that list each other, and have not been started.
func (c *Cluster) Plan(ids ...string) (members []*Node) {
	for _, id := range ids {
		members = append(members, c.NewNode(id))
	}
	for _, n := range members {
		n.List(members...)
	}
	return members
}

// StartAll starts the nodes, and waits until they are ready.
func (c *Cluster) StartAll(nodes []*Node) []*Node {
	c.Helper()
	for _, n := range nodes {
		n.Start()
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	return nodes
}

// Grow starts a new member, has members[0] add it, and returns the new list.
func (c *Cluster) Grow(members []*Node, id string) []*Node {
	c.Helper()
	n := c.NewNode(id)
	members = append(slices.Clone(members), n)
	n.List(members...).Start()
	c.OK(members[0].AddMember(c.Ctx, n.ID, n.Addr))
	n.AwaitReady()
	return members
}

// Client starts a client that knows only the bare address of one member.
func (c *Cluster) Client(id string, member *Node) *Node {
	c.Helper()
	n := c.NewNode(id)
	n.Client, n.peers = true, []string{member.Addr}
	n.Start().AwaitReady()
	c.Pass(0) // until every member has the view that admits it
	return n
}

// ClientOr starts a client if clients can lock, and otherwise returns the member.
func (c *Cluster) ClientOr(member *Node) *Node {
	c.Helper()
	if !c.ClientsLock() {
		return member
	}
	return c.Client("client", member)
}
