package contract

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// Each textbook algorithm has a known weakness. These tests show that ours don't.

func TestCentralizedSurvivesADeadCoordinator(t *testing.T) {
	Simulate(t, peerlock.Centralized, func(c *Cluster) {
		n := c.Found(3)
		orphan, other := OwnedBy(n[2], n), OwnedBy(n[1], n)
		held := n[0].Hold(Write, orphan)
		w := n[1].Queue(Write, orphan)
		n[2].Crash()
		for range 20 { // before, during and after the failover
			c.Within(AtOnce, func() { c.Touch(other, n[0], n[1]) })
			c.Pass(TTL / 10)
		}
		w.StillWaits()
		c.OK(held.Unlock())
		c.Within(AtOnce, func() { w.Get() })
	})
}

func TestLinKeepsOneNameBusyForFiftyNodes(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(5)
		for i := len(n); i < 50; i++ {
			n = append(n, c.Client(fmt.Sprint("client-", i), n[i%5]))
		}
		c.Net.Latency.Store(int64(time.Millisecond))
		work := c.Load("x")
		work.Hold = 20 * time.Millisecond
		work.Add(Write, n...)
		// Two turns each, with the lock held for at least two thirds of the time.
		c.Within(2*50*work.Hold*3/2, func() { work.Serves(n...) })
	})
}

func TestRicartAgrawalaEntersInStampOrder(t *testing.T) {
	Simulate(t, peerlock.RicartAgrawala, func(c *Cluster) {
		n := c.Found(5)
		held := n[2].Hold(Write, "x")
		var waiters []Waiter
		for _, i := range []int{3, 0, 4, 1} {
			waiters = append(waiters, n[i].Queue(Write, "x"))
		}
		for i, w := range waiters {
			c.OK(held.Unlock())
			c.Pass(AtOnce)
			for _, later := range waiters[i+1:] {
				later.StillWaits()
			}
			held = w.Get()
		}
	})
}

// For Ricart-Agrawala that is the missing OK, and for the token ring the successor.
func TestACrashedMemberDelaysTheRestByOneLeaseAtMost(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(5)
		n[1].Crash()
		n[2].Crash()
		c.Within(Lapse, func() {
			for _, owner := range n {
				c.Touch(OwnedBy(owner, n), n[0], n[3], n[4])
			}
		})
	})
}

func TestTokenRingReplacesALostToken(t *testing.T) {
	for victim := range 3 { // the name's owner, and each of the others
		Simulate(t, peerlock.TokenRing, func(c *Cluster) {
			n := c.Found(3)
			name := OwnedBy(n[0], n)
			n[victim].Hold(Write, name)
			rest := slices.Delete(slices.Clone(n), victim, victim+1)
			work := c.Load(name, rest...)
			n[victim].Crash()
			c.Within(Lapse, func() { work.Serves(rest...) })
		})
	}
}

func TestTokenRingNeverDuplicatesAToken(t *testing.T) {
	Simulate(t, peerlock.TokenRing, func(c *Cluster) {
		n := c.Found(3)
		name := OwnedBy(n[0], n)
		held := n[1].Hold(Write, name)
		w := n[2].Queue(Write, name)
		c.Pass(10 * TTL)
		n[0].Start().AwaitReady() // the owner forgets that it made one
		c.Pass(3 * TTL)
		n[0].Refused(name)
		w.StillWaits()
		c.OK(held.Unlock())
		w.Get()
	})
}

func TestAnIdleClusterSendsOnlyHeartbeats(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		c.Touch("x", n...)
		n[1].Hold(Write, "y")
		c.Pass(TTL)
		sent, status := Messages(n), n[0].Status()
		c.Pass(5 * TTL)
		Equal(c, "messages", Messages(n), sent)
		Equal(c, "commits", n[0].Status().Commits.Count, status.Commits.Count)
		Equal(c, "heartbeats were sent", n[0].Status().FramesSent > status.FramesSent, true)
	})
}

func TestAnyOneLinkCut(t *testing.T) {
	for i, cuts := range [][][2]int{
		{{0, 1}}, {{1, 0}}, {{0, 1}, {1, 0}},
		{{0, 2}}, {{2, 0}}, {{0, 2}, {2, 0}},
		{{1, 2}}, {{2, 1}}, {{1, 2}, {2, 1}},
	} {
		t.Run(fmt.Sprint(cuts), func(t *testing.T) {
			EachBackend(t, func(c *Cluster) {
				n := c.Found(3)
				term, held := c.Agree(n[2], n...), n[cuts[0][0]].Hold(Write, "held")
				for _, cut := range cuts {
					c.Net.Memory.Cut(n[cut[0]].Host, n[cut[1]].Host)
				}
				for range 2 { // before the cut is noticed, and after
					for _, owner := range n {
						c.Within(TTL, func() { c.Touch(OwnedBy(owner, n), n...) })
					}
					c.Pass(TTL)
				}
				Equal(c, "the term", c.Agree(n[2], n...), term)
				c.Within(TTL, func() { n[0].Stand(nil).Win() }) // an election works too
				c.OK(held.Err())
			}, peerlock.WithElection(Elections[i%len(Elections)]))
		})
	}
}

func TestTheMinorityGrantsNothing(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(5)
		majority, minority := n[:3], n[3:]
		standing := n[4].Stand(nil)
		leading := standing.Win()
		for _, a := range majority {
			for _, b := range minority {
				c.Net.Memory.Cut(a.Host, b.Host)
				c.Net.Memory.Cut(b.Host, a.Host)
			}
		}
		c.Within(Lapse, func() { c.Agree(n[2], majority...) })
		Is(c, context.Cause(leading.Ctx), peerlock.ErrLost)
		for _, owner := range n {
			name := OwnedBy(owner, n)
			c.Touch(name, majority...)
			Is(c, ErrOf(n[3].Take(c.After(TTL/4), Write, name)), context.DeadlineExceeded, peerlock.ErrNoQuorum)
		}
		Equal(c, "terms in the minority", len(standing.Terms), 0)
		c.Net.Heal()
		c.Touch("x", n...)
	})
}
