package peerlockcron

import (
	"context"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
)

// An Elector is a [gocron.Elector] whose leader is the holder of the lock
// "gocron/leader/" plus a group's name. It doesn't go by [peerlock.Node.Leader],
// which may be a member that runs no scheduler.
//
// The first scheduler to have a job due leads, until it is closed or loses the lock.
type Elector struct {
	node *peerlock.Node
	name string
	ttl  time.Duration

	mu      sync.Mutex // held while asking, so that jobs due together get one answer
	lock    *peerlock.Lock
	lastRun time.Time
	closed  bool
}

// NewElector returns an Elector for one scheduler. Schedulers that have the same
// jobs must give the same group.
func NewElector(node *peerlock.Node, group string) *Elector {
	return &Elector{node: node, name: "gocron/leader/" + group, ttl: node.Status().TTL}
}

// IsLeader returns nil if this scheduler leads, and [peerlock.ErrLocked] if
// another does.
func (e *Elector) IsLeader(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience(e.ttl))
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return peerlock.ErrClosed
	}
	if e.lock == nil || e.lock.Err() != nil {
		lock, err := e.node.TryLock(ctx, e.name)
		if err != nil {
			return err
		}
		e.lock = lock
		// A node that is closing ends its locks, and then waits for them.
		context.AfterFunc(lock.Context(), func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.resign(lock)
		})
	}
	e.lastRun = time.Now()
	return nil
}

// Close lets another scheduler lead, from a TTL after the last job began. Call it
// after shutting the scheduler down, if the node is to stay open.
func (e *Elector) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed = true; e.lock != nil {
		e.resign(e.lock)
	}
}

// resign needs the mutex.
func (e *Elector) resign(lock *peerlock.Lock) {
	time.AfterFunc(e.ttl-time.Since(e.lastRun), func() { _ = lock.Unlock() })
}
