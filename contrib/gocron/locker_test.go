package peerlockcron_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock"
	peerlockcron "github.com/peerlock/peerlock/contrib/gocron"
	"github.com/peerlock/peerlock/peerlocktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lockerOf(n *peerlock.Node) gocron.SchedulerOption {
	return gocron.WithDistributedLocker(peerlockcron.NewLocker(n))
}

// A job of 20 s holds up the other on one scheduler, which then asks for all the ticks that it missed.
func TestTicksThatQueueBehindALongJob(t *testing.T) {
	for longOn := range 2 {
		synctest.Test(t, func(t *testing.T) {
			cluster, first := peerlocktest.NewCluster(t, 3), time.Now().Add(time.Second)
			var runs atomic.Int32
			for i := range 2 {
				s, err := gocron.NewScheduler(lockerOf(cluster.Node(i)),
					gocron.WithLimitConcurrentJobs(1, gocron.LimitModeWait))
				must(t, err)
				defer s.Shutdown() //nolint:errcheck // the test is over
				var ticks []time.Time
				for n := range 10 {
					ticks = append(ticks, first.Add(time.Duration(n)*time.Second+time.Duration(i)*skew))
				}
				_, err = s.NewJob(gocron.OneTimeJob(gocron.OneTimeJobStartDateTimes(ticks...)),
					gocron.NewTask(func() { runs.Add(1) }), gocron.WithName("short"))
				must(t, err)
				if i == longOn {
					at := gocron.OneTimeJobStartDateTime(first.Add(1500 * time.Millisecond))
					_, err = s.NewJob(gocron.OneTimeJob(at), gocron.NewTask(time.Sleep, 20*time.Second),
						gocron.WithName("long"))
					must(t, err)
				}
				s.Start()
			}
			time.Sleep(time.Minute)
			if runs.Load() != 10 {
				t.Errorf("with the long job on scheduler %d: %d runs in 10 ticks", longOn, runs.Load())
			}
		})
	}
}

// The schedulers start 7 s apart, so those that count from their start never tick together.
func TestEachKindOfJobRunsAsOnOneScheduler(t *testing.T) {
	const period = 20 * time.Second
	for name, c := range map[string]struct {
		job    gocron.JobDefinition
		option gocron.JobOption
	}{
		"cron":            {gocron.CronJob("*/20 * * * * *", true), gocron.WithTags()},
		"duration":        {gocron.DurationJob(period), gocron.WithTags()},
		"random":          {gocron.DurationRandomJob(period, period+jobTime), gocron.WithTags()},
		"singleton":       {gocron.DurationJob(period), gocron.WithSingletonMode(gocron.LimitModeWait)},
		"from completion": {gocron.DurationJob(period), gocron.WithIntervalFromCompletion()},
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := peerlocktest.NewCluster(t, 3)
			end := time.Now().Add(5*period + period/2)
			var runs atomic.Int32
			for i := range 3 {
				s, err := gocron.NewScheduler(lockerOf(cluster.Node(i)))
				must(t, err)
				defer s.Shutdown() //nolint:errcheck // the test is over
				_, err = s.NewJob(c.job, gocron.NewTask(func() { runs.Add(1) }), gocron.WithName("report"), c.option)
				must(t, err)
				s.Start()
				time.Sleep(7 * time.Second)
			}
			time.Sleep(time.Until(end))
			if runs.Load() != 5 {
				t.Errorf("%s: %d runs in 5 periods", name, runs.Load())
			}
		})
	}
}

// gocron names both jobs after their function. The first is removed halfway, which must not move the second.
func TestUnnamedJobsWithOneFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const period = 4 * ttl
		cluster, start := peerlocktest.NewCluster(t, 3), time.Now()
		var runs [2]atomic.Int32
		var running atomic.Bool
		work := func(job int) {
			if runs[job].Add(1); running.Swap(true) {
				t.Error("two jobs of one name run side by side")
			}
			time.Sleep(jobTime)
			running.Store(false)
		}
		for i := range 2 {
			s, err := gocron.NewScheduler(lockerOf(cluster.Node(i)))
			must(t, err)
			defer s.Shutdown() //nolint:errcheck // the test is over
			first, err := s.NewJob(gocron.DurationJob(period), gocron.NewTask(work, 0))
			must(t, err)
			_, err = s.NewJob(gocron.DurationJob(period), gocron.NewTask(work, 1))
			must(t, err)
			s.Start()
			time.AfterFunc(time.Until(start.Add(5*period+period/2)), func() { _ = s.RemoveJob(first.ID()) })
			time.Sleep(skew)
		}
		time.Sleep(time.Until(start.Add(5*period + 3*period/4)))
		if holders, err := cluster.Node(2).Holders(t.Context(), ""); len(holders) != 1 {
			t.Errorf("with one job left, the holders are %v, %v", holders, err)
		}
		time.Sleep(5 * period)
		if runs[0].Load() != 5 || runs[1].Load() != 10 {
			t.Errorf("%d and %d runs, want 5 and 10", runs[0].Load(), runs[1].Load())
		}
	})
}

func TestAnUpdatedJobDoesNotRunBesideItsLastRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := peerlockcron.NewLocker(peerlocktest.NewCluster(t, 1).Node(0))
		old, update := context.WithCancel(t.Context())
		defer update()
		run, err := locker.Lock(old, "report")
		must(t, err)
		update()
		if _, err := locker.Lock(t.Context(), "report"); !errors.Is(err, peerlock.ErrLocked) {
			t.Errorf("got %v, want ErrLocked", err)
		}
		must(t, run.Unlock(t.Context()))
	})
}

func TestAJobMovesWhenItsSchedulerDropsIt(t *testing.T) {
	for _, drop := range []func(gocron.Scheduler) error{
		gocron.Scheduler.Shutdown, gocron.Scheduler.StopJobs,
		func(s gocron.Scheduler) error { return s.RemoveJob(s.Jobs()[0].ID()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, lockerOf, 3, 2*ttl, skew, "report")
			f.until(3)
			must(t, drop(f.schedulers[0]))
			f.check(t, 0)
		})
	}
}

func TestARunThatHasLostItsLockStillKeepsItsSchedulersNextOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, ctx := peerlocktest.NewCluster(t, 1).Node(0), t.Context()
		locker := peerlockcron.NewLocker(n)
		run, err := locker.Lock(ctx, "report")
		must(t, err)
		holders, err := n.Holders(ctx, "")
		must(t, err)
		must(t, n.Revoke(ctx, holders[0].Name, holders[0].Token))
		if _, err := locker.Lock(ctx, "report"); !errors.Is(err, peerlock.ErrLocked) {
			t.Fatalf("beside the last run: got %v, want ErrLocked", err)
		}
		if err := run.Unlock(ctx); !errors.Is(err, peerlock.ErrLost) {
			t.Fatalf("got %v, want ErrLost", err)
		}
		run, err = locker.Lock(ctx, "report")
		must(t, err)
		must(t, run.Unlock(ctx))
	})
}
