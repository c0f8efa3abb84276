package peerlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/driver"
)

// A Lock is one hold on a name. It is safe for concurrent use.
type Lock struct {
	node    *Node
	tenure  driver.Tenure
	call    core.Call
	values  context.Context // that of the call, for its values
	decided chan struct{}   // closed when the wait is over
	token   int64
	since   time.Duration // when the wait began, and then the hold
}

// Lock waits until the caller is the only holder of name, which is 1 to 1,024
// bytes of any kind. Locks are not re-entrant, and goroutines of one node exclude
// each other too. Every waiter is served in the end.
//
// The context bounds only the wait. If it ends first, nothing is held, and the
// error matches ctx.Err(), and also [ErrNoQuorum] if that was why it waited.
func (n *Node) Lock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, core.Call{Name: name})
}

// RLock is like [Node.Lock], but shares name with other readers. A reader waits
// behind a writer that asked first, so don't nest RLocks of one name.
func (n *Node) RLock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, core.Call{Name: name, Shared: true})
}

// TryLock is like [Node.Lock], but returns [ErrLocked] if somebody holds name. Of
// several callers that try a free name at once, one wins.
//
// It waits only on silence: for a silent node's lease to end, or at most a TTL
// before it returns [ErrNoQuorum].
func (n *Node) TryLock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, core.Call{Name: name, Try: true})
}

// Do locks name, runs fn and unlocks, even if fn panics. The context of fn ends
// with ctx or with the lock. If the lock ended first, the reason is joined to the
// error of fn; that does not mean that its work was undone.
func (n *Node) Do(ctx context.Context, name string, fn func(ctx context.Context, token int64) error) (err error) {
	l, err := n.Lock(ctx, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx) // keeps the caller's methods out of steps
	defer cancel()
	defer func() {
		if ended := l.Unlock(); ended != nil {
			err = errors.Join(err, ended)
		}
	}()
	return fn(l.tenure.Context(ctx), l.token)
}

// Unlock releases the lock, and never waits on the network. If the lock had
// already ended it returns the reason, as [Lock.Err] does.
func (l *Lock) Unlock() (err error) {
	l.node.driver.CallStep(true, func() {
		err = l.tenure.Reason()
		(*caller)(l).Failed(ErrNotHeld)
		l.node.driver.Machine.Unlock(&l.call)
	})
	return err
}

// Token returns the fencing token. It is positive, and greater than that of every
// earlier conflicting holder of the name. It needs all 64 bits.
func (l *Lock) Token() int64 { return l.token }

// Context returns a context that ends with the lock, with [Lock.Err] as its
// cause. It has the values, but not the deadline, of the context that took the
// lock.
func (l *Lock) Context() context.Context { return l.tenure.Context(context.WithoutCancel(l.values)) }

// Err returns nil while the lock is held, and then [ErrLost], [ErrNotHeld] or
// [ErrClosed]. It reads the clock, so it is right even straight after a pause.
func (l *Lock) Err() error { return l.tenure.Check() }

func (n *Node) acquire(ctx context.Context, call core.Call) (*Lock, error) {
	if err := checkName(call.Name); err != nil {
		return nil, err
	}
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l := &Lock{node: n, tenure: driver.Tenure{Driver: n.driver}, call: call, values: ctx, decided: make(chan struct{})}
		l.call.Caller = (*caller)(l)
		n.driver.CallStep(false, func() {
			l.since = n.driver.Machine.Group.Now()
			n.driver.Machine.Lock(&l.call)
		})
		select {
		case <-l.decided:
		case <-ctx.Done():
			ended := ctx.Err()
			n.driver.CallStep(false, func() {
				if l.token == 0 {
					n.driver.Machine.Unlock(&l.call)
					l.tenure.End(n.driver.WhyWaiting(ended))
				}
			})
		}
		if l.token != 0 {
			n.driver.Waking.Add(-1)
		}
		// The process may have been paused since the grant.
		switch err := l.Err(); {
		case err == nil:
			return l, nil
		case l.token == 0:
			return nil, err
		}
		_ = l.Unlock() // so that Close does not wait for it
	}
}

func checkName(name string) error {
	if name == "" || len(name) > core.MaxName {
		return fmt.Errorf("%w: it has %d bytes, and must have 1 to %d", ErrInvalidName, len(name), core.MaxName)
	}
	return nil
}

// caller is a Lock as the machine sees it. Its methods run within a step.
type caller Lock

func (c *caller) Granted(token int64) {
	now := c.node.driver.Machine.Group.Now()
	c.node.stats.Waits.add(now - c.since)
	c.token, c.since = token, now
	c.node.driver.Waking.Add(1)
	close(c.decided)
}

func (c *caller) Failed(err error) {
	if !c.tenure.End(err) {
		return
	}
	if c.token == 0 {
		close(c.decided)
		return
	}
	c.node.stats.Holds.add(c.node.driver.Machine.Group.Now() - c.since)
	if errors.Is(err, ErrLost) {
		c.node.stats.Losses++
	}
}
