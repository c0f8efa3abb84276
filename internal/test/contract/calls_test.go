package contract

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func must(c *Cluster) func(*peerlock.Lock, error) *peerlock.Lock {
	return func(l *peerlock.Lock, err error) *peerlock.Lock {
		c.Helper()
		c.OK(err)
		return l
	}
}

// waiting starts a call that has to wait.
func waiting(c *Cluster, call func() (*peerlock.Lock, error)) Waiter {
	c.Helper()
	w := Spawn(c, call)
	c.Pass(AtOnce)
	w.StillWaits()
	return w
}

func TestASemaphoreServesWeightsInTurnAndLeavesNoPermitIdle(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		acquire := func(i, weight int) func() (*peerlock.Lock, error) {
			return func() (*peerlock.Lock, error) { return n[i].Semaphore("s", 10).Acquire(c.Ctx, weight) }
		}
		try := func(i, weight int) (*peerlock.Lock, error) { return n[i].Semaphore("s", 10).TryAcquire(c.Ctx, weight) }
		n[0].Hold(Write, "s") // another name space
		four, five := must(c)(acquire(0, 4)()), must(c)(try(1, 5))
		Is(c, ErrOf(try(2, 2)), peerlock.ErrLocked)
		c.OK(must(c)(try(2, 1)).Unlock())

		heavy := waiting(c, acquire(2, 6))
		light := waiting(c, acquire(0, 1)) // it would fit, but must not starve the other
		Is(c, ErrOf(try(1, 1)), peerlock.ErrLocked)
		waiters, err := n[1].Waiters(c.Ctx, "s")
		c.OK(err)
		Equal(c, "waiters", len(waiters), 2)
		c.OK(five.Unlock())
		c.Within(AtOnce, func() { heavy.Get() })
		c.Pass(TTL)
		light.StillWaits()
		c.OK(four.Unlock())
		c.Within(AtOnce, func() { light.Get() })
		tokens := []int64{four.Token(), five.Token(), heavy.Get().Token(), light.Get().Token()}
		Equal(c, "tokens rise", slices.IsSorted(tokens), true)

		holders, err := n[1].Holders(c.Ctx, "s")
		c.OK(err)
		var got []string
		for _, h := range holders {
			got = append(got, fmt.Sprint(h.Kind, h.Weight))
		}
		slices.Sort(got)
		Equal(c, "holders", strings.Join(got, " "), "0 semaphore1 semaphore6")
	})
}

func TestASemaphoreNeverExceedsTheLargestSize(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		var inUse, peak atomic.Int64
		var calls []Future[int]
		for i := range 12 {
			s, weight := n[i%3].Semaphore("s", 4+i%2*2), 1+i%4
			calls = append(calls, Spawn(c, func() (int, error) {
				for range 10 {
					l, err := s.Acquire(c.Ctx, weight)
					if err != nil {
						return 0, err
					}
					if now := inUse.Add(int64(weight)); now > 6 {
						return 0, fmt.Errorf("%d permits are in use", now)
					} else if now > 4 {
						peak.Store(now)
					}
					time.Sleep(5 * time.Millisecond)
					inUse.Add(-int64(weight))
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
		Equal(c, "the larger size was used", peak.Load() > 4, true)
		c.FallsSilent(n)
	})
}

func TestNobodyEntersASemaphoreOverTheSizeThatItNames(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		var held []*peerlock.Lock
		for i := range 5 {
			held = append(held, must(c)(n[i%3].Semaphore("s", 10).Acquire(c.Ctx, 1)))
		}
		for i := range 20 {
			Is(c, ErrOf(n[i%3].Semaphore("s", 2).TryAcquire(c.Ctx, 1)), peerlock.ErrLocked)
		}
		small := waiting(c, func() (*peerlock.Lock, error) { return n[0].Semaphore("s", 2).Acquire(c.Ctx, 1) })
		for _, l := range held[1:] {
			small.StillWaits()
			c.OK(l.Unlock())
			c.Pass(AtOnce)
		}
		c.Within(0, func() { small.Get() })
	})
}

func TestTheLastFreePermitCostsTheSameAtAnySize(t *testing.T) {
	const roundTrip = time.Millisecond
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		caller := c.ClientOr(n[2])
		for _, size := range []int{10, 1000, 10_000} {
			name := fmt.Sprint(size)
			must(c)(n[0].Semaphore(name, size).Acquire(c.Ctx, size/2))
			must(c)(n[1].Semaphore(name, size).Acquire(c.Ctx, size/2-1))
			c.FallsSilent(n)
			c.Net.Latency.Store(int64(roundTrip / 2))
			all, limit := append(slices.Clone(n), caller), 2*roundTrip
			if !c.ClientsLock() {
				limit = 5 * roundTrip // the token ring needs laps
			}
			before := Messages(all)
			c.Within(limit+roundTrip/4, func() { must(c)(caller.Semaphore(name, size).Acquire(c.Ctx, 1)) })
			c.Pass(AtOnce)
			if sent := Messages(all) - before; sent > 40 {
				c.Errorf("the last of %d permits took %d messages", size, sent)
			}
		}
	})
}

