package peerlocktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/peerlocktest"
	"github.com/peerlock/peerlock/registry"
)

// moment is all the fake time that anything may take which must be quick in real time too.
const moment = 200 * time.Millisecond

var kinds = map[string]func(testing.TB, int, ...peerlock.Option) *peerlocktest.Cluster{
	"cluster": peerlocktest.NewCluster, "fleet": peerlocktest.NewFleet,
}

// eachKind runs a test in fake time on clusters and fleets of those sizes.
func eachKind(t *testing.T, sizes []int, test func(t *testing.T, c *peerlocktest.Cluster, size int)) {
	for kind, start := range kinds {
		for _, size := range sizes {
			t.Run(fmt.Sprint(kind, " of ", size), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, start(t, size), size) })
			})
		}
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func within(t *testing.T, limit time.Duration, what string, do func()) {
	t.Helper()
	start := time.Now()
	do()
	if took := time.Since(start); took > limit {
		t.Errorf("%s took %v", what, took)
	}
}

func TestAStartWaitsForNoLease(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5, 10} {
		synctest.Test(t, func(t *testing.T) {
			for kind, start := range kinds {
				within(t, time.Second, fmt.Sprint("a ", kind, " of ", size), func() { start(t, size) })
			}
		})
	}
}

func TestCleanupWaitsForNoHolder(t *testing.T) {
	for kind, start := range kinds {
		for _, size := range []int{1, 2, 5} {
			synctest.Test(t, func(t *testing.T) {
				var end time.Time
				t.Cleanup(func() {
					if took := time.Since(end); took != 0 {
						t.Errorf("the cleanup of a %s of %d took %v", kind, size, took)
					}
				})
				lock(t, start(t, size).Node(size-1))
				end = time.Now()
			})
		}
	}
}

func TestLoseEndsEveryHoldOfOneNameAtOnce(t *testing.T) {
	eachKind(t, []int{1, 3}, func(t *testing.T, c *peerlocktest.Cluster, size int) {
		var holds []*peerlock.Lock
		keep := func(l *peerlock.Lock, err error) {
			wantError(t, err, nil)
			holds = append(holds, l)
		}
		for _, n := range []*peerlock.Node{c.Node(0), c.Node(0), c.Node(size - 1), c.Client()} {
			keep(n.RLock(t.Context(), "doc"))
			keep(n.Semaphore("doc", 10).Acquire(t.Context(), 2))
		}
		other := lock(t, c.Node(0))
		c.Isolate(size) // the client
		within(t, 0, "Lose", func() { c.Lose("doc") })
		for _, l := range holds {
			wantError(t, l.Unlock(), peerlock.ErrLost)
		}
		c.Lose("not held")
		wantError(t, other.Unlock(), nil)
	})
}

func TestLoseFromInsideTheWork(t *testing.T) {
	eachKind(t, []int{3}, func(t *testing.T, c *peerlocktest.Cluster, _ int) {
		work := func(ctx context.Context, _ int64) error {
			c.Lose("x")
			return ctx.Err()
		}
		within(t, moment, "a lost lock and the next", func() {
			wantError(t, c.Node(0).Do(t.Context(), "x", work), peerlock.ErrLost)
			wantError(t, lock(t, c.Node(1)).Unlock(), nil)
		})
		_, err := c.Node(0).Once(t.Context(), "x", 1, work)
		wantError(t, err, peerlock.ErrLost)

		terms := 0
		wantError(t, c.Node(0).Role("x").Lead(t.Context(), func(ctx context.Context, term int64) error {
			if terms++; terms == 1 {
				return work(ctx, term)
			}
			return nil
		}), nil)
		if terms != 2 {
			t.Errorf("the role had %d terms", terms)
		}
	})
}

