package peerlockcron_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock"
	peerlockcron "github.com/peerlock/peerlock/contrib/gocron"
	"github.com/peerlock/peerlock/peerlocktest"
)

const (
	ttl     = 5 * time.Second // the default
	skew    = 200 * time.Millisecond
	jobTime = 50 * time.Millisecond
	ticks   = 20
)

type adapter func(*peerlock.Node) gocron.SchedulerOption

// eachAdapter runs test in fake time, with the Locker and with the Elector.
func eachAdapter(t *testing.T, test func(*testing.T, adapter)) {
	for name, adapt := range map[string]adapter{
		"locker": lockerOf,
		"elector": func(n *peerlock.Node) gocron.SchedulerOption {
			return gocron.WithDistributedElector(peerlockcron.NewElector(n, "app"))
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, adapt) }) })
	}
}

// A fleet is real schedulers on the first nodes of a cluster of three. The ticks
// of each come later than those of the one before.
type fleet struct {
	*peerlocktest.Cluster
	schedulers []gocron.Scheduler
	first      time.Time
	period     time.Duration

	mu   sync.Mutex
	runs map[string]*[ticks]int // by job
}

func newFleet(t *testing.T, adapt adapter, schedulers int, period, skew time.Duration, jobs ...string) *fleet {
	f := &fleet{Cluster: peerlocktest.NewCluster(t, 3), period: period, runs: make(map[string]*[ticks]int)}
	f.first = time.Now().Add(time.Second)
	for _, job := range jobs {
		f.runs[job] = new([ticks]int)
	}
	for i := range schedulers {
		s, err := gocron.NewScheduler(adapt(f.Node(i)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Shutdown() })
		first := f.first.Add(time.Duration(i) * skew)
		for _, job := range jobs {
			task := gocron.NewTask(f.work, job, first)
			start := gocron.WithStartAt(gocron.WithStartDateTime(first))
			if _, err := s.NewJob(gocron.DurationJob(period), task, gocron.WithName(job), start); err != nil {
				t.Fatal(err)
			}
		}
		s.Start()
		f.schedulers = append(f.schedulers, s)
	}
	return f
}

func (f *fleet) work(job string, first time.Time) {
	f.mu.Lock()
	if tick := time.Since(first) / f.period; tick < ticks {
		f.runs[job][tick]++
	}
	f.mu.Unlock()
	time.Sleep(jobTime)
}

// until sleeps until the first scheduler's run of a tick has just finished.
func (f *fleet) until(tick int) {
	time.Sleep(time.Until(f.first.Add(time.Duration(tick)*f.period + jobTime + time.Millisecond)))
}

// check waits out the ticks. None may have run twice, nor too many not at all.
func (f *fleet) check(t *testing.T, maySkip int) {
	t.Helper()
	f.until(ticks)
	time.Sleep(ttl)
	f.mu.Lock()
	defer f.mu.Unlock()
	for job, runs := range f.runs {
		total := 0
		for _, n := range runs {
			total += n
		}
		if slices.Max(runs[:]) > 1 || total < ticks-maySkip {
			t.Errorf("runs of %s at each tick: %v", job, *runs)
		}
	}
}

func TestOncePerTick(t *testing.T) {
	// Around the TTL, a tick meets the release of the last one's lock.
	for _, period := range []time.Duration{skew / 2, time.Second, ttl - skew, ttl, ttl + jobTime, ttl + skew, 4 * ttl} {
		t.Run(period.String(), func(t *testing.T) {
			eachAdapter(t, func(t *testing.T, adapt adapter) {
				newFleet(t, adapt, 3, period, skew, "report", "sweep").check(t, 0)
			})
		})
	}
}

func TestTheClusterLeaderRunsNoScheduler(t *testing.T) {
	eachAdapter(t, func(t *testing.T, adapt adapter) {
		newFleet(t, adapt, 2, time.Second, skew, "report").check(t, 0)
	})
}

