package contract

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestAFlappingMemberDoesNotDisturbTheLeader(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(3)
		n[0].Stand(nil).Win()
		healthy := n[1].Stand(nil)
		n[2].Crash()
		n[0].Roll()
		n[0].Stand(nil)
		term := healthy.Win()
		for range 10 {
			flapping := n[2].Start().Stand(nil)
			c.Pass(2 * time.Second)
			Equal(c, "the term", c.Agree(n[1], n...), term.Number)
			n[2].Crash()
			c.Pass(10 * time.Second)
			Equal(c, "the flapping member's terms", len(flapping.Terms), 0)
		}
		c.OK(term.Ctx.Err())
	})
}

func TestTheHighestCandidateSucceedsALeaderThatStepsDown(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(4)
		first := n[0].Stand(nil)
		first.Win()
		n[1].Stand(nil)
		next := n[2].Stand(nil)
		c.Pass(TTL)
		first.Withdraw()
		c.Within(AtOnce, func() { next.Win() })
	})
}

func TestWithNobodyInsideLeadAHigherMemberTakesOver(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(3)
		n[2].Stop()
		c.Agree(n[1], n[:2]...)
		n[2].Start().AwaitReady()
		c.Within(TTL/4, func() { c.Agree(n[2], n...) })
	})
}

func TestTheNextLeaderWaitsForASlowOneToFinish(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(3)
		var returned atomic.Bool
		old := n[2].Stand(func() {
			time.Sleep(2 * TTL)
			returned.Store(true)
		})
		old.Win()
		next := n[1].Stand(nil)
		old.Withdraw()
		c.Within(2*TTL+AtOnce, func() { next.Win() })
		Equal(c, "the old function had returned", returned.Load(), true)
	})
}

func TestALeaderThatIgnoresItsContextDelaysTheNextWhileItsLeaseLives(t *testing.T) {
	for name, end := range map[string]func(c *Cluster, old, other *Node){
		"Close":     func(c *Cluster, old, _ *Node) { c.Within(TTL, old.Stop) },
		"isolation": func(_ *Cluster, old, _ *Node) { old.Isolate() },
		"Evict":     func(c *Cluster, old, other *Node) { c.OK(other.Evict(c.Ctx, old.ID)) },
	} {
		t.Run(name, func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				n := c.Found(3)
				old := n[0].Stand(func() { <-c.Ctx.Done() }).Win()
				next := n[1].Stand(nil)
				c.Pass(5 * TTL)
				Is(c, context.Cause(old.Ctx), peerlock.ErrNotHeld)
				Equal(c, "terms of the next", len(next.Terms), 0)
				c.Within(Lapse, func() {
					end(c, n[0], n[1])
					next.Win()
				})
			}, peerlock.WithPreemption())
		})
	}
}
