package peerlock_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/ring"
)

// Each textbook algorithm has a known weakness. These tests show that ours don't.

var centralized, ricartAgrawala, tokenRing = backends[1], backends[2], backends[3]

// ownedBy returns a name that the hash ring gives to owner.
func ownedBy(owner *node, members []*node) string {
	var ids []string
	for _, n := range members {
		ids = append(ids, n.id)
	}
	r := ring.New(ids, virtualNodes)
	for i := 0; ; i++ {
		if name := fmt.Sprint("name-", i); r.Owner(name) == owner.id {
			return name
		}
	}
}

func TestCentralizedSurvivesADeadCoordinator(t *testing.T) {
	simulate(t, centralized, func(c *cluster) {
		n := c.found(3)
		orphan, other := ownedBy(n[2], n), ownedBy(n[1], n)
		held := n[0].hold(write, orphan)
		w := n[1].queue(write, orphan)
		n[2].Crash()
		for range 20 { // before, during and after the failover
			c.within(atOnce, func() { c.touch(other, n[0], n[1]) })
			c.pass(ttl / 10)
		}
		w.stillWaits()
		c.ok(held.Unlock())
		c.within(atOnce, func() { w.get() })
	})
}

func TestLinKeepsOneNameBusyForFiftyNodes(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(5)
		for i := len(n); i < 50; i++ {
			n = append(n, c.client(fmt.Sprint("client-", i), n[i%5]))
		}
		c.net.latency.Store(int64(time.Millisecond))
		work := c.load("x")
		work.hold = 20 * time.Millisecond
		work.add(write, n...)
		// Two turns each, with the lock held for at least two thirds of the time.
		c.within(2*50*work.hold*3/2, func() { work.serves(n...) })
	})
}

func TestRicartAgrawalaEntersInStampOrder(t *testing.T) {
	simulate(t, ricartAgrawala, func(c *cluster) {
		n := c.found(5)
		held := n[2].hold(write, "x")
		var waiters []waiter
		for _, i := range []int{3, 0, 4, 1} {
			waiters = append(waiters, n[i].queue(write, "x"))
		}
		for i, w := range waiters {
			c.ok(held.Unlock())
			c.pass(atOnce)
			for _, later := range waiters[i+1:] {
				later.stillWaits()
			}
			held = w.get()
		}
	})
}

// For Ricart-Agrawala that is the missing OK, and for the token ring the successor.
func TestACrashedMemberDelaysTheRestByOneLeaseAtMost(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(5)
		n[1].Crash()
		n[2].Crash()
		c.within(lapse, func() {
			for _, owner := range n {
				c.touch(ownedBy(owner, n), n[0], n[3], n[4])
			}
		})
	})
}

func TestTokenRingReplacesALostToken(t *testing.T) {
	for victim := range 3 { // the name's owner, and each of the others
		simulate(t, tokenRing, func(c *cluster) {
			n := c.found(3)
			name := ownedBy(n[0], n)
			n[victim].hold(write, name)
			rest := slices.Delete(slices.Clone(n), victim, victim+1)
			work := c.load(name, rest...)
			n[victim].Crash()
			c.within(lapse, func() { work.serves(rest...) })
		})
	}
}

func TestTokenRingNeverDuplicatesAToken(t *testing.T) {
	simulate(t, tokenRing, func(c *cluster) {
		n := c.found(3)
		name := ownedBy(n[0], n)
		held := n[1].hold(write, name)
		w := n[2].queue(write, name)
		c.pass(10 * ttl)
		n[0].start().ready() // the owner forgets that it made one
		c.pass(3 * ttl)
		n[0].refused(name)
		w.stillWaits()
		c.ok(held.Unlock())
		w.get()
	})
}

func TestAnIdleClusterSendsOnlyHeartbeats(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		c.touch("x", n...)
		n[1].hold(write, "y")
		c.pass(ttl)
		sent, status := messages(n), n[0].Status()
		c.pass(5 * ttl)
		equal(c, "messages", messages(n), sent)
		equal(c, "commits", n[0].Status().Commits.Count, status.Commits.Count)
		equal(c, "heartbeats were sent", n[0].Status().FramesSent > status.FramesSent, true)
	})
}

func TestAnyOneLinkCut(t *testing.T) {
	for i, cuts := range [][][2]int{
		{{0, 1}}, {{1, 0}}, {{0, 1}, {1, 0}},
		{{0, 2}}, {{2, 0}}, {{0, 2}, {2, 0}},
		{{1, 2}}, {{2, 1}}, {{1, 2}, {2, 1}},
	} {
		t.Run(fmt.Sprint(cuts), func(t *testing.T) {
			eachBackend(t, func(c *cluster) {
				n := c.found(3)
				term, held := c.agree(n[2], n...), n[cuts[0][0]].hold(write, "held")
				for _, cut := range cuts {
					c.net.memory.Cut(n[cut[0]].host, n[cut[1]].host)
				}
				for range 2 { // before the cut is noticed, and after
					for _, owner := range n {
						c.within(ttl, func() { c.touch(ownedBy(owner, n), n...) })
					}
					c.pass(ttl)
				}
				equal(c, "the term", c.agree(n[2], n...), term)
				c.within(ttl, func() { n[0].lead(nil).win() }) // an election works too
				c.ok(held.Err())
			}, peerlock.WithElection(elections[i%len(elections)]))
		})
	}
}

func TestTheMinorityGrantsNothing(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(5)
		majority, minority := n[:3], n[3:]
		standing := n[4].lead(nil)
		leading := standing.win()
		for _, a := range majority {
			for _, b := range minority {
				c.net.memory.Cut(a.host, b.host)
				c.net.memory.Cut(b.host, a.host)
			}
		}
		c.within(lapse, func() { c.agree(n[2], majority...) })
		is(c, context.Cause(leading.ctx), peerlock.ErrLost)
		for _, owner := range n {
			name := ownedBy(owner, n)
			c.touch(name, majority...)
			is(c, errOf(n[3].take(c.after(ttl/4), write, name)), context.DeadlineExceeded, peerlock.ErrNoQuorum)
		}
		equal(c, "terms in the minority", len(standing.terms), 0)
		c.net.heal()
		c.touch("x", n...)
	})
}

func TestNamesOfAlgorithmsAndElections(t *testing.T) {
	for _, b := range backends {
		var back peerlock.Algorithm
		text, err := b.MarshalText()
		must(t, err)
		must(t, back.UnmarshalText(text))
		equal(t, "the algorithm", back, b.Algorithm)
	}
	for _, e := range elections {
		var back peerlock.Election
		text, err := e.MarshalText()
		must(t, err)
		must(t, back.UnmarshalText(text))
		equal(t, "the election", back, e)
	}
	var a peerlock.Algorithm
	for text, want := range map[string]backend{" LIN\n": lin, "Centralised": centralized, "Ricart–Agrawala": ricartAgrawala, "token_ring": tokenRing, "Token Ring": tokenRing} {
		must(t, a.UnmarshalText([]byte(text)))
		equal(t, text, a, want.Algorithm)
	}
	says(t, a.UnmarshalText([]byte("raft")), `"raft"`, "lin, centralized")
	says(t, new(peerlock.Election).UnmarshalText(nil), "bully, ring")

	// So the contract's tables leave none out.
	says(t, errOf(peerlock.Algorithm(len(backends)).MarshalText()), "unknown algorithm")
	says(t, errOf(peerlock.Election(len(elections)).MarshalText()), "unknown election")
}
