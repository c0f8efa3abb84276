package peerlock

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// A Node is one process's place in a cluster. It is safe for concurrent use.
type Node struct{ driver *driver.Driver }

// New checks the options, opens the store and starts to listen. It never waits
// for peers: calls do that, and [Node.Ready] does only that.
func New(opts ...Option) (*Node, error) {
	n := &Node{}
	c, err := newConfig(opts)
	if err == nil {
		n.driver, err = driver.Start(c)
	}
	if err != nil {
		return nil, fmt.Errorf("peerlock: %w", err)
	}
	if c.Started != nil {
		c.Started(n.driver.Faults())
	}
	return n, nil
}

// Ready waits until the node has a lease and, as a member, votes. If ctx ends
// first, the error matches [ErrNoQuorum] and says what is missing. A node also
// stops being ready once no name at all could be granted for over a TTL; the error
// then gives the reason in [Status.Holdup]. A replica that the others can't reach
// at its advertised address can lock, but is not ready, and the error says so. Nor
// is a node whose certificate has expired.
func (n *Node) Ready(ctx context.Context) error { return n.driver.Ready(ctx) }

// Close ends every lock and call with [ErrClosed], waits at most a TTL for the
// holders to unlock, and leaves, so that other nodes go on at once. Without a
// majority it does not wait. A member that is closed is still a member, and is
// expected back. To let the work under locks finish first, use [Node.Shutdown].
func (n *Node) Close() error { return n.driver.Close() }
