package testcluster

import (
	"context"
	"slices"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A Term is one run of a Lead function.
type Term struct {
	Ctx    context.Context
	Number int64
}

// A Campaign is a call of Lead whose function lasts as long as its term.
type Campaign struct {
	Future[struct{}]
	Terms    chan Term
	Withdraw context.CancelFunc
}

// Stand makes the node a candidate. When a term ends, its Lead function calls windUp,
// if that is not nil, before it returns.
func (n *Node) Stand(windUp func()) *Campaign {
	return n.campaign(n.c.Ctx, n.Lead, leadership, windUp)
}

// StandFor is [Node.Stand] for a role. The label is the node's ID and "'s label".
func (n *Node) StandFor(role string, windUp func()) *Campaign {
	return n.campaign(peerlock.Label(n.c.Ctx, n.ID+"'s label"), n.Role(role).Lead, locks.Key(locks.Role, role), windUp)
}

func (n *Node) campaign(
	ctx context.Context, lead func(context.Context, func(context.Context, int64) error) error,
	name string, windUp func(),
) *Campaign {
	ctx, cancel := context.WithCancel(ctx)
	cp := &Campaign{Terms: make(chan Term, 100), Withdraw: cancel}
	cp.Future = Spawn(n.c, func() (struct{}, error) {
		return struct{}{}, lead(ctx, func(ctx context.Context, number int64) error {
			n.audit(name, false, number, ctx.Err)
			cp.Terms <- Term{ctx, number}
			<-ctx.Done()
			if windUp != nil {
				windUp()
			}
			return nil
		})
	})
	return cp
}

// Win waits for a term that has not ended yet.
func (cp *Campaign) Win() Term {
	cp.c.Helper()
	for {
		select {
		case t := <-cp.Terms:
			if t.Ctx.Err() == nil {
				return t
			}
		case <-cp.done:
			cp.c.Fatalf("Lead returned: %v", cp.err)
		}
	}
}

// Agree waits until all the nodes name leader, and returns the term.
func (c *Cluster) Agree(leader *Node, nodes ...*Node) (term int64) {
	c.Helper()
	c.Eventually(leader.ID+" leads", func() bool {
		term = leader.Status().Term
		return !slices.ContainsFunc(nodes, func(n *Node) bool {
			s := n.Status()
			return s.Leader != leader.ID || s.Term != term
		})
	})
	return term
}
