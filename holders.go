package peerlock

import (
	"context"
	"time"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// A Holder describes a held lock. In JSON its token is a string.
type Holder struct {
	Name   string
	ID     string    // of the node that holds it
	Token  int64     `json:",string"`
	Since  time.Time // by the clock of the node that asked
	Shared bool
	Label  string // see [Label]
	Kind   string // "role", "semaphore" or "shard", each with names of its own, or empty for a lock
	Weight int    // the permits that a semaphore's holder has
	Size   int    // and the size that it gave that semaphore
}

// A Waiter describes a call that waits: for a lock, a role or a semaphore.
type Waiter struct {
	Name, ID, Label string
	Since           time.Time
	Shared          bool
	Kind            string // as in [Holder]
	Weight, Size    int    // likewise
}

// Holders asks the nodes that may hold name, or asks every node for all that it holds if
// name is empty. The result is sorted by name and token. Nodes answer at different
// moments, so a lock that changed hands meanwhile may appear twice or not at all.
//
// If one of those is silent, it delays the result until its lease has ended. If ctx ends
// first, the answers so far come with the error, and always this node's own.
func (n *Node) Holders(ctx context.Context, name string) ([]Holder, error) {
	found, err := n.driver.List(ctx, name, false)
	if found == nil && err != nil {
		return nil, err
	}
	return n.describe(found), err
}

// Waiters is like [Node.Holders] for the calls that wait. They are sorted by name, and
// then longest first. A LockAll is listed under the name that it is held up at. A call that
// another node has only just made may be left out.
func (n *Node) Waiters(ctx context.Context, name string) (waiters []Waiter, err error) {
	found, err := n.driver.List(ctx, name, true)
	for _, w := range n.describe(found) {
		waiters = append(waiters, Waiter{w.Name, w.ID, w.Label, w.Since, w.Shared, w.Kind, w.Weight, w.Size})
	}
	return waiters, err
}

// Revoke ends the hold that [Node.Holders] lists with that name and token, and none of its
// node's others. The holder hears first, with [ErrLost]. Revoke returns when it has unlocked, or
// has had a tenth of its TTL to. Readers may share a token, and then all end.
//
// If no holder has that token, the error matches [ErrNotHeld]. If ctx ends first, the
// revocation may still take effect.
func (n *Node) Revoke(ctx context.Context, name string, token int64) error {
	return n.driver.Revoke(ctx, name, token)
}

func (n *Node) describe(found []driver.Holder) []Holder {
	started, holders := n.driver.Started(), make([]Holder, len(found))
	for i, at := range driver.Order(found) {
		h := &found[at]
		holders[i] = Holder{h.Name, h.ID, h.Token, started.Add(h.Since), h.Shared, h.Label, "", h.Weight, h.Size}
		if h.Kind != driver.Plain {
			holders[i].Kind = h.Kind.String()
		}
	}
	return holders
}
