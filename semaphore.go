package peerlock

import (
	"context"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// A Semaphore limits the weight that the whole cluster holds at once. It is safe for
// concurrent use, and needs no closing.
type Semaphore struct {
	node *Node
	name string
	size int
}

// Semaphore returns the semaphore of that name, which has nothing to do with a lock of the
// same name. The size is 1 to 10,000. While callers disagree on it, as during a deploy, each
// enters only if the size that it names has room for it.
func (n *Node) Semaphore(name string, size int) *Semaphore { return &Semaphore{n, name, size} }

// Acquire waits for weight permits, from 1 to the size, as [Node.Lock] waits for a name. Nodes
// take turns, so a heavy caller is not starved, and lighter ones wait behind it.
//
// Tokens rise in the order of the grants. Several holders are live at once, so a token orders them
// but can't fence: a store that refused all lower tokens would refuse rightful holders.
func (s *Semaphore) Acquire(ctx context.Context, weight int) (*Lock, error) {
	return s.acquire(ctx, weight, false)
}

// TryAcquire is like [Semaphore.Acquire], but returns [ErrLocked] if there is no room for weight,
// or a caller that found none still waits. It waits only as [Node.TryLock] does.
func (s *Semaphore) TryAcquire(ctx context.Context, weight int) (*Lock, error) {
	return s.acquire(ctx, weight, true)
}

func (s *Semaphore) acquire(ctx context.Context, weight int, try bool) (*Lock, error) {
	r := driver.Request{Name: s.name, Kind: driver.Semaphore, Size: s.size, Weight: weight, Try: try}
	return s.node.acquire(ctx, r)
}
