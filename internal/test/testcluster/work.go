package testcluster

import (
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/ring"
)

// A Mode is one of the calls that take a lock.
type Mode struct {
	call   func(*peerlock.Node, context.Context, string) (*peerlock.Lock, error)
	Shared bool
}

// The modes are Lock, TryLock, RLock and TryRLock.
var (
	Write   = Mode{call: (*peerlock.Node).Lock}
	Try     = Mode{call: (*peerlock.Node).TryLock}
	Read    = Mode{call: (*peerlock.Node).RLock, Shared: true}
	TryRead = Mode{call: (*peerlock.Node).TryRLock, Shared: true}
)

// Take asks for a lock, and audits the grant. Any goroutine may use it.
func (n *Node) Take(ctx context.Context, m Mode, name string) (*peerlock.Lock, error) {
	l, err := m.call(n.current.Load(), ctx, name)
	if err == nil {
		n.audit(name, m.Shared, l.Token(), l.Err)
	}
	return l, err
}

// Hold takes a lock or fails the test.
func (n *Node) Hold(m Mode, name string) *peerlock.Lock {
	n.c.Helper()
	l, err := n.Take(n.c.Ctx, m, name)
	if err != nil {
		n.c.Fatalf("%s can't lock %.20q: %v", n.ID, name, err)
	}
	return l
}

// Touch locks and unlocks name on each node in turn.
func (c *Cluster) Touch(name string, nodes ...*Node) {
	c.Helper()
	for _, n := range nodes {
		c.OK(n.Hold(Write, name).Unlock())
	}
}

// Refused checks that somebody holds name.
func (n *Node) Refused(name string) {
	n.c.Helper()
	Is(n.c, ErrOf(n.Take(n.c.Ctx, Try, name)), peerlock.ErrLocked)
}

// A Waiter is a call for a lock that runs in the background.
type Waiter = Future[*peerlock.Lock]

// Queue starts a call that has to wait.
func (n *Node) Queue(m Mode, name string) Waiter {
	n.c.Helper()
	return n.QueueUntil(n.c.Ctx, m, name)
}

// QueueUntil is Queue with a context of the caller's. When it returns, the node has
// sent the request, since the step that counts a call as waiting also sends it.
func (n *Node) QueueUntil(ctx context.Context, m Mode, name string) Waiter {
	n.c.Helper()
	before := n.Status().Waiting
	w := Spawn(n.c, func() (*peerlock.Lock, error) { return n.Take(ctx, m, name) })
	n.c.Eventually(n.ID+" waits", func() bool { return n.Status().Waiting > before || IsClosed(w.done) })
	n.c.Pass(time.Millisecond)
	w.StillWaits()
	return w
}

// Messages counts what the algorithm and the election have sent.
func Messages(nodes []*Node) (total uint64) {
	for _, n := range nodes {
		total += n.Status().Messages
	}
	return total
}

// FallsSilent checks that after a short while the nodes send only heartbeats.
// It needs a quiet TTL, so over TCP it checks nothing.
func (c *Cluster) FallsSilent(nodes []*Node) {
	c.Helper()
	if !c.fakeTime {
		return
	}
	c.Within(TTL+Lapse, func() {
		c.Eventually("only heartbeats are sent", func() bool {
			before := Messages(nodes)
			c.Pass(TTL)
			return Messages(nodes) == before
		})
	})
}

// OwnedBy returns a name that the hash ring gives to owner.
func OwnedBy(owner *Node, members []*Node) string {
	var ids []string
	for _, n := range members {
		ids = append(ids, n.ID)
	}
	r := ring.New(ids, virtualNodes)
	for i := 0; ; i++ {
		if name := fmt.Sprint("name-", i); r.Owner(name) == owner.ID {
			return name
		}
	}
}
