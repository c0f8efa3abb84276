package peerlock

import (
	"context"
	"errors"

	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/driver"
)

// A Leader is the member that leads during one term.
type Leader struct {
	ID   string
	Addr string // its address in the peer list
	Term int64  // rises with each leader, and can be used as a fencing token
	Self bool   // it is this node

	// Done is closed when this node learns that the term is over, or loses touch
	// with the cluster and can no longer tell.
	Done <-chan struct{}
}

// leadership is the node's knowledge of the leader.
type leadership struct {
	leader   Leader
	termOver chan struct{}
	standing int            // calls of Lead
	work     *driver.Tenure // of the function that one of them is running
}

// Leader returns the current leader, and waits until there is one. The live
// member with the highest ID wins, with numbers inside IDs compared as numbers.
// Members inside [Node.Lead] outrank the rest.
//
// The answer can be out of date by the time it is used. Run work that only the
// leader may do with Lead.
func (n *Node) Leader(ctx context.Context) (leader Leader, err error) {
	err = n.driver.Await(ctx, func() bool {
		leader = n.leader
		return leader.Term != 0
	})
	return leader, err
}

// Lead stands for election until ctx ends, and runs fn each time this node wins.
// The context of fn ends with the term, and no two such contexts in the cluster
// are ever live at once. A leader that steps down waits up to a TTL for fn to
// return before the next one starts.
//
// If fn returns while its term is live, the node resigns and Lead returns the
// error of fn. Otherwise Lead returns when ctx ends or the node is closed.
//
// Only members lead. On a client, or for several roles, hold a lock for each.
func (n *Node) Lead(ctx context.Context, fn func(ctx context.Context, term int64) error) error {
	if n.driver.Config.Client {
		return errors.New("peerlock: only members lead; on a client, hold a lock instead")
	}
	c := candidacy{node: n}
	n.driver.Step(func() {
		n.standing++
		n.driver.Machine.Group.Stand(true)
	})
	defer n.driver.Step(c.withdraw)
	for ctx.Err() == nil {
		var term int64
		err := n.driver.Await(ctx, func() bool {
			if n.leader.Self && n.work == nil {
				term, n.work = n.leader.Term, &driver.Tenure{Driver: n.driver}
				c.work = n.work
				n.driver.Machine.BeginWork()
			}
			return term != 0
		})
		if err != nil {
			return err
		}
		if again, err := c.serve(ctx, term, fn); !again {
			return err
		}
	}
	return ctx.Err()
}

// A candidacy is one call of Lead.
type candidacy struct {
	node      *Node
	work      *driver.Tenure
	withdrawn bool
}

// serve runs fn for one term, and reports whether to stand for another.
func (c *candidacy) serve(ctx context.Context, term int64, fn func(context.Context, int64) error) (again bool, err error) {
	n, work := c.node, c.work
	ctx, cancel := context.WithCancel(ctx) // keeps the caller's methods out of steps
	defer cancel()
	workCtx := work.Context(ctx)
	stop := context.AfterFunc(ctx, func() {
		n.driver.Step(func() {
			if c.withdraw(); n.work == work {
				n.driver.Machine.StepDown()
			}
		})
	})
	defer func() {
		stop()
		cancelled := ctx.Err()
		n.driver.Step(func() {
			n.driver.Settle() // so that a lapse in this very step has ended the term
			if again = !work.End(ErrNotHeld) && cancelled == nil; !again {
				c.withdraw()
			}
			n.work = nil
			n.driver.Machine.EndWork()
			n.driver.Notify()
		})
		if cancelled != nil && !errors.Is(err, cancelled) {
			err = errors.Join(err, cancelled)
		}
	}()
	return false, fn(workCtx, term)
}

func (c *candidacy) withdraw() {
	if !c.withdrawn {
		c.withdrawn = true
		c.node.standing--
		c.node.driver.Machine.Group.Stand(c.node.standing > 0)
	}
}

// leaderChanged runs within a step.
func (n *Node) leaderChanged(next core.Leader) {
	if next.Term == n.leader.Term {
		n.leader.Addr = next.Addr
		return
	}
	if n.work != nil {
		reason := n.driver.Machine.Stopped()
		if reason == nil && n.driver.Machine.Group.Session() == 0 {
			reason = ErrLost
		} else if reason == nil {
			reason = ErrNotHeld
		}
		n.work.End(reason)
	}
	if n.termOver != nil {
		close(n.termOver)
	}
	n.leader, n.termOver = Leader{}, nil
	if next.Term != 0 {
		n.termOver = make(chan struct{})
		n.leader = Leader{next.ID, next.Addr, next.Term, next.Self, n.termOver}
		n.stats.LeaderChanges++
	}
	n.driver.Notify()
}
