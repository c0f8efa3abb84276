package contract

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// A periodic is a job that notes its ticks, in seconds from the start of its first period.
type periodic struct {
	c      *Cluster
	origin time.Time
	work   func(ctx context.Context, n *Node, tick int) error

	alone sync.Mutex
	mu    sync.Mutex
	ticks []int
}

// newPeriodic waits until just after a whole number of seconds that is a multiple of four.
func newPeriodic(c *Cluster) *periodic {
	p := &periodic{c: c, origin: time.Now().Truncate(4 * time.Second).Add(4 * time.Second)}
	p.until(0.1)
	return p
}

func (p *periodic) until(seconds float64) {
	p.c.Pass(time.Until(p.origin.Add(time.Duration(seconds * float64(time.Second)))))
}

func (p *periodic) start(period time.Duration, nodes ...*Node) (stop func()) {
	ctx, cancel := context.WithCancel(p.c.Ctx)
	for _, n := range nodes {
		p.c.Tasks.Go(func() {
			_ = n.Every(ctx, "job", period, func(ctx context.Context, at time.Time) error {
				if !p.alone.TryLock() {
					p.c.Error("two runs at once")
					return nil
				}
				defer p.alone.Unlock()
				tick := int(at.Sub(p.origin) / time.Second)
				p.mu.Lock()
				p.ticks = append(p.ticks, tick)
				p.mu.Unlock()
				if p.work == nil {
					return nil
				}
				return p.work(ctx, n, tick)
			})
		})
	}
	return cancel
}

func (p *periodic) ranBy(seconds float64, want ...int) {
	p.c.Helper()
	p.until(seconds)
	p.mu.Lock()
	defer p.mu.Unlock()
	Equal(p.c, "ticks", fmt.Sprint(p.ticks), fmt.Sprint(want))
}

func TestEveryRunsEachPeriodOnce(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		p := newPeriodic(c)
		p.work = func(_ context.Context, _ *Node, tick int) error {
			if tick == 3 {
				time.Sleep(2500 * time.Millisecond)
			}
			return nil
		}
		for i, node := range n {
			p.until(0.1 + 0.7*float64(i))
			p.start(time.Second, node)
		}
		p.ranBy(7.5, 0, 1, 2, 3, 5, 6, 7)
	})
}

func TestEveryTriesAFailedTickOnceOnEachNode(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		p := newPeriodic(c)
		p.work = func(_ context.Context, _ *Node, tick int) error {
			if tick == 1 {
				return errJob
			}
			return nil
		}
		p.start(time.Second, n...)
		p.ranBy(2.5, 0, 1, 1, 1, 2)
		c.AwaitLog(n[0], errJob.Error())
	})
}

func TestEveryPassesOnTheTickOfANodeThatIsCutOff(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		p := newPeriodic(c)
		p.origin = time.Now().Truncate(20 * time.Second).Add(20 * time.Second)
		p.until(0.1)
		var first sync.Once
		p.work = func(ctx context.Context, n *Node, _ int) error {
			first.Do(func() {
				n.Isolate()
				<-ctx.Done()
			})
			return nil
		}
		p.start(20*time.Second, n...)
		p.ranBy(21, 0, 0, 20)
	})
}

func TestEveryMayChangeItsPeriod(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, p := c.Found(3), newPeriodic(c)
		stop := p.start(time.Second, n...)
		p.until(1.5)
		stop()
		stop = p.start(4*time.Second, n...)
		p.until(4.5)
		stop()
		p.start(time.Second, n...)
		p.ranBy(6.5, 0, 1, 4, 5, 6)
	})
}

func TestEveryGoesOnAfterTheClocksWereAhead(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, p := c.Found(3), newPeriodic(c)
		runs(c, n[0], "job", p.origin.Add(1000*time.Second).UnixNano(), true)
		for i, node := range n {
			p.until(0.1 + 0.2*float64(i))
			p.start(time.Second, node)
		}
		p.ranBy(3.8, 1001, 1002, 1003)
		c.AwaitLog(n[0], "ahead of the members' clocks")
		c.OK(n[0].Forget(c.Ctx, "job"))
		p.ranBy(5.8, 1001, 1002, 1003, 4, 5)
	})
}

func TestOnceRefusesATickAfterTheClocksWereAhead(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		tick := func(n *Node, period time.Duration) int64 {
			at, err := n.Tick(c.Ctx, period)
			c.OK(err)
			return at.UnixNano()
		}
		runs(c, n[0], "job", time.Now().Add(1000*time.Second).UnixNano(), true)
		for _, node := range n {
			seq := tick(node, time.Second)
			tick(node, time.Hour) // for another job
			ran, err := node.Once(c.Ctx, "job", seq, succeed)
			Equal(c, "ran", ran, false)
			Says(c, err, "ahead of the members' clocks", "Forget")
			runs(c, node, "job", seq-1, false)
		}

		c.OK(n[0].Forget(c.Ctx, "job"))
		late := tick(n[0], time.Minute)
		runs(c, n[0], "job", late, true)
		c.Pass(time.Until(time.Unix(0, late).Add(31 * time.Second)))
		runs(c, n[1], "job", tick(n[1], time.Minute), true) // as early as a scheduler may be
		runs(c, n[0], "job", late, false)
	})
}

func TestEveryReturnsWhy(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		idle := func(context.Context, time.Time) error { return nil }
		for _, period := range []time.Duration{-time.Second, 0, 60} {
			Says(c, n.Every(c.Ctx, "job", period, idle), "too short", "50ms")
			Says(c, ErrOf(n.Tick(c.Ctx, period)), "too short")
		}
		Is(c, n.Every(c.Ctx, "", time.Hour, idle), peerlock.ErrInvalidName)
		c.Within(time.Second, func() {
			Is(c, n.Every(c.After(time.Second), "job", time.Hour, idle), context.DeadlineExceeded)
		})
		call := Spawn(c, func() (bool, error) { return false, n.Every(c.Ctx, "job", 365*24*time.Hour, idle) })
		c.Pass(time.Second)
		c.Within(time.Second, func() {
			n.Stop()
			Is(c, call.Wait(), peerlock.ErrClosed)
		})
	})
}

func TestTickAllowsForASchedulerThatIsEarlyOrLate(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		minute := time.Now().Truncate(time.Minute).Add(time.Minute)
		for _, off := range []time.Duration{-29 * time.Second, 0, 29 * time.Second} {
			c.Pass(time.Until(minute.Add(off)))
			for _, period := range []time.Duration{time.Minute, 7 * 24 * time.Hour} {
				if tick, err := n.Tick(c.Ctx, period); err != nil || !tick.Equal(minute.Truncate(period)) {
					c.Errorf("%v off, every %v: %v, %v", off, period, tick, err)
				}
			}
		}
	})
}
