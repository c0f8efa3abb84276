package peerlock_test

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func TestABlankDiskIsSwappedIn(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		held := n[0].hold(write, "x")
		for _, member := range n[1:] {
			c.within(2*lapse, func() { member.wipe().start().ready() })
			if members := member.Status().Members; slices.ContainsFunc(members, func(m peerlock.Member) bool { return !m.Voting }) {
				c.Errorf("%s is ready, but the members are %v", member.id, members)
			}
			member.refused("x")
		}
		c.ok(held.Unlock())
		n[0].Crash() // which leaves only the new disks
		c.touch("x", n[1], n[2])
	})
}

func TestABlankDiskHasNoSay(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		n[2].Crash()
		n[0].hold(write, "x")
		n[0].isolate()
		n[1].wipe().start()
		w := n[2].start().queue(write, "x")
		n[1].notReady("data directory is new")
		w.stillWaits()
		c.net.heal()
		w.get()
		n[1].ready()
	})
}

func TestAMajorityOfDisksIsLost(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		c.touch("x", n...)
		n[0].lead(nil).win()
		n[1].Crash()
		n[2].wipe().start()
		n[1].wipe().start()
		c.pass(ttl)
		for _, member := range n {
			member.notReady("too many disks are lost", "empty every data directory")
			is(c, errOf(member.take(c.after(ttl/4), write, "x")), context.DeadlineExceeded, peerlock.ErrNoQuorum)
		}

		// As the error says. The audit sees to it that tokens and terms still rise.
		for _, member := range n {
			c.ok(member.Close())
			member.wipe()
		}
		c.touch("x", c.startAll(n)...)
		n[0].lead(nil).win()
	})
}

func TestAFullDiskStopsThatMembersVotesAndNothingElse(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		held, own, term := n[0].hold(write, "x"), n[2].hold(write, "y"), c.agree(n[2], n...)
		n[2].disk.full.Store(true)
		c.client("client", n[0]) // which every member writes down
		c.awaitLog(n[2], "stopped voting")
		is(c, n[2].Ready(c.ctx), syscall.ENOSPC)
		if s := n[2].Status(); s.Ready || s.Problem == "" {
			c.Errorf("the status is %+v", s)
		}
		c.within(lapse, func() {
			for _, owner := range n {
				c.touch(ownedBy(owner, n), n...)
			}
		})
		c.pass(2 * ttl)
		c.ok(own.Unlock())
		equal(c, "the term", c.agree(n[2], n...), term)

		n[2].disk.full.Store(false)
		n[2].roll()
		n[2].refused("x")
		c.ok(held.Unlock())
	})
}

func TestCloseGivesUpOnAStalledDisk(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		n[0].disk.delay.Store(int64(time.Minute))
		c.touch("x", n[0])
		c.within(2*lapse, func() { says(c, n[0].Close(), "hanging") })
		c.within(atOnce, func() { c.touch("x", n[1]) })
	})
}

func TestNoVoteIsSentBeforeItIsStored(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		held := n[0].hold(write, "x")
		c.pass(ttl)
		for _, member := range n[1:] {
			member.disk.delay.Store(int64(3 * ttl))
		}
		w := n[0].queue(write, "y")
		c.pass(2 * ttl)
		w.stillWaits()
		w.get()
		c.ok(held.Err()) // leases don't wait for disks
	})
}
