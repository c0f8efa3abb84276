package peerlock_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/peerlock/peerlock"
)

// hasMembers waits until each of the members lists them all as voters, and no others.
func (c *cluster) hasMembers(members ...*node) {
	c.Helper()
	for _, n := range members {
		c.eventually(n.id+" knows the members", func() bool {
			got := n.Status().Members
			return len(got) == len(members) && !slices.ContainsFunc(members, func(m *node) bool {
				return !slices.Contains(got, peerlock.Member{ID: m.id, Addr: m.addr, Voting: true, Up: true})
			})
		})
	}
}

func TestFoundingNeedsEveryMember(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.plan("a", "b", "c")
		n[0].start()
		n[1].start().notReady(`"c" at c:7400 does not answer`)
		n[2].start().ready()
		n[0].ready()
		n[2].Crash() // from now on a majority is enough
		c.touch("x", c.startAll(n[:2])...)
	})
}

func TestMembersChangeFromAnyNodeUnderLoad(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		client := c.client("client", n[0])
		work := c.load("busy", n...)
		var held []*peerlock.Lock
		var waiters []waiter
		for i := range 8 { // enough for some to move
			held = append(held, n[0].hold(write, fmt.Sprint(i)))
			waiters = append(waiters, n[1].queue(write, fmt.Sprint(i)))
		}
		for i, adder := range []*node{n[2], client, n[0]} {
			extra := c.newNode(fmt.Sprint("extra-", i))
			longer := append(slices.Clone(n), extra)
			extra.list(longer...).start()
			remover := []*node{client, n[1], extra}[i]
			for range 2 { // the second changes nothing
				c.ok(adder.AddMember(c.ctx, extra.id, extra.addr))
			}
			c.hasMembers(longer...)
			extra.refused("0")
			work.serves(n...)
			c.ok(remover.RemoveMember(c.ctx, extra.id))
			c.ok(adder.RemoveMember(c.ctx, extra.id))
			c.hasMembers(n...)
			work.serves(n...)
		}
		for i, w := range waiters {
			w.stillWaits()
			c.ok(held[i].Unlock())
			w.get()
		}
	})
}

func TestMemberChangesThatAreRefused(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		stranger, odd := c.plan("stranger")[0].start().ready(), c.newNode("odd")
		odd.list(odd, c.newNode("absent")).with(peerlock.WithReplicas(7)).start()
		for _, k := range []struct{ id, addr, why string }{
			{"new", "new", "host:port"},
			{"a b", "new:7400", "no spaces"},
			{"new", "new:7400", "start the member first"},
			{"new", n[1].addr, `the address of the member "n1"`},
			{"new", odd.addr, `has the ID "odd"`},
			{odd.id, odd.addr, "WithReplicas"},
			{stranger.id, stranger.addr, "belongs to another cluster"},
		} {
			says(c, n[0].AddMember(c.ctx, k.id, k.addr), k.why)
		}
		says(c, stranger.RemoveMember(c.ctx, stranger.id), "no live majority")
		c.hasMembers(n...)

		n[2].Crash()
		says(c, n[0].RemoveMember(c.ctx, n[1].id), `"n1"`, "no live majority")
		c.ok(n[0].RemoveMember(c.ctx, n[2].id))
		c.hasMembers(n[:2]...)
	})
}

func TestNewMembersNeverFoundASecondCluster(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		old := c.found(1)[0]
		held := old.hold(write, "x")
		n := []*node{old, c.newNode("n1"), c.newNode("n2")}
		old.isolate()
		n[1].list(n...).start()
		n[2].list(n...).start().notReady(`"n0"`) // though they are a majority of their list
		c.net.heal()
		for _, member := range n[1:] {
			member.notReady("not a member", "AddMember")
			c.ok(old.AddMember(c.ctx, member.id, member.addr))
			member.ready().refused("x")
		}
		c.ok(held.Unlock())

		old.start() // with itself alone in its list: the stored members win
		c.hasMembers(n...)
	})
}

func TestAMembersAddressChanges(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		held := n[0].hold(write, "x")
		n[2].move("elsewhere").list(n...).start()
		c.ok(n[1].AddMember(c.ctx, n[2].id, " Elsewhere:7400\n"))
		c.hasMembers(n...)
		n[1].Crash()
		n[2].refused("x")
		c.pass(2 * ttl)
		c.ok(held.Unlock())
	})
}

func TestARemovedMemberSaysSoAndStops(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(5)
		running, absent := n[4], n[3]
		held := running.hold(write, "x")
		absent.Crash()
		c.ok(n[0].RemoveMember(c.ctx, absent.id))
		c.ok(n[0].RemoveMember(c.ctx, running.id))
		c.within(lapse, func() { c.touch("x", n[0]) })
		is(c, held.Unlock(), peerlock.ErrClosed)
		c.awaitLog(running, "removed")

		for _, removed := range []*node{running, absent} {
			err := removed.tryStart()
			if err == nil {
				err = errOf(removed.take(c.ctx, write, "x"))
			}
			says(c, err, "removed", "empty data directory")
		}

		running.wipe().list(n[0], n[1], n[2], running).start()
		c.ok(n[0].AddMember(c.ctx, running.id, running.addr))
		c.touch("x", running)
	})
}

func TestAClustersWholeLifeOverTCP(t *testing.T) {
	t.Parallel()
	eachBackendOverTCP(t, wholeLife)
}

func TestAClustersWholeLife(t *testing.T) { eachBackend(t, wholeLife) }

func wholeLife(c *cluster) {
	n := c.found(1)
	work := c.load("busy", n...)
	var held *peerlock.Lock
	if c.backend.clientsLock {
		held = c.client("client", n[0]).hold(write, "held")
	}
	check := func() {
		c.Helper()
		c.hasMembers(n...)
		work.serves(n...)
		if held != nil {
			n[0].refused("held")
			c.ok(held.Err())
		}
	}
	born := 1
	grow := func(to int) {
		for ; len(n) < to; born++ {
			n = c.grow(n, fmt.Sprint("n", born))
			work.add(write, n[len(n)-1])
		}
	}
	shrink := func(to int) {
		for ; len(n) > to; n = n[1:] {
			c.ok(n[len(n)-1].RemoveMember(c.ctx, n[0].id))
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
	n[4].wipe().list(n...).start().ready()
	check()
	shrink(3)
	check()
}
