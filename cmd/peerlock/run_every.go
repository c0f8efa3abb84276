package main

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/cmd/peerlock/internal/supervise"
	"github.com/peerlock/peerlock/internal/service"
)

// errCommandFailed leaves the period to another host. The supervisor has the command's status.
var errCommandFailed = errors.New("the command failed")

// holdOnce calls run under the lock, unless the command has succeeded in this period.
func (r lockRequest) holdOnce(ctx context.Context, node *peerlock.Node, run func(supervise.Permit) bool) error {
	// Otherwise runs would pile up behind a command that takes longer than its period.
	ctx, cancel := context.WithTimeout(ctx, max(r.Every, leastWait))
	defer cancel()
	tick, err := r.tick(ctx, node)
	if err != nil {
		return err
	}
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go r.watch(waiting, node, giveUp)

	// Once has one context for the wait and the work, so the wait's is cut loose at the grant.
	call, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	cutLoose := context.AfterFunc(waiting, abandon)
	started, succeeded := false, false
	_, err = node.Once(call, r.Name, tick.UnixNano(), func(held context.Context, token int64) error {
		if started = cutLoose(); !started {
			return context.Canceled
		}
		giveUp(nil)
		if succeeded = run(r.permit(held, token)); !succeeded {
			return errCommandFailed
		}
		return nil
	})
	switch {
	case !started && errors.Is(err, context.Canceled) && !errors.Is(err, peerlock.ErrNoQuorum):
		return r.notGranted(context.Cause(waiting))
	case !started && err == nil:
		return r.checkSkip(ctx, node, tick)
	case !started || succeeded:
		return err
	case errors.Is(err, peerlock.ErrLost):
		return r.lost(whyLost)
	}
	return nil
}

// maxShift is the most by which any zone's summer time moves its clocks.
const maxShift = 2 * time.Hour

// followsSummerTime is false for periods of up to an hour, which cron goes on firing by the true time.
func followsSummerTime(period time.Duration) bool { return period > time.Hour }

// tick returns the number of the period that cron has fired for.
func (r lockRequest) tick(ctx context.Context, node *peerlock.Node) (time.Time, error) {
	if !followsSummerTime(r.Every) {
		return node.Tick(ctx, r.Every)
	}
	fired, err := node.Tick(ctx, time.Minute)
	return localTick(fired.Local(), r.Every), err
}

// localTick returns the period of a firing. Periods go by UTC, so that hosts in all zones share them,
// but they move with the zone's summer time as cron does. Otherwise two firings on either side of a
// change of the clocks could fall into one period, and the second would be skipped.
func localTick(fired time.Time, period time.Duration) time.Time {
	const weeks = 53
	_, offset := fired.Zone()
	for week := range weeks {
		if earlier := fired.AddDate(0, 0, -7*week); !earlier.IsDST() {
			_, standard := earlier.Zone()
			return fired.Add(time.Duration(offset-standard) * time.Second).Truncate(period)
		}
	}
	return fired.Truncate(period) // summer time lasts all year
}

// checkSkip fails if the run was skipped for one in the future, since that would go on in silence.
// It reports no other trouble: the period is done either way.
func (r lockRequest) checkSkip(ctx context.Context, node *peerlock.Node, tick time.Time) error {
	job, _, _ := node.Job(ctx, r.Name)
	if job.Seq <= tick.UnixNano() {
		return nil
	}
	ahead := service.FarAhead
	if followsSummerTime(r.Every) {
		ahead += maxShift
	}
	last := time.Unix(0, job.Seq)
	if now, err := node.Tick(ctx, service.MinPeriod); err == nil && last.After(now.Add(ahead)) {
		return failf(exitFailed, "%q was skipped, because its last run is recorded for %s, which is in the future; "+
			"once the members' clocks are right, use `peerlock forget`", r.Name, last.Format(time.RFC3339))
	}
	return nil
}
