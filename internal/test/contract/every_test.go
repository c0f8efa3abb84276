package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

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

func TestEveryTriesAFailedTickUntilTheNextIsDue(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		p := newPeriodic(c)
		p.work = func(_ context.Context, _ *Node, tick int) error {
			if tick == 4 {
				return errJob
			}
			return nil
		}
		p.start(4*time.Second, n...)
		p.until(9)
		p.mu.Lock()
		tries := len(p.ticks) - 2
		p.mu.Unlock()
		if tries < 5 || tries > 6 { // after pauses of 0.25, 0.5, 1, 1 and 1 s
			c.Errorf("%d tries", tries)
		}
		p.ranBy(9, slices.Concat([]int{0}, slices.Repeat([]int{4}, tries), []int{8})...)
		c.AwaitLog(n[0], errJob.Error())
	})
}

func TestEverySpacesItsTriesAcrossTheFleet(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 3, 20} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			eachHome(t, count, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
				p := newPeriodic(c)
				var tries []time.Duration
				done := make(chan struct{})
				p.work = func(context.Context, *Node, int) error {
					tries = append(tries, time.Since(p.origin).Round(time.Second))
					if time.Since(p.origin) < 5*time.Second {
						return errJob
					}
					close(done)
					return nil
				}
				p.start(24*time.Hour, n...)
				<-done
				Equal(c, "tries", len(tries), 4)
				for i := 1; i < len(tries); i++ {
					pause, want := tries[i]-tries[i-1], time.Second<<(i-1)
					if pause < want || pause > want+time.Second {
						c.Errorf("the tries were at %v", tries)
					}
				}
			})
		})
	}
}

func (p *periodic) count(text string) (lines int) {
	for _, line := range p.c.Logs.Lines() {
		if strings.Contains(line, text) {
			lines++
		}
	}
	return lines
}

func TestEveryLeavesATickThatKeepsKillingItsProcess(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"panic: boom", "never ended"} {
		t.Run(how, func(t *testing.T) {
			eachHome(t, 3, func(c *Cluster, n []*Node, replace func(*Node) *Node) {
				dead, deaths := make(chan *Node, 100), 0
				start := func(n *Node) {
					process, crash := n.Node, n.Crash
					c.Tasks.Go(func() {
						defer func() {
							if cause := recover(); cause != nil {
								Equal(c, "the panic", cause, any("boom"))
								crash()
								dead <- n
							}
						}()
						_ = process.Every(c.Ctx, "job", 24*time.Hour, func(ctx context.Context, _ time.Time) error {
							if how == "panic: boom" {
								panic("boom")
							}
							c.Tasks.Go(func() {
								crash()
								dead <- n
							})
							<-ctx.Done()
							return ctx.Err()
						})
					})
				}
				for _, node := range n {
					start(node)
				}
				var latest *Node
				for quiet := false; !quiet && deaths < 10; {
					select {
					case node := <-dead:
						deaths++
						latest = replace(node)
						start(latest)
					case <-time.After(40 * time.Second):
						quiet = true
					}
				}
				Equal(c, "deaths", deaths, 3)
				job := jobOf(c, latest, "job")
				Equal(c, "failures", job.Failures, 3)
				Says(c, errors.New(job.Error), how)
				c.AwaitLog(latest, "is left")
			})
		})
	}
}

func TestASuccessDuringAnOutageOfTheRegistryCounts(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 3} {
		for _, outage := range []time.Duration{20 * time.Second, 2 * time.Minute} {
			t.Run(fmt.Sprint(count, " for ", outage), func(t *testing.T) {
				t.Parallel()
				Simulate(t, peerlock.Lin, func(c *Cluster) {
					f := c.Fleet()
					n, p := Nodes(f.Scale(count)...), newPeriodic(c)
					var runs atomic.Int32
					p.work = func(context.Context, *Node, int) error {
						f.Registry.Down.Store(runs.Add(1) == 1)
						return nil
					}
					p.start(24*time.Hour, n...)
					c.Pass(outage)
					f.Registry.Down.Store(false)
					c.Eventually("the success is on record", func() bool { return jobOf(c, n[0], "job").Seq != 0 })
					c.Pass(2 * TTL)
					Equal(c, "runs", runs.Load(), 1)
				})
			})
		}
	}
}

func TestAJobInTroubleIsLoggedOnceAMinute(t *testing.T) {
	t.Parallel()
	for trouble, text := range map[string]string{"fails": "has failed", "hangs": "overdue", "is locked": "overdue"} {
		t.Run(trouble, func(t *testing.T) {
			eachHome(t, 1, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
				p := newPeriodic(c)
				p.work = func(ctx context.Context, _ *Node, _ int) error {
					if trouble == "hangs" {
						<-ctx.Done()
					}
					return errJob
				}
				if trouble == "is locked" {
					defer n[0].Hold(Write, "job").Unlock() //nolint:errcheck // the test is over
				}
				p.start(20*time.Second, n...)
				p.until(100)
				Equal(c, "lines", p.count(text), 2)
				jobs := n[0].Status().Jobs
				if len(jobs) != 1 || jobs[0].Overdue.Round(10*time.Second) != 80*time.Second {
					c.Errorf("the status has the jobs %+v", jobs)
				}
			})
		})
	}
}

