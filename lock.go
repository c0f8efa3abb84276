package peerlock

import (
	"context"
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// A Lock is one hold on a name, on several, or on a semaphore's permits. It is safe for concurrent use.
type Lock struct{ hold *driver.Handle }

// Lock waits until the caller is the only holder of name, which is 1 to 1,024
// bytes of any kind. Locks are not re-entrant, and goroutines of one node exclude
// each other too. Every waiter is served in the end.
//
// The context bounds only the wait. If it ends first, nothing is held, and the
// error matches ctx.Err(), and also [ErrNoQuorum] if that was why it waited. Its
// text names the lock, and the holder if that is known.
//
// While holding one lock, pass its context when asking for another. A deadlock among
// such calls then fails one of them with [ErrDeadlock]. Use [context.WithoutCancel]
// for a call that the holder does not wait for.
func (n *Node) Lock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, driver.Request{Name: name})
}

// RLock is like [Node.Lock], but shares name with other readers. A reader waits
// behind a writer that asked first, so nested RLocks of one name can deadlock.
func (n *Node) RLock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, driver.Request{Name: name, Shared: true})
}

// TryLock is like [Node.Lock], but returns [ErrLocked] if somebody holds name. Of
// several callers that try a free name at once, one wins.
//
// It waits only on silence: for a silent node's lease to end, or at most a TTL
// before it returns [ErrNoQuorum].
func (n *Node) TryLock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, driver.Request{Name: name, Try: true})
}

// TryRLock is like [Node.RLock], but returns [ErrLocked] if a writer holds name, or
// waits for it and so comes first. Readers alone never make it fail. It waits only
// as [Node.TryLock] does.
func (n *Node) TryRLock(ctx context.Context, name string) (*Lock, error) {
	return n.acquire(ctx, driver.Request{Name: name, Shared: true, Try: true})
}

// LockAll is like [Node.Lock] for 1 to 10,000 names, in any order and with repeats. It
// returns with all of them or none, and the one token fences each.
//
// It tries all the names at once. If some are held, it waits for those in sorted order, keeping
// only the names that sort before. So it can't deadlock with another LockAll. To a
// [Node.TryLock], it holds each name that it has taken, even one that it is about to give back.
func (n *Node) LockAll(ctx context.Context, names ...string) (*Lock, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: LockAll was given none", ErrInvalidName)
	}
	return n.acquire(ctx, driver.Request{Name: names[0], More: names[1:]})
}

// Label returns a context whose calls are shown with text: in [Holder], [Waiter] and
// [Leader], and in errors and logs about a wait. Say what the lock is for, or where a
// leader can be reached. A call with a label of over 256 bytes is refused.
func Label(ctx context.Context, text string) context.Context { return driver.WithLabel(ctx, text) }

// Do locks name, runs fn and unlocks, even if fn panics. The context of fn ends
// with ctx or with the lock. If the lock ended first, the reason is joined to the
// error of fn; that does not mean that its work was undone.
func (n *Node) Do(ctx context.Context, name string, fn func(ctx context.Context, token int64) error) (err error) {
	l, err := n.Lock(ctx, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(l.hold.Ctx) // keeps the caller's methods out of steps
	defer cancel()
	defer func() {
		if ended := l.Unlock(); ended != nil {
			err = errors.Join(err, ended)
		}
	}()
	return fn(l.hold.FunctionContext(ctx), l.hold.Token())
}

// Unlock releases the lock, and never waits on the network. If the lock had
// already ended it returns the reason, as [Lock.Err] does.
func (l *Lock) Unlock() error { return l.hold.Unlock() }

// Token returns the fencing token. It is positive, and greater than that of every
// earlier conflicting holder of the name. It is above 10¹⁸, and exact in a float64.
func (l *Lock) Token() int64 { return l.hold.Token() }

// Context returns a context that ends with the lock, with [Lock.Err] as its
// cause. It has the values, but not the deadline, of the context that took the
// lock. So it outlasts any lock that this one was taken under, and a call that has it
// counts as a wait of this lock's holder alone. Its Done and Err read the clock each
// time that they are called; those of a context derived from it don't.
func (l *Lock) Context() context.Context { return l.hold.Context(context.WithoutCancel(l.hold.Ctx)) }

// Err returns nil while the lock is held, and then [ErrLost], [ErrNotHeld] or
// [ErrClosed]. It reads the clock, so it is right even straight after a pause.
func (l *Lock) Err() error { return l.hold.Err() }

func (n *Node) acquire(ctx context.Context, r driver.Request) (*Lock, error) {
	hold, err := n.driver.Acquire(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Lock{hold}, nil
}
