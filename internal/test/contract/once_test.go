package contract

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/view"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

var errJob = errors.New("the job failed")

func succeed(context.Context, int64) error { return nil }

// runs checks whether Once runs a job that succeeds.
func runs(c *Cluster, n *Node, name string, seq int64, want bool) {
	c.Helper()
	called := false
	ran, err := n.Once(c.Ctx, name, seq, func(context.Context, int64) error {
		called = true
		return nil
	})
	if err != nil || ran != want || called != want {
		c.Errorf("Once(%.20q, %d) on %s: ran %v, called %v, %v; want %v", name, seq, n.ID, ran, called, err, want)
	}
}

func TestOnceRunsEachNumberOnce(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		for i, seq := range []int64{math.MinInt64, -1, 0, 7, math.MaxInt64} {
			runs(c, n[i%3], "job", seq, true)
			runs(c, n[(i+1)%3], "job", seq, false)
			runs(c, n[(i+2)%3], "job", math.MinInt64, false)
		}
		c.OK(n[0].Forget(c.Ctx, "job"))
		c.OK(n[0].Forget(c.Ctx, "never run"))
		runs(c, n[1], "job", 0, true)

		var count atomic.Int32
		var calls []Future[bool]
		for i := range 9 {
			calls = append(calls, Spawn(c, func() (bool, error) {
				return n[i%3].Once(c.Ctx, "job", 1, func(context.Context, int64) error {
					n[(i+1)%3].Refused("job")
					count.Add(1)
					return nil
				})
			}))
		}
		for _, call := range calls {
			call.Get()
			Equal(c, "runs", count.Load(), 1)
		}
		Is(c, ErrOf(n[0].Once(c.Ctx, "", 1, succeed)), peerlock.ErrInvalidName)
		Is(c, n[0].Forget(c.Ctx, ""), peerlock.ErrInvalidName)
	})
}

func TestOnceRunsAgainUnlessItSucceeded(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		ran, err := n[0].Once(c.Ctx, "job", 1, func(context.Context, int64) error { return errJob })
		Is(c, err, errJob)
		Equal(c, "ran", ran, true)
		runs(c, n[1], "job", 1, true)

		func() {
			defer func() { Equal(c, "the panic", recover(), any(errJob)) }()
			_, _ = n[0].Once(c.Ctx, "job", 2, func(context.Context, int64) error { panic(errJob) })
		}()
		runs(c, n[1], "job", 1, false)
		runs(c, n[1], "job", 2, true)

		_, err = n[0].Once(c.Ctx, "job", 3, func(ctx context.Context, token int64) error {
			c.Tasks.Go(func() { _ = n[2].Revoke(c.Ctx, "job", token) })
			<-ctx.Done()
			return nil
		})
		Is(c, err, peerlock.ErrLost)

		ran, err = n[0].Once(c.Ctx, "job", 3, func(ctx context.Context, _ int64) error {
			n[0].Isolate()
			<-ctx.Done()
			return nil
		})
		Is(c, err, peerlock.ErrLost)
		Equal(c, "ran", ran, true)
		runs(c, n[1], "job", 3, true)
	})
}

func TestOnceRecordsASuccessThoughItsCallerIsStopping(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		ctx, cancel := context.WithCancel(c.Ctx)
		c.OK(ErrOf(n[0].Once(ctx, "job", 1, func(context.Context, int64) error {
			cancel()
			return nil
		})))
		runs(c, n[1], "job", 1, false)

		c.OK(ErrOf(n[0].Once(c.Ctx, "job", 2, func(ctx context.Context, _ int64) error {
			c.Tasks.Go(func() { _ = n[0].Close() })
			<-ctx.Done()
			return nil
		})))
		runs(c, n[1], "job", 2, false)
	})
}

func TestOnceSaysSoIfItCantRecord(t *testing.T) {
	t.Parallel()
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		c.Within(time.Second+TTL, func() {
			ran, err := n[0].Once(c.After(time.Second), "job", 1, func(context.Context, int64) error {
				n[1].Disk.Delay.Store(int64(2 * TTL))
				n[2].Disk.Delay.Store(int64(2 * TTL))
				return nil
			})
			Equal(c, "ran", ran, true)
			Is(c, err, context.DeadlineExceeded)
			Says(c, err, "may run again")
		})
		n[1].Disk.Delay.Store(0)
		n[2].Disk.Delay.Store(0)
		runs(c, n[1], "job", 2, true)
	})
}

func TestOnceRemembersThroughRestartsAndNewMembers(t *testing.T) {
	t.Parallel()
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		runs(c, n[0], "job", 5, true)
		for _, member := range n {
			member.Crash()
		}
		runs(c, c.StartAll(n)[1], "job", 5, false)

		n[0].Crash()
		n[1].Crash()
		c.StartAll([]*Node{n[0].Wipe(), n[1].Wipe()})
		runs(c, n[0], "job", 5, false)

		n = c.Grow(n, "n3")
		for _, old := range n[:3] {
			c.OK(n[3].RemoveMember(c.Ctx, old.ID))
		}
		runs(c, n[3], "job", 5, false)
		runs(c, n[3], "job", 6, true)
	})
}

// The longest names fill the view to both of its limits at once.
func TestOnceRefusesPastItsLimitAndFitsARegistry(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f := c.Fleet()
		old := f.Scale(1)[0]
		name := func(i int) string { return fmt.Sprintf("%0*d", view.MaxJobBytes/view.MaxJobs, i) }
		var calls []Future[bool]
		for i := range view.MaxJobs {
			calls = append(calls, Spawn(c, func() (bool, error) { return old.Once(c.Ctx, name(i), math.MaxInt64, succeed) }))
		}
		for _, call := range calls {
			Equal(c, "ran", call.Get(), true)
		}
		record, _, err := old.Access.Get(c.Ctx, "slot-0")
		if c.OK(err); len(record) > 1<<20/3 {
			c.Errorf("a slot's record has %d bytes", len(record))
		}

		n := f.Scale(1)[0].Node
		old.Stop() // so that every slot moves
		runs(c, n, name(7), 1, false)
		refused := func(name string) {
			c.Helper()
			ran, err := n.Once(c.Ctx, name, 1, succeed)
			Says(c, err, "limit of 1024 names", "64 KiB", "Forget")
			Equal(c, "ran", ran, false)
		}
		refused("x")
		Says(c, n.Every(c.Ctx, "x", time.Second, nil), "limit of 1024 names")
		c.OK(n.Forget(c.Ctx, name(7)))
		refused(strings.Repeat("x", len(name(7))+1))
		runs(c, n, "x", 1, true)
	})
}