func TestManyJobsInTroubleGetFewLines(t *testing.T) {
	t.Parallel()
	eachHome(t, 1, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
		p, long := newPeriodic(c), errors.New(strings.Repeat("x", 1<<16))
		for i := range 50 {
			c.Tasks.Go(func() {
				_ = n[0].Every(c.Ctx, fmt.Sprint(i), time.Hour, func(context.Context, time.Time) error { return long })
			})
		}
		p.until(62)
		Equal(c, "lines", p.count("has failed"), 20)
		Equal(c, "lines for the rest", p.count("lines=30"), 1)
		Equal(c, "long lines", p.count(long.Error()[:3000]), 0)
	})
}

func TestARestartDoesNotHideThatAJobIsOverdue(t *testing.T) {
	t.Parallel()
	eachHome(t, 1, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
		p := newPeriodic(c)
		runs(c, n[0], "job", p.origin.Add(-72*time.Hour).UnixNano(), true)
		p.work = func(ctx context.Context, _ *Node, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		}
		p.start(24*time.Hour, n...)
		p.until(12)
		Equal(c, "lines", p.count(`"a job is overdue" peerlock=`+n[0].ID+` name=job reason="a try has begun`), 1)
	})
}

func TestNodesWithDifferentPeriodsShareThePauses(t *testing.T) {
	t.Parallel()
	eachHome(t, 2, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
		p := newPeriodic(c)
		p.origin = time.Now().Truncate(4 * time.Minute).Add(time.Minute)
		p.until(0.1)
		p.work = func(context.Context, *Node, int) error { return errJob }
		p.start(time.Minute, n[0])
		p.until(0.6)
		p.start(4*time.Minute, n[1])
		p.ranBy(10, 0, 0, 0, 0)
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

func TestOnceIsTheSameAfterTick(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		runs(c, n, "job", time.Now().Add(time.Hour).UnixNano(), true)
		tick, err := n.Tick(c.Ctx, time.Second)
		c.OK(err)
		runs(c, n, "job", tick.UnixNano(), false)
	})
}

func TestScheduleStartsWithTheNextTimeOrMakesUpTheLatest(t *testing.T) {
	t.Parallel()
	eachHome(t, 3, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
		p, zone := newPeriodic(c), time.FixedZone("east", 3600)
		last := p.origin.Add(20 * time.Second)
		next := func(after time.Time) time.Time {
			if !after.Before(last) {
				return time.Time{}
			}
			return after.Truncate(4 * time.Second).Add(4 * time.Second).In(zone)
		}
		schedule := func(ctx context.Context) (calls []Future[bool]) {
			for _, node := range n {
				calls = append(calls, Spawn(c, func() (bool, error) {
					return false, node.Schedule(ctx, "job", next, func(_ context.Context, tick time.Time) error {
						Equal(c, "the zone", tick.Location(), zone)
						p.mu.Lock()
						defer p.mu.Unlock()
						p.ticks = append(p.ticks, int(tick.Sub(p.origin)/time.Second))
						return nil
					})
				}))
			}
			return calls
		}
		schedule(c.After(5 * time.Second))
		p.ranBy(3.9)
		p.ranBy(17, 4)
		calls := schedule(c.Ctx)
		p.ranBy(18, 4, 16)
		p.ranBy(21, 4, 16, 20)
		for _, call := range calls {
			Says(c, call.Wait(), "no further time")
		}
	})
}

// The test moves the nights on which Berlin's clocks change to the present, and has an hour pass in a second.
func TestScheduleRunsOnceADayAsTheClocksChange(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	Must(t, err)
	daily := func(after time.Time) time.Time { // as in the example
		year, month, day := after.In(berlin).Date()
		if today := time.Date(year, month, day, 2, 30, 0, 0, berlin); today.After(after) {
			return today
		}
		return time.Date(year, month, day+1, 2, 30, 0, 0, berlin)
	}
	for from, want := range map[string]string{
		"2027-03-26": "[27 02:30 CET 28 03:30 CEST 29 02:30 CEST]",
		"2027-10-29": "[30 02:30 CEST 31 02:30 CET 01 02:30 CET]",
	} {
		t.Run(from, func(t *testing.T) {
			eachHome(t, 3, func(c *Cluster, n []*Node, _ func(*Node) *Node) {
				const speed = 3600
				noon, err := time.ParseInLocation(time.DateTime, from+" 12:00:00", berlin)
				c.OK(err)
				start, ran := time.Now(), make(chan string, 100)
				inBerlin := func(at time.Time) time.Time { return noon.Add(at.Sub(start) * speed) }
				next := func(after time.Time) time.Time { return start.Add(daily(inBerlin(after)).Sub(noon) / speed) }
				for _, node := range n {
					c.Tasks.Go(func() {
						_ = node.Schedule(c.Ctx, "job", next, func(_ context.Context, tick time.Time) error {
							Equal(c, "on time", time.Since(tick) >= 0 && time.Since(tick) < time.Second, true)
							ran <- inBerlin(tick).Format("02 15:04 MST")
							return nil
						})
					})
				}
				c.Pass(72 * time.Second)
				var got []string
				for range len(ran) {
					got = append(got, <-ran)
				}
				Equal(c, "runs", fmt.Sprint(got), want)
			})
		})
	}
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
