package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service"
)

const (
	// maxEarly is how early a scheduler may fire. Cron fires on whole minutes, so this puts
	// the line between two ticks as far from any firing as it can be.
	maxEarly = 30 * time.Second
	// maxSleep bounds how long a clock that is set, or a suspension, goes unnoticed.
	maxSleep = time.Minute
)

func checkPeriod(period time.Duration) error {
	if period < service.MinPeriod {
		return fmt.Errorf("peerlock: a period of %v is too short; give at least %v, such as time.Minute", period, service.MinPeriod)
	}
	return nil
}

// clusterTime waits until a majority of members has told the time.
func (d *Driver) clusterTime(ctx context.Context) (unix time.Duration, err error) {
	err = d.await(ctx, &d.ticked, "", func() bool {
		unix = d.node.ClusterTime()
		return unix != 0
	})
	return unix, err
}

func (d *Driver) sleep(ctx context.Context, duration time.Duration) error {
	_, err := ask(ctx, d, func(done func(struct{})) func() {
		timer := time.AfterFunc(duration, func() { d.callStep(false, func() { done(struct{}{}) }) })
		return func() { timer.Stop() }
	})
	return err
}

// Tick returns the start of the period that a scheduler has just fired for.
func (d *Driver) Tick(ctx context.Context, period time.Duration) (time.Time, error) {
	if err := checkPeriod(period); err != nil {
		return time.Time{}, err
	}
	now, err := d.clusterTime(ctx)
	if err != nil {
		return time.Time{}, err
	}
	tick := time.Unix(0, int64(now+min(period/2, maxEarly))).Truncate(period)
	d.callStep(false, func() { d.ticks[period] = tick.UnixNano() })
	return tick, nil
}

// checkSkip follows the skipping of seq for the sake of a higher number, last. If seq is from
// Tick and last is in the future, the clocks have jumped back, and the work may not be done.
//
// It can't be run either, since the record does not say which lower ticks have run: none if the
// clocks had leapt ahead, but all if they had drifted, or are wrong now.
func (d *Driver) checkSkip(ctx context.Context, name string, seq, last int64) error {
	var isTick bool
	if d.callStep(false, func() { isTick = slices.Contains(slices.Collect(maps.Values(d.ticks)), seq) }); !isTick {
		return nil
	}
	now, err := d.clusterTime(ctx)
	if err != nil || time.Duration(last)-now <= service.FarAhead {
		return err
	}
	return fmt.Errorf("peerlock: can't run %q before its last tick, %s, which is ahead of the members' clocks; if they are right, Forget its name",
		name, time.Unix(0, last).UTC().Format(time.RFC3339))
}

// Every tries each tick once, until ctx ends, the node closes, or the name is refused.
func (d *Driver) Every(ctx context.Context, name string, period time.Duration, fn func(context.Context, time.Time) error) error {
	if err := errors.Join(checkName(name), checkPeriod(period)); err != nil {
		return err
	}
	s := &service.Schedule{Period: period, Origin: time.Duration(time.Unix(0, 0).Truncate(period).UnixNano())}
	for {
		now, err := d.clusterTime(ctx)
		if err != nil {
			return err
		}
		if wait := s.Wait(d.clock.Now(), now); wait > 0 {
			if err := d.sleep(ctx, min(wait, maxSleep)); err != nil {
				return err
			}
			continue
		}
		err = d.withRun(ctx, name, func(r *run) error { return r.tick(s, fn) })
		if err != nil && !errors.Is(err, errs.ErrLost) {
			return err
		}
	}
}

// tick reads the time only now that it has the lock, so a long wait leaves no stale tick.
// Once fn has started, a failure is logged and not returned.
func (r *run) tick(s *service.Schedule, fn func(context.Context, time.Time) error) error {
	d := r.driver
	now, err := d.clusterTime(r.ctx)
	if err != nil {
		return errors.Join(err, r.hold.Err())
	}
	var tick time.Time
	var began time.Duration
	try := func(seq time.Duration) (ran bool, last int64, err error) {
		return r.once(int64(seq), func() error {
			tick, began = time.Unix(0, int64(seq)), d.clock.Now()
			return fn(r.ctx, tick)
		})
	}
	ran, last, err := try(s.Tick(now))
	if next, ok := s.CountOn(d.clock.Now(), time.Duration(last)); ok && !ran && err == nil {
		ran, last, err = try(next)
	}
	if !ran {
		if began = d.clock.Now(); err != nil {
			return err
		}
	}
	if s.Tried(began, now, time.Duration(last)) {
		d.monitor.Log(slog.LevelWarn, "a job's last tick is ahead of the members' clocks, so its ticks count on from there; once the clocks are right, Forget its name",
			slog.String("name", r.name), slog.Time("tick", time.Unix(0, last)))
	}
	if cancelled := errors.Is(err, context.Canceled) && !errors.Is(err, errs.ErrLost) && r.ctx.Err() != nil; err != nil && !cancelled {
		d.monitor.Log(slog.LevelError, "a job has failed", slog.String("name", r.name), slog.Time("tick", tick), slog.String("reason", err.Error()))
	}
	return nil
}
