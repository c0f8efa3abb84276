package contract

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestSimultaneousCandidatesAgree(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(5)
		for _, member := range n[:4] {
			member.Stand(nil)
		}
		c.Pass(AtOnce)
		var term int64
		c.Within(AtOnce, func() { term = c.Agree(n[3], n...) })
		c.Pass(3 * TTL)
		Equal(c, "the term", c.Agree(n[3], n...), term)
	})
}

func TestACrashInMidElectionIsSurvived(t *testing.T) {
	const hop = time.Millisecond
	for moment := time.Duration(0); moment <= 15*hop; moment += 3 * hop {
		t.Run(moment.String(), func(t *testing.T) {
			EachElection(t, func(c *Cluster) {
				n := c.Found(5)
				c.Agree(n[4], n...)
				c.Net.Latency.Store(int64(hop))
				c.Tasks.Go(func() { Is(c, n[4].Close(), nil) })
				c.Pass(moment)
				n[3].Crash() // which would have won
				c.Within(Lapse, func() { c.Agree(n[2], n[:3]...) })
			})
		})
	}
}

func TestUnderPreemptionAReturningHigherMemberTakesOver(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(3)
		n[2].Crash()
		var stopped atomic.Bool
		n[1].Stand(func() {
			time.Sleep(TTL / 2)
			stopped.Store(true)
		}).Win()
		n[2].Start().Stand(nil).Win()
		Equal(c, "the old leader had stopped", stopped.Load(), true)
	}, peerlock.WithPreemption())
}

func TestLeaderDescribesTheTerm(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		watchers := append(n, c.Client("client", n[0]))
		standing := n[1].Stand(nil)
		work := standing.Win()
		c.Agree(n[1], watchers...)
		var terms []<-chan struct{}
		for _, w := range watchers {
			got, err := w.Leader(c.Ctx)
			c.OK(err)
			want := peerlock.Leader{ID: "n1", Addr: n[1].Addr, Term: work.Number, Self: w == n[1], Done: got.Done}
			Equal(c, "the leader", got, want)
			Equal(c, "the term is over", IsClosed(got.Done), false)
			terms = append(terms, got.Done)
		}

		standing.Withdraw()
		Is(c, standing.Wait(), context.Canceled)
		c.Within(TTL/4, func() { c.Agree(n[2], watchers...) })
		for _, done := range terms {
			Equal(c, "the term is over", IsClosed(done), true)
		}
	})
}

func TestLeadResignsWhenItsFunctionReturns(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		next := n[0].Stand(nil)
		for _, result := range []error{nil, errors.New("the work failed")} {
			next.Win()
			runs := 0
			Is(c, n[1].Lead(c.Ctx, func(context.Context, int64) error {
				runs++
				return result
			}), result)
			Equal(c, "runs", runs, 1)
		}
		c.Within(AtOnce, func() { next.Win() })
	}, peerlock.WithPreemption())
}

func TestLeadResignsOnAPanic(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		Equal(c, "the panic", panicOf(func() {
			_ = n[0].Lead(c.Ctx, func(context.Context, int64) error { panic("oops") })
		}), "oops")
		c.Within(AtOnce, func() { c.Agree(n[2], n...) })
	})
}

func TestTwoLeadsOnOneNodeTakeTurns(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		first := n[0].Stand(nil)
		first.Win()
		second := n[0].Stand(nil)
		c.Pass(TTL)
		Equal(c, "terms of the second", len(second.Terms), 0)
		first.Withdraw()
		second.Win()
	})
}
