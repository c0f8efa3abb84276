package contract

import (
	"context"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// expectWanted checks what the locks say once all that is under way has arrived.
func expectWanted(c *Cluster, want bool, locks ...*peerlock.Lock) {
	c.Helper()
	for _, l := range locks {
		l.Wanted()
	}
	c.Pass(AtOnce)
	for _, l := range locks {
		Equal(c, "wanted", IsClosed(l.Wanted()), want)
		c.OK(l.Err())
	}
}

func TestAHolderHearsOfAWaiterWithinTwoRoundTrips(t *testing.T) {
	const roundTrip = 10 * time.Millisecond
	EachKindOfNode(t, 2, func(c *Cluster, n []*Node) {
		c.Net.Latency.Store(int64(roundTrip / 2))
		held := n[0].Hold(Write, "x")
		for _, next := range []*Node{n[1], n[0], n[0], n[1]} {
			expectWanted(c, false, held)
			waiter := Spawn(c, func() (*peerlock.Lock, error) { return next.Take(c.Ctx, Write, "x") })
			c.Pass(2 * roundTrip)
			Equal(c, "wanted", IsClosed(held.Wanted()), true)
			c.OK(held.Unlock())
			held = waiter.Get()
		}
		expectWanted(c, false, held)
	})
}

func TestWantedCostsNothingWhileNobodyWaits(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		c.FallsSilent(n)
		before, allowed := Messages(n), uint64(0)
		if c.Algorithm == peerlock.TokenRing {
			allowed = 2 // it tells the other members, once
		}
		expectWanted(c, false, held)
		c.Pass(2 * TTL)
		Equal(c, "messages", Messages(n)-before, allowed)
	})
}

func TestOnlyACallThatWaitsMakesALockWanted(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		readers := []*peerlock.Lock{n[0].Hold(Read, "x"), n[0].Hold(TryRead, "x"), n[1].Hold(TryRead, "x")}
		expectWanted(c, false, readers...)
		for _, node := range n {
			node.Refused("x")
		}
		expectWanted(c, false, readers...)

		ctx, giveUp := context.WithCancel(c.Ctx)
		writer := n[2].QueueUntil(ctx, Write, "x")
		expectWanted(c, true, readers...)
		giveUp()
		Is(c, writer.Wait(), context.Canceled)
		c.Pass(AtOnce)

		later := n[0].Hold(Read, "x") // it joins readers that were wanted
		expectWanted(c, false, later)
		n[2].Queue(Write, "x")
		expectWanted(c, true, later)
	})
}

func TestALockIsWantedFromTheStartIfOthersStillWait(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		first := n[0].Hold(Write, "x")
		second, third := n[1].Queue(Write, "x"), n[2].Queue(Write, "x")
		expectWanted(c, true, first)
		c.OK(first.Unlock())
		c.Pass(AtOnce)
		if n[1].Status().Held == 0 {
			second, third = third, second
		}
		expectWanted(c, true, second.Get())
		c.OK(second.Get().Unlock())
		expectWanted(c, false, third.Get())
	})
}

func TestAHolderStillHearsOfWaitersAfterTheMembersRestart(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := c.ClientOr(n[0]).Hold(Write, OwnedBy(n[1], n))
		expectWanted(c, false, held)
		n[1].Roll()
		n[2].Roll()
		expectWanted(c, false, held)
		n[2].Queue(Write, OwnedBy(n[1], n))
		expectWanted(c, true, held)
	})
}

func TestSeveralNamesAreWantedIfAnyIs(t *testing.T) {
	EachKindOfNode(t, 2, func(c *Cluster, n []*Node) {
		held := must(c)(n[0].LockAll(c.Ctx, "x", "y", "z"))
		expectWanted(c, false, held)
		n[1].Queue(Read, "y")
		expectWanted(c, true, held)
	})
}

func TestPermitsAreWantedOnceThereIsNoRoom(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		var held []*peerlock.Lock
		for _, node := range n {
			held = append(held, must(c)(node.Semaphore("s", 3).Acquire(c.Ctx, 1)))
		}
		Is(c, ErrOf(n[0].Semaphore("s", 3).TryAcquire(c.Ctx, 1)), peerlock.ErrLocked)
		expectWanted(c, false, held...)
		next := waiting(c, func() (*peerlock.Lock, error) { return n[0].Semaphore("s", 3).Acquire(c.Ctx, 1) })
		expectWanted(c, true, held...)
		c.OK(held[1].Unlock())
		expectWanted(c, false, next.Get())
	})
}

func TestClosingTheNodeMakesItsLocksWanted(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		watched, other := n.Hold(Write, "x"), n.Hold(Write, "y")
		expectWanted(c, false, watched)
		n.Stop()
		Equal(c, "wanted", IsClosed(watched.Wanted()) && IsClosed(other.Wanted()), true)
	})
}
