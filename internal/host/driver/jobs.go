package driver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/host/monitor"
	"github.com/peerlock/peerlock/internal/service"
)

// A Job is the record of a name of Once, Every or Schedule.
type Job = view.Job

// A TickFunc is the function of Every or Schedule.
type TickFunc = func(ctx context.Context, tick time.Time) error

// Once calls fn under the name's lock, unless seq or a higher number has succeeded.
func (d *Driver) Once(
	ctx context.Context, name string, seq int64, fn func(ctx context.Context, token int64) error,
) (ran bool, err error) {
	if err := checkName(name); err != nil {
		return false, err
	}
	c := &jobCall{driver: d, ctx: ctx, fn: func(ctx context.Context, _, token int64) error { return fn(ctx, token) }}
	return service.Once(c, name, seq)
}

// Forget erases a name's record.
func (d *Driver) Forget(ctx context.Context, name string) error {
	return service.Forget(&jobCall{driver: d, ctx: ctx}, name)
}

// Job returns a name's record, and whether it has one.
func (d *Driver) Job(ctx context.Context, name string) (j Job, found bool, err error) {
	if err := checkName(name); err != nil {
		return j, false, err
	}
	return service.FindJob(&jobCall{driver: d, ctx: ctx}, name)
}

// Jobs returns every record, by name.
func (d *Driver) Jobs(ctx context.Context) ([]Job, error) {
	return service.ListJobs(&jobCall{driver: d, ctx: ctx})
}

// epoch is the time from which ticks are counted.
var epoch = time.Unix(0, 0)

// Every has fn run once in each period.
func (d *Driver) Every(ctx context.Context, name string, period time.Duration, fn TickFunc) error {
	if err := errors.Join(checkName(name), checkPeriod(period)); err != nil {
		return err
	}
	return d.repeat(ctx, name, service.Period{Length: period, Origin: epoch.Truncate(period).Sub(epoch)}, fn)
}

// Schedule has fn run once at each time that next gives.
func (d *Driver) Schedule(ctx context.Context, name string, next func(time.Time) time.Time, fn TickFunc) error {
	if err := checkName(name); err != nil {
		return err
	}
	zone := time.Local // that of the last time from next, in which fn gets its tick
	calendar := func(after time.Duration) time.Duration {
		t := next(epoch.Add(after))
		if t.After(epoch) {
			zone = t.Location()
		}
		return min(t.Sub(epoch), math.MaxInt64-1) // a time after the year 2262 is far off, and not the end
	}
	return d.repeat(ctx, name, service.Calendar(calendar), func(ctx context.Context, tick time.Time) error {
		return fn(ctx, tick.In(zone))
	})
}

func (d *Driver) repeat(ctx context.Context, name string, ticks service.Timetable, fn TickFunc) error {
	o := jobObserver{driver: d, ctx: ctx, job: new(monitor.Job)}
	d.callStep(false, func() { d.monitor.WatchJob(o.job, name) })
	defer d.callStep(false, o.job.Unwatch)
	c := &jobCall{driver: d, ctx: ctx, repeats: true}
	c.fn = func(ctx context.Context, tick, _ int64) error { return fn(ctx, time.Unix(0, tick)) }
	return service.Repeat(c, name, ticks, o)
}

// A jobObserver passes the news of a repeated job to the monitor.
type jobObserver struct {
	driver *Driver
	ctx    context.Context
	job    *monitor.Job
}

func (o jobObserver) Saw(j Job, overdueAt peer.Time) {
	o.driver.callStep(false, func() { o.job.Saw(j, overdueAt) })
}

// Failed passes over a try that its own caller has stopped.
func (o jobObserver) Failed(tick time.Duration, err error) {
	stopping := o.ctx.Err() != nil || isClosed(o.driver.stopping)
	if stopping && errors.Is(err, context.Canceled) {
		return
	}
	reason := err.Error() // not within the step, since it is the user's code
	o.driver.callStep(false, func() { o.job.Failed(tick, reason) })
}

func (o jobObserver) Left(j Job) { o.driver.callStep(false, func() { o.job.Left(j) }) }

func (o jobObserver) Ahead(tick time.Duration) {
	o.driver.callStep(false, func() { o.job.Ahead(tick) })
}

// MaxEarly is how early a scheduler may fire. Cron fires on whole minutes, so this puts
// the line between two ticks as far from any firing as it can be.
const MaxEarly = 30 * time.Second

// Tick returns the start of the period that a scheduler has just fired for.
func (d *Driver) Tick(ctx context.Context, period time.Duration) (time.Time, error) {
	if err := checkPeriod(period); err != nil {
		return time.Time{}, err
	}
	now, err := (&jobCall{driver: d, ctx: ctx}).ClusterTime()
	if err != nil {
		return time.Time{}, err
	}
	return epoch.Add(now + min(period/2, MaxEarly)).Truncate(period), nil
}

func checkPeriod(period time.Duration) error {
	if period < service.MinPeriod {
		return fmt.Errorf("peerlock: a period of %v is too short; give at least %v, such as time.Minute",
			period, service.MinPeriod)
	}
	return nil
}
