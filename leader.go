package peerlock

import (
	"context"
)

// A Leader is the node that leads during one term. In JSON its term is a string.
type Leader struct {
	ID    string
	Addr  string // a member's in the peer list, a replica's advertised one, and empty for a client
	Term  int64  `json:",string"` // rises with each leader, and can be used as a fencing token
	Self  bool   // it is this node
	Label string // that its call of Lead had, such as its HTTP address; see [Label]

	// Done is closed when this node learns that the term is over, or loses touch
	// with the cluster and can no longer tell.
	Done <-chan struct{} `json:"-"`
}

// Leader returns the current leader, and waits until there is one. Members inside
// [Node.Lead] rank first, then clients inside Lead, and then the other members. Among
// equals the highest live ID wins, with numbers inside IDs compared as numbers. A
// leader inside Lead is not displaced. Under a registry, replicas rank as members do.
//
// The answer can be out of date by the time it is used. Run work that only the
// leader may do with Lead.
func (n *Node) Leader(ctx context.Context) (Leader, error) {
	l, err := n.driver.Leader(ctx)
	return Leader(l), err
}

// Lead stands for election until ctx ends, and runs fn each time this node wins.
// The context of fn ends with the term, and no two such contexts in the cluster
// are ever live at once. The node keeps the lead until it steps down, closes or
// loses its lease, whoever else stands; [WithPreemption] changes that.
//
// The next term begins only once fn has returned, for as long as this node's lease
// lives. So an fn that ignores its context leaves the cluster without a leader, until
// the node is closed or evicted. The node logs that after a TTL, and [Node.Close] waits
// at most a TTL for it. Finish the work in hand under [Held].
//
// If fn returns while its term is live, the node resigns and Lead returns the
// error of fn. Otherwise Lead returns when ctx ends or the node shuts down.
//
// Lead works on clients too, under every algorithm. A cluster has one such leader, so a
// second call on a node logs a warning and waits for the first. For several duties, use [Node.Role].
func (n *Node) Lead(ctx context.Context, fn func(ctx context.Context, term int64) error) error {
	return n.driver.Lead(ctx, fn)
}