func TestLoseEndsOneShard(t *testing.T) {
	eachKind(t, []int{1}, func(t *testing.T, c *peerlocktest.Cluster, _ int) {
		outbox, ended := c.Node(0).Shards("outbox", 4), make(chan error, 8)
		go func() {
			_ = outbox.Run(t.Context(), func(ctx context.Context, _ int, _ int64) error {
				<-ctx.Done()
				ended <- context.Cause(ctx)
				return nil
			})
		}()
		time.Sleep(moment)
		c.Lose("outbox/2")
		if synctest.Wait(); len(ended) != 1 {
			t.Fatalf("%d shards have ended", len(ended))
		}
		wantError(t, <-ended, peerlock.ErrLost)
	})
}

func TestIsolateEndsTheLocksOfAClusterOfAnySize(t *testing.T) {
	eachKind(t, []int{1, 2, 3}, func(t *testing.T, c *peerlocktest.Cluster, _ int) {
		old := lock(t, c.Node(0))
		c.Isolate(0)
		time.Sleep(ttl)
		wantError(t, old.Unlock(), peerlock.ErrLost)
		for range 2 {
			_, err := c.Node(0).TryLock(t.Context(), "x")
			wantError(t, err, peerlock.ErrNoQuorum)
			c.Restart(0) // on the same machine, which is still cut off
		}
		c.Heal()
		if next := lock(t, c.Node(0)); next.Token() <= old.Token() {
			t.Errorf("token %d followed %d", next.Token(), old.Token())
		}
	})
}

func TestALostRegistryNeedsNoWait(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		synctest.Test(t, func(t *testing.T) {
			c := peerlocktest.NewFleet(t, size)
			n := c.Node(size - 1)
			for _, outage := range []time.Duration{0, ttl} {
				old := lock(t, n)
				within(t, 0, "LoseRegistry", c.LoseRegistry)
				wantError(t, old.Unlock(), peerlock.ErrLost)
				time.Sleep(outage)
				brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				_, err := n.Lock(brief, "y")
				cancel()
				wantError(t, err, peerlock.ErrNoQuorum)
				c.Heal()
				within(t, moment, "the return", func() { wantError(t, n.Ready(t.Context()), nil) })
			}
		})
	}
}

func TestAFleetRidesOutAShortOutageAndNotALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewFleet(t, 3)
		old := lock(t, c.Node(0))
		c.IsolateRegistry()
		time.Sleep(ttl)
		wantError(t, old.Err(), nil)
		time.Sleep(2 * time.Minute)
		wantError(t, old.Unlock(), peerlock.ErrLost)
		_, err := c.Node(1).TryLock(t.Context(), "x")
		wantError(t, err, peerlock.ErrNoQuorum)
		c.Heal()
		if next := lock(t, c.Node(1)); next.Token() <= old.Token() {
			t.Errorf("token %d followed %d", next.Token(), old.Token())
		}
	})
}

func TestAReplicaCrashesAndAnotherTakesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewFleet(t, 3)
		old, start := lock(t, c.Node(0)), time.Now()
		c.Restart(0)
		wantError(t, old.Unlock(), peerlock.ErrClosed)
		lock(t, c.Node(0))
		if took, id := time.Since(start), c.Node(0).Status().ID; took < ttl/2 || id != "node-0.2" {
			t.Errorf("%s had the lock after %v", id, took)
		}
	})
}

// counted is a test's own registry.
type counted struct {
	registry.Registry
	swaps chan struct{}
}

func (c counted) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	select {
	case c.swaps <- struct{}{}:
	default:
	}
	return c.Registry.Swap(ctx, key, version, value)
}

func TestAFleetInRealTimeOnATestsOwnRegistry(t *testing.T) {
	own := counted{registry.Memory(), make(chan struct{}, 1)}
	c := peerlocktest.NewFleet(t, 2, peerlock.WithRegistry(own))
	l := lock(t, c.Node(1))
	c.Lose("x")
	wantError(t, l.Unlock(), peerlock.ErrLost)
	l = lock(t, c.Node(0))
	c.LoseRegistry()
	wantError(t, l.Unlock(), peerlock.ErrLost)
	c.Heal()
	wantError(t, c.Node(0).Ready(t.Context()), nil)
	if len(own.swaps) == 0 {
		t.Error("the fleet has not used the registry")
	}
}
