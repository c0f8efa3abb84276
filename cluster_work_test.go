package peerlock_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock"
)

// A mode is one of the calls that take a lock.
type mode struct {
	call   func(*peerlock.Node, context.Context, string) (*peerlock.Lock, error)
	shared bool
}

var (
	write = mode{call: (*peerlock.Node).Lock}
	try   = mode{call: (*peerlock.Node).TryLock}
	read  = mode{call: (*peerlock.Node).RLock, shared: true}
)

// take makes a call, and audits what it gets. Any goroutine may use it.
func (n *node) take(ctx context.Context, m mode, name string) (*peerlock.Lock, error) {
	l, err := m.call(n.current.Load(), ctx, name)
	if err == nil {
		n.c.audit(name, claim{n.id, l.Token(), m.shared, l.Err})
	}
	return l, err
}

// hold takes a lock or fails the test.
func (n *node) hold(m mode, name string) *peerlock.Lock {
	n.c.Helper()
	l, err := n.take(n.c.ctx, m, name)
	if err != nil {
		n.c.Fatalf("%s can't lock %.20q: %v", n.id, name, err)
	}
	return l
}

// touch locks and unlocks name on each node in turn.
func (c *cluster) touch(name string, nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		c.ok(n.hold(write, name).Unlock())
	}
}

// refused checks that somebody holds name.
func (n *node) refused(name string) {
	n.c.Helper()
	is(n.c, errOf(n.take(n.c.ctx, try, name)), peerlock.ErrLocked)
}

// A future is the result of a call that runs in the background.
type future[T any] struct {
	c    *cluster
	done chan struct{}
	*result[T]
}

type result[T any] struct {
	value T
	err   error
}

func spawn[T any](c *cluster, call func() (T, error)) future[T] {
	f := future[T]{c, make(chan struct{}), new(result[T])}
	c.tasks.Go(func() {
		defer close(f.done)
		f.value, f.err = call()
	})
	return f
}

func (f future[T]) wait() error {
	<-f.done
	return f.err
}

func (f future[T]) get() T {
	f.c.Helper()
	f.c.ok(f.wait())
	return f.value
}

func (f future[T]) stillWaits() {
	f.c.Helper()
	if isClosed(f.done) {
		f.c.Fatalf("the call has returned, with the error %v", f.err)
	}
}

type waiter = future[*peerlock.Lock]

// queue starts a call that has to wait.
func (n *node) queue(m mode, name string) waiter {
	n.c.Helper()
	before := n.Status().Waiting
	w := spawn(n.c, func() (*peerlock.Lock, error) { return n.take(n.c.ctx, m, name) })
	n.c.eventually(n.id+" waits", func() bool { return n.Status().Waiting > before || isClosed(w.done) })
	n.c.pass(time.Millisecond)
	w.stillWaits()
	return w
}

// A load keeps nodes after one name until the test ends, through their restarts.
type load struct {
	c       *cluster
	name    string
	hold    time.Duration
	entries sync.Map // from *node to *atomic.Int64
}

func (c *cluster) load(name string, nodes ...*node) *load {
	l := &load{c: c, name: name, hold: ttl / 40}
	l.add(write, nodes...)
	return l
}

// add starts one more worker on each node.
func (l *load) add(m mode, nodes ...*node) {
	for _, n := range nodes {
		l.c.tasks.Go(func() {
			for l.c.ctx.Err() == nil {
				lock, err := n.take(l.c.ctx, m, l.name)
				if err != nil && !errors.Is(err, peerlock.ErrClosed) && l.c.ctx.Err() == nil {
					l.c.Errorf("%s: %v", n.id, err)
				}
				time.Sleep(l.hold)
				if err == nil && lock.Unlock() == nil {
					l.count(n).Add(1)
				}
			}
		})
	}
}

func (l *load) count(n *node) *atomic.Int64 {
	count, _ := l.entries.LoadOrStore(n, new(atomic.Int64))
	return count.(*atomic.Int64)
}

// serves waits until each node has finished a hold that it had not yet begun.
func (l *load) serves(nodes ...*node) {
	l.c.Helper()
	goals := make([]int64, len(nodes))
	for i, n := range nodes {
		goals[i] = l.count(n).Load() + 2
	}
	for i, n := range nodes {
		l.c.eventually(n.id+" is served", func() bool { return l.count(n).Load() >= goals[i] })
	}
}

// messages counts what the algorithm and the election have sent.
func messages(nodes []*node) (total uint64) {
	for _, n := range nodes {
		total += n.Status().Messages
	}
	return total
}

// fallsSilent checks that after a short while the nodes send only heartbeats.
func (c *cluster) fallsSilent(nodes []*node) {
	c.Helper()
	c.within(ttl+lapse, func() {
		c.eventually("only heartbeats are sent", func() bool {
			before := messages(nodes)
			c.pass(ttl)
			return messages(nodes) == before
		})
	})
}
