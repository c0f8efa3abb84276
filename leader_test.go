package peerlock_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func TestSimultaneousCandidatesAgree(t *testing.T) {
	eachElection(t, func(c *cluster) {
		n := c.found(5)
		for _, member := range n[:4] {
			member.lead(nil)
		}
		c.pass(atOnce)
		var term int64
		c.within(atOnce, func() { term = c.agree(n[3], n...) })
		c.pass(3 * ttl)
		equal(c, "the term", c.agree(n[3], n...), term)
	})
}

func TestACrashInMidElectionIsSurvived(t *testing.T) {
	const hop = time.Millisecond
	for moment := time.Duration(0); moment <= 15*hop; moment += 3 * hop {
		t.Run(moment.String(), func(t *testing.T) {
			eachElection(t, func(c *cluster) {
				n := c.found(5)
				c.agree(n[4], n...)
				c.net.latency.Store(int64(hop))
				c.tasks.Go(func() { is(c, n[4].Close(), nil) })
				c.pass(moment)
				n[3].Crash() // which would have won
				c.within(lapse, func() { c.agree(n[2], n[:3]...) })
			})
		})
	}
}

func TestAReturningHigherMemberTakesOver(t *testing.T) {
	eachElection(t, func(c *cluster) {
		n := c.found(3)
		n[2].Crash()
		var stopped atomic.Bool
		n[1].lead(func() {
			time.Sleep(ttl / 2)
			stopped.Store(true)
		}).win()
		n[2].start().lead(nil).win()
		equal(c, "the old leader had stopped", stopped.Load(), true)
	})
}

func TestALeaderThatIgnoresItsContextDelaysTheNextByATTL(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		old := n[0].lead(func() { <-c.ctx.Done() }).win()
		c.within(ttl, func() { n[1].lead(nil).win() })
		is(c, context.Cause(old.ctx), peerlock.ErrNotHeld)
	})
}

func TestLeaderDescribesTheTerm(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		watchers := append(n, c.client("client", n[0]))
		standing := n[1].lead(nil)
		work := standing.win()
		c.agree(n[1], watchers...)
		var terms []<-chan struct{}
		for _, w := range watchers {
			got, err := w.Leader(c.ctx)
			c.ok(err)
			equal(c, "the leader", got, peerlock.Leader{ID: "n1", Addr: n[1].addr, Term: work.number, Self: w == n[1], Done: got.Done})
			equal(c, "the term is over", isClosed(got.Done), false)
			terms = append(terms, got.Done)
		}

		standing.withdraw()
		is(c, standing.wait(), context.Canceled)
		c.within(ttl/4, func() { c.agree(n[2], watchers...) })
		for _, done := range terms {
			equal(c, "the term is over", isClosed(done), true)
		}
	})
}

func TestLeadResignsWhenItsFunctionReturns(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		next := n[0].lead(nil)
		for _, result := range []error{nil, errors.New("the work failed")} {
			next.win()
			runs := 0
			is(c, n[1].Lead(c.ctx, func(context.Context, int64) error {
				runs++
				return result
			}), result)
			equal(c, "runs", runs, 1)
		}
		c.within(atOnce, func() { next.win() })
	})
}

func TestLeadResignsOnAPanic(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		equal(c, "the panic", panicOf(func() {
			_ = n[0].Lead(c.ctx, func(context.Context, int64) error { panic("oops") })
		}), "oops")
		c.within(atOnce, func() { c.agree(n[2], n...) })
	})
}

func TestTwoLeadsOnOneNodeTakeTurns(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		first := n[0].lead(nil)
		first.win()
		second := n[0].lead(nil)
		c.pass(ttl)
		equal(c, "terms of the second", len(second.terms), 0)
		first.withdraw()
		second.win()
	})
}
