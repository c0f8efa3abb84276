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

type runNow func(context.Context, gocron.Job) error

var byHand = map[string]func(*peerlock.Node) (gocron.SchedulerOption, runNow){
	"locker": func(n *peerlock.Node) (gocron.SchedulerOption, runNow) {
		l := peerlockcron.NewLocker(n)
		return gocron.WithDistributedLocker(l), l.RunNow
	},
	"elector": func(n *peerlock.Node) (gocron.SchedulerOption, runNow) {
		e := peerlockcron.NewElector(n, "app")
		return gocron.WithDistributedElector(e), e.RunNow
	},
}

var homes = map[string]func(*testing.T) *peerlocktest.Cluster{
	"peers":    func(t *testing.T) *peerlocktest.Cluster { return peerlocktest.NewCluster(t, 3) },
	"registry": func(t *testing.T) *peerlocktest.Cluster { return peerlocktest.NewFleet(t, 3) },
}

func TestRunNowRunsOrSaysThatItCant(t *testing.T) {
	for home, start := range homes {
		for name, adapt := range byHand {
			t.Run(home+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { runByHand(t, start(t), adapt) })
			})
		}
	}
}

func runByHand(
	t *testing.T, cluster *peerlocktest.Cluster, adapt func(*peerlock.Node) (gocron.SchedulerOption, runNow),
) {
	var (
		runs    atomic.Int32
		buttons []func() error
	)
	for i := range 2 {
		option, run := adapt(cluster.Node(i))
		s, err := gocron.NewScheduler(option)
		must(t, err)
		defer s.Shutdown() //nolint:errcheck // the test is over
		job, err := s.NewJob(gocron.DurationJob(time.Hour), gocron.NewTask(func() { runs.Add(1) }))
		must(t, err)
		s.Start()
		buttons = append(buttons, func() error { return run(t.Context(), job) })
	}
	for i, step := range []struct {
		scheduler int
		err       error
		runs      int32
	}{{0, nil, 1}, {1, peerlock.ErrLocked, 1}, {0, nil, 2}} {
		err := buttons[step.scheduler]()
		time.Sleep(2 * ttl)
		if !errors.Is(err, step.err) || runs.Load() != step.runs {
			t.Errorf("step %d: %v, and %d runs; want %+v", i, err, runs.Load(), step)
		}
	}
}

func TestAWaitForATurnEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locker := peerlockcron.NewLocker(peerlocktest.NewCluster(t, 1).Node(0))
		run, err := locker.Lock(t.Context(), "report")
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := locker.Lock(ctx, "report"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		must(t, run.Unlock(t.Context()))
	})
}
