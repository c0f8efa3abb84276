package contract

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestFoundingNeedsEveryMember(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Plan("a", "b", "c")
		n[0].Start()
		n[1].Start().NotReady(`"c" at c:7400 does not answer`)
		n[2].Start().AwaitReady()
		n[0].AwaitReady()
		n[2].Crash() // from now on a majority is enough
		c.Touch("x", c.StartAll(n[:2])...)
	})
}

func TestMembersChangeFromAnyNodeUnderLoad(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		client := c.Client("client", n[0])
		work := c.Load("busy", n...)
		var held []*peerlock.Lock
		var waiters []Waiter
		for i := range 8 { // enough for some to move
			held = append(held, n[0].Hold(Write, fmt.Sprint(i)))
			waiters = append(waiters, n[1].Queue(Write, fmt.Sprint(i)))
		}
		for i, adder := range []*Node{n[2], client, n[0]} {
			extra := c.NewNode(fmt.Sprint("extra-", i))
			longer := append(slices.Clone(n), extra)
			extra.List(longer...).Start()
			remover := []*Node{client, n[1], extra}[i]
			for range 2 { // the second changes nothing
				c.OK(adder.AddMember(c.Ctx, extra.ID, extra.Addr))
			}
			c.HasMembers(longer...)
			extra.Refused("0")
			work.Serves(n...)
			c.OK(remover.RemoveMember(c.Ctx, extra.ID))
			c.OK(adder.RemoveMember(c.Ctx, extra.ID))
			c.HasMembers(n...)
			work.Serves(n...)
		}
		for i, w := range waiters {
			w.StillWaits()
			c.OK(held[i].Unlock())
			w.Get()
		}
	})
}

func TestMemberChangesThatAreRefused(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		stranger, odd := c.Plan("stranger")[0].Start().AwaitReady(), c.NewNode("odd")
		odd.List(odd, c.NewNode("absent")).With(peerlock.WithReplicas(7)).Start()
		for _, k := range []struct{ id, addr, why string }{
			{"new", "new", "host:port"},
			{"a b", "new:7400", "no spaces"},
			{"new", "new:7400", "start the member first"},
			{"new", n[1].Addr, `the address of the member "n1"`},
			{"new", odd.Addr, `has the ID "odd"`},
			{odd.ID, odd.Addr, "WithReplicas"},
			{stranger.ID, stranger.Addr, "belongs to another cluster"},
		} {
			Says(c, n[0].AddMember(c.Ctx, k.id, k.addr), k.why)
		}
		Says(c, stranger.RemoveMember(c.Ctx, stranger.ID), "the last member")
		c.HasMembers(n...)

		n[2].Crash()
		c.Eventually("both miss it", func() bool {
			return !n[0].Status().Members[2].Up && !n[1].Status().Members[2].Up
		})
		Says(c, n[0].RemoveMember(c.Ctx, n[1].ID), `"n1"`, "no live majority")
		c.OK(n[0].RemoveMember(c.Ctx, n[2].ID))
		c.HasMembers(n[:2]...)
	})
}

func TestNewMembersNeverFoundASecondCluster(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		old := c.Found(1)[0]
		held := old.Hold(Write, "x")
		n := []*Node{old, c.NewNode("n1"), c.NewNode("n2")}
		old.Isolate()
		n[1].List(n...).Start()
		n[2].List(n...).Start().NotReady(`"n0"`) // though they are a majority of their list
		c.Net.Heal()
		for _, member := range n[1:] {
			member.NotReady("not a member", "AddMember")
			c.OK(old.AddMember(c.Ctx, member.ID, member.Addr))
			member.AwaitReady().Refused("x")
		}
		c.OK(held.Unlock())

		old.Start() // with itself alone in its list: the stored members win
		c.HasMembers(n...)
	})
}

func TestAMembersAddressChanges(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		n[2].Move("elsewhere").List(n...).Start()
		c.AwaitLog(n[2], "known=n2:7400 listed=elsewhere:7400")
		c.OK(n[1].AddMember(c.Ctx, n[2].ID, " Elsewhere:7400\n"))
		c.HasMembers(n...)
		n[1].Crash()
		n[2].Refused("x")
		c.Pass(2 * TTL)
		c.OK(held.Unlock())
	})
}

func TestAHandoverSaysWhomItAwaits(t *testing.T) {
	Simulate(t, peerlock.Centralized, func(c *Cluster) {
		n := c.Found(3)
		slow := c.Client("slow", n[0])
		slow.With(peerlock.WithTTL(10 * TTL)).Roll()
		slow.Hold(Write, "held")
		slow.Crash()
		n[2].Stop()
		err := ErrOf(n[0].Lock(c.After(3*TTL), "held"))
		Says(c, err, `waits for "slow"`, "lease of 40s", "only the names that it held")
		Is(c, err, context.DeadlineExceeded)
		c.AwaitLog(n[0], "lease of 40s")
		c.Touch("held", n[0])
	})
}

func TestARemovedMemberSaysSoAndStops(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(5)
		running, absent := n[4], n[3]
		held := running.Hold(Write, "x")
		absent.Crash()
		c.OK(n[0].RemoveMember(c.Ctx, absent.ID))
		c.OK(n[0].RemoveMember(c.Ctx, running.ID))
		c.Within(Lapse, func() { c.Touch("x", n[0]) })
		Is(c, held.Unlock(), peerlock.ErrClosed)
		c.AwaitLog(running, "removed")

		for _, removed := range []*Node{running, absent} {
			err := removed.TryStart()
			if err == nil {
				err = ErrOf(removed.Take(c.Ctx, Write, "x"))
			}
			Says(c, err, "removed", "empty data directory")
		}

		running.Wipe().List(n[0], n[1], n[2], running).Start()
		c.OK(n[0].AddMember(c.Ctx, running.ID, running.Addr))
		c.Touch("x", running)
	})
}

func TestAClustersWholeLifeOverTCP(t *testing.T) {
	t.Parallel()
	EachBackendOverTCP(t, 0, wholeLife)
}

func TestAClustersWholeLife(t *testing.T) { EachBackend(t, wholeLife) }

func wholeLife(c *Cluster) {
	c.Steady("client")
	n := c.Found(1)
	work := c.Load("busy", n...)
	var held *peerlock.Lock
	if c.ClientsLock() {
		held = c.Client("client", n[0]).Hold(Write, "held")
	}
	check := func() {
		c.Helper()
		c.HasMembers(n...)
		work.Serves(n...)
		if held != nil {
			n[0].Refused("held")
			c.OK(held.Err())
		}
	}
	born := 1
	grow := func(to int) {
		for ; len(n) < to; born++ {
			n = c.Grow(n, fmt.Sprint("n", born))
			work.Add(Write, n[len(n)-1])
		}
	}
	shrink := func(to int) {
		for ; len(n) > to; n = n[1:] {
			c.OK(n[len(n)-1].RemoveMember(c.Ctx, n[0].ID))
		}
	}

	grow(3)
	check()
	grow(7)
	check()
	for range 7 {
		grow(8)
		shrink(7)
	}
	check()
	n[4].Wipe().List(n...).Start().AwaitReady()
	check()
	shrink(3)
	check()
}