func TestOneTurnAtASemaphoreServesAllOfANodesCallers(t *testing.T) {
	const roundTrip, callers, each = time.Millisecond, 64, 10
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		s := c.ClientOr(n[2]).Semaphore("s", 100)
		c.Net.Latency.Store(int64(roundTrip / 2))
		var calls []Future[int]
		c.Within(callers*each*time.Second/10_000, func() {
			for range callers {
				calls = append(calls, Spawn(c, func() (_ int, err error) {
					for i := 0; i < each && err == nil; i++ {
						err = must(c)(s.Acquire(c.Ctx, 1)).Unlock()
					}
					return 0, err
				}))
			}
			for _, call := range calls {
				call.Get()
			}
		})
	})
}

func TestAskingAboutOneNameWaitsForNoUnrelatedNode(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		unrelated := c.NewNode("unrelated").List(n...).With(peerlock.WithTTL(time.Minute))
		unrelated.Client = true
		holder, asker := c.ClientOr(n[1]), c.Client("asker", n[0])
		unrelated.Start().AwaitReady()
		if c.ClientsLock() {
			unrelated.Hold(Write, "other")
		}
		readers := []*peerlock.Lock{holder.Hold(Read, "x"), n[2].Hold(Read, "x")}
		writer := n[0].Queue(Write, "x")
		unrelated.Isolate()
		c.Within(AtOnce, func() {
			holders, err := asker.Holders(c.Ctx, "x")
			c.OK(err)
			Equal(c, "holders", len(holders), 2)
			waiters, err := n[1].Waiters(c.Ctx, "x")
			c.OK(err)
			Equal(c, "waiters", len(waiters), 1)
			Is(c, asker.Revoke(c.Ctx, "x", 1), peerlock.ErrNotHeld)
		})
		for _, l := range readers {
			if l.Err() == nil { // or else it had the same token as the last
				c.Within(TTL/4, func() { c.OK(asker.Revoke(c.Ctx, "x", l.Token())) })
			}
		}
		writer.Get()
	})
}

func TestALargeSemaphoreCostsWhatIsAskedFor(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		c.FallsSilent(n)
		before := Messages(n)
		one := must(c)(n[0].Semaphore("s", 1000).Acquire(c.Ctx, 1))
		if sent := Messages(n) - before; sent > 40 {
			c.Errorf("one permit of 1,000 took %d messages", sent)
		}
		must(c)(n[1].Semaphore("s", 1000).Acquire(c.Ctx, 999))
		last := waiting(c, func() (*peerlock.Lock, error) { return n[2].Semaphore("s", 1000).Acquire(c.Ctx, 1) })
		c.OK(one.Unlock())
		c.Within(AtOnce, func() { last.Get() })
	})
}