func TestTheRunnerStopsJustAfterARun(t *testing.T) {
	shutDown := func(t *testing.T, f *fleet) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*ttl)
		defer cancel()
		must(t, f.Node(0).Shutdown(ctx))
	}
	for name, stop := range map[string]func(*testing.T, *fleet){
		"crash":     func(_ *testing.T, f *fleet) { f.Crash(0) },
		"close":     func(_ *testing.T, f *fleet) { f.Node(0).Close() },
		"shut down": shutDown,
		"shut down after its scheduler": func(t *testing.T, f *fleet) {
			must(t, f.schedulers[0].StopJobs())
			shutDown(t, f)
		},
	} {
		for _, c := range []struct {
			name         string
			period, skew time.Duration
			maySkip      int
		}{{"often", time.Second, skew, 6}, {"seldom", 2 * ttl, skew, 0}, {"most skew", 2 * ttl, ttl / 4, 0}} {
			t.Run(name+"/"+c.name, func(t *testing.T) {
				eachAdapter(t, func(t *testing.T, adapt adapter) {
					f := newFleet(t, adapt, 3, c.period, c.skew, "report")
					f.until(3)
					stop(t, f)
					f.check(t, c.maySkip)
				})
			})
		}
	}
}

func TestALongRunKeepsItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		mine, other := peerlockcron.NewLocker(cluster.Node(0)), peerlockcron.NewLocker(cluster.Node(1))
		short, err := mine.Lock(t.Context(), "report")
		if err != nil {
			t.Fatal(err)
		}
		_ = short.Unlock(t.Context())
		long, err := mine.Lock(t.Context(), "report")
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(3 * ttl)
		for _, l := range []*peerlockcron.Locker{mine, other} {
			if _, err := l.Lock(t.Context(), "report"); !errors.Is(err, peerlock.ErrLocked) {
				t.Errorf("a tick during a run: %v", err)
			}
		}

		cluster.Isolate(0)
		time.Sleep(ttl)
		if err := long.Unlock(t.Context()); !errors.Is(err, peerlock.ErrLost) {
			t.Errorf("a run that was cut off: %v", err)
		}
		if _, err := mine.Lock(t.Context(), "report"); !errors.Is(err, peerlock.ErrNoQuorum) {
			t.Errorf("a tick while cut off: %v", err)
		}
	})
}

func TestElectorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		old, next := peerlockcron.NewElector(cluster.Node(0), "app"), peerlockcron.NewElector(cluster.Node(1), "app")
		ask := func(e *peerlockcron.Elector, want error) {
			t.Helper()
			if err := e.IsLeader(t.Context()); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		ask(old, nil)
		ask(peerlockcron.NewElector(cluster.Node(1), "another app"), nil)
		old.Close()
		ask(old, peerlock.ErrClosed)
		ask(next, peerlock.ErrLocked)
		time.Sleep(ttl + time.Millisecond)
		ask(next, nil)

		time.Sleep(ttl)
		start := time.Now()
		if cluster.Node(1).Close(); time.Since(start) > ttl/2 {
			t.Errorf("an idle leader held up Close for %v of fake time", time.Since(start))
		}
	})
}

func TestTheLeadMovesToASchedulerThatIsFarBehind(t *testing.T) {
	const lag = 5 * ttl
	for name, first := range map[string]time.Duration{"the old leader is ahead": -lag, "the new leader is behind": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				next := first
				f := newFleet(t, func(n *peerlock.Node) gocron.SchedulerOption {
					e := peerlockcron.NewElector(n, "app").Behind(next)
					next += lag
					return gocron.WithDistributedElector(e)
				}, 2, 2*ttl, lag, "report", "sweep")
				f.until(3)
				f.Crash(0)
				f.until(ticks + 3) // for the lag
				f.check(t, 0)
			})
		})
	}
}

func TestALeaderWithAWrongYearDoesNotStopTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		for i, lag := range []time.Duration{-365 * 24 * time.Hour, 0} {
			e := peerlockcron.NewElector(cluster.Node(i), "app").Behind(lag)
			must(t, e.IsLeader(t.Context()))
			e.Close()
			time.Sleep(2 * ttl)
		}
		late := peerlockcron.NewElector(cluster.Node(2), "app").Behind(time.Minute)
		if err := late.IsLeader(t.Context()); !errors.Is(err, peerlock.ErrLocked) {
			t.Errorf("behind the second leader: got %v, want ErrLocked", err)
		}
	})
}
