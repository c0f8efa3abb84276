package contract

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func sortedNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("name-%05d", i))
	}
	return names
}

func TestLockAllTakesFreeNamesAtOnce(t *testing.T) {
	const roundTrip = time.Millisecond
	for count, limit := range map[int]time.Duration{100: 3 * roundTrip, 10_000: 20 * roundTrip} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			client := c.Client("client", c.Found(3)[0])
			c.Net.Latency.Store(int64(roundTrip / 2))
			c.Pass(TTL)
			c.Within(limit, func() { must(c)(client.LockAll(c.Ctx, sortedNames(count)...)) })
		})
	}
}

func TestLockAllWaitsWithOnlyTheNamesThatSortFirst(t *testing.T) {
	const roundTrip = time.Millisecond
	names := sortedNames(100)
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		c.Net.Latency.Store(int64(roundTrip / 2))
		held := n[0].Hold(Write, names[10])
		all := waiting(c, func() (*peerlock.Lock, error) { return n[1].LockAll(c.Ctx, names...) })
		c.Pass(10 * roundTrip)
		n[2].Refused(names[9])
		later := n[2].Hold(Try, names[11])
		c.OK(later.Unlock())
		c.OK(held.Unlock())
		c.Within(30*roundTrip, func() { Equal(c, "the token rises", all.Get().Token() > later.Token(), true) })
	})
}

func TestLockAllBehindASilentHolderLetsGoOfTheLaterNames(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		silent := c.Client("silent", n[0])
		silent.Hold(Write, "x")
		silent.Isolate()
		all := waiting(c, func() (*peerlock.Lock, error) { return n[1].LockAll(c.Ctx, "x", "y") })
		c.Within(TTL/8, func() { c.Touch("y", n[2]) })
		all.Get()
	})
}

func TestLockAllTakesAllOrNoneUnderOneToken(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		b := n[1].Hold(Write, "b")
		err := ErrOf(n[0].LockAll(c.After(time.Second), "c", "b", "a"))
		Is(c, err, context.DeadlineExceeded)
		Says(c, err, `"b"`, fmt.Sprintf("held by %q", n[1].ID))
		c.OK(n[2].Hold(Try, "a").Unlock())

		call := waiting(c, func() (*peerlock.Lock, error) { return n[0].LockAll(c.Ctx, "c", "a", "b", "a") })
		Equal(c, "waiting calls", n[0].Status().Waiting, 1)
		c.OK(b.Unlock())
		all := call.Get()
		Equal(c, "held locks", n[0].Status().Held, 1)
		holders, err := n[2].Holders(c.Ctx, "")
		c.OK(err)
		Equal(c, "names held", len(holders), 3)
		for _, h := range holders {
			Equal(c, "the token of "+h.Name, h.Token, all.Token())
			n[1].Refused(h.Name)
		}
		c.OK(all.Unlock())
		Is(c, all.Unlock(), peerlock.ErrNotHeld)
		for _, h := range holders {
			Equal(c, "tokens rise", b.Token() < all.Token() && all.Token() < n[2].Hold(Try, h.Name).Token(), true)
		}
	})
}

func TestLockAllsNeverDeadlock(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		var calls []Future[int]
		for i, names := range [][]string{{"a", "b"}, {"b", "a"}, {"c", "b"}, {"c", "a"}, {"b", "c", "a"}, {"a", "c"}} {
			calls = append(calls, Spawn(c, func() (int, error) {
				for range 20 {
					l, err := n[i%3].LockAll(c.Ctx, names...)
					if err != nil {
						return 0, err
					}
					time.Sleep(time.Millisecond)
					if err := l.Unlock(); err != nil {
						return 0, err
					}
				}
				return 0, nil
			}))
		}
		for _, call := range calls {
			call.Get()
		}
	})
}

func TestLockAllEndsWithTheLeaseAndAWaitStartsAgain(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held, last := must(c)(n[0].LockAll(c.Ctx, "a", "b")), n[1].Hold(Write, "z")
		call := waiting(c, func() (*peerlock.Lock, error) { return n[0].LockAll(c.Ctx, "y", "z") })
		n[0].Isolate()
		y := n[2].Hold(Write, "y")
		Is(c, context.Cause(held.Context()), peerlock.ErrLost)
		c.Net.Heal()
		c.OK(last.Unlock())
		c.Pass(2 * TTL)
		call.StillWaits()
		c.OK(y.Unlock())
		Equal(c, "the token rose", call.Get().Token() > y.Token(), true)
		Equal(c, "held locks", n[0].Status().Held, 1)
	})
}