func TestADeadHoldersPermitsReturnAndTheOthersAreNotHeldUp(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		dead := c.ClientOr(n[2])
		lost := must(c)(dead.Semaphore("s", 8).Acquire(c.Ctx, 7))
		dead.Isolate()
		if c.ClientsLock() {
			c.Within(TTL/4, func() { c.OK(must(c)(n[0].Semaphore("s", 8).Acquire(c.Ctx, 1)).Unlock()) })
		}
		c.Within(TTL+Lapse, func() { must(c)(n[1].Semaphore("s", 8).Acquire(c.Ctx, 8)) })
		Is(c, lost.Err(), peerlock.ErrLost)
	})
}

func TestTryRLockFailsOnlyForAWriter(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		refusedEverywhere := func() {
			for _, node := range n {
				c.Within(AtOnce, func() { Is(c, ErrOf(node.Take(c.Ctx, TryRead, "x")), peerlock.ErrLocked) })
			}
		}
		var readers []*peerlock.Lock
		for i := range 6 {
			readers = append(readers, n[i%3].Hold(TryRead, "x"))
			n[(i+1)%3].Refused("x") // a writer that has given up is in nobody's way
			Is(c, ErrOf(n[(i+2)%3].Lock(c.After(AtOnce), "x")), context.DeadlineExceeded)
		}
		writer := n[1].Queue(Write, "x")
		c.Touch("y", n[1], n[0], n[2]) // under Lin, turns go by Lamport clocks
		refusedEverywhere()
		for _, l := range readers {
			c.OK(l.Unlock())
		}
		held := writer.Get()
		refusedEverywhere()
		c.OK(held.Unlock())
		n[2].Hold(TryRead, "x")
	})
}

func TestCallsPastTheirLimitsAreRefusedAtOnce(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		Is(c, ErrOf(n.LockAll(c.Ctx)), peerlock.ErrInvalidName)
		Is(c, ErrOf(n.LockAll(c.Ctx, "a", "")), peerlock.ErrInvalidName)
		Is(c, ErrOf(n.Semaphore("", 1).Acquire(c.Ctx, 1)), peerlock.ErrInvalidName)
		Says(c, ErrOf(n.LockAll(c.Ctx, slices.Repeat([]string{"a"}, 10_001)...)), "at most 10000")
		Says(c, ErrOf(n.Semaphore("s", 0).Acquire(c.Ctx, 1)), "size 0")
		Says(c, ErrOf(n.Semaphore("s", 10_001).Acquire(c.Ctx, 1)), "1 to 10000")
		Says(c, ErrOf(n.Semaphore("s", 2).Acquire(c.Ctx, 3)), "weight is 3")
		Says(c, ErrOf(n.Semaphore("s", 2).TryAcquire(c.Ctx, 0)), "weight is 0")
		Says(c, ErrOf(n.Lock(peerlock.Label(c.Ctx, strings.Repeat("l", 257)), "a")), "label", "256")

		longest := strings.Repeat("n", 1024)
		must(c)(n.Semaphore(longest, 10_000).Acquire(peerlock.Label(c.Ctx, strings.Repeat("l", 256)), 10_000))
		Equal(c, "held locks", n.Status().Held, 1)
	})
}

func TestATryAcquireFindsThePermitsThatWereJustReleased(t *testing.T) {
	EachKindOfNode(t, 2, func(c *Cluster, n []*Node) {
		for i, waiter := range n {
			name := fmt.Sprint("s", i)
			s := n[0].Semaphore(name, 10)
			all := must(c)(s.Acquire(c.Ctx, 10))
			next := waiting(c, func() (*peerlock.Lock, error) { return waiter.Semaphore(name, 10).Acquire(c.Ctx, 1) })
			c.Within(AtOnce, func() { Is(c, ErrOf(s.TryAcquire(c.Ctx, 1)), peerlock.ErrLocked) })
			c.OK(all.Unlock())
			must(c)(s.TryAcquire(c.Ctx, 1))
			next.Get()
		}
	})
}
