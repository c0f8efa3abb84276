package once

import (
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// MaxDeaths is how many tries of one tick may panic or never end before the tick is left.
const MaxDeaths = 3

// FarAhead is more than nodes' readings of the cluster's time differ by, or a scheduler fires early.
// A tick that is further in the future shows that a clock is or was wrong.
const FarAhead = time.Minute

const (
	// The pause after a failure doubles from the first to the longest. Both are shorter if the
	// ticks are close together, so that each gets several tries.
	firstPause, longestPause = time.Second, 15 * time.Minute

	// maxSleep bounds how long a clock that is set forward goes unnoticed.
	maxSleep = time.Minute

	// leastAllowance is the time that even a frequent job has to succeed before it is overdue.
	leastAllowance = 10 * time.Second
)

// An Observer is told how a repeated job is doing. It may be told the same thing again.
type Observer interface {
	// Saw gives the record, and when the job will be overdue by the node's clock unless it succeeds first.
	Saw(j view.Job, overdueAt peer.Time)
	// Failed follows a try on this node.
	Failed(tick time.Duration, err error)
	// Left says that the record's tick has had [MaxDeaths], and gets no more tries.
	Left(j view.Job)
	// Ahead says that the last tick is [FarAhead], so that the ticks count on from there.
	Ahead(tick time.Duration)
}

// Repeat has each of a timetable's ticks run once by one of the nodes that call it. A tick that
// fails is tried again until the next is due. The pauses and the deaths are counted in the record, and
// so across all nodes. It returns when a wait fails, the name is refused, or the timetable ends.
func Repeat(c Caller, name string, ticks Timetable, o Observer) error {
	r := &repeater{name: name, ticks: ticks, observer: o, clock: c, startedAt: c.Now()}
	for {
		p, err := r.look(c)
		if err == nil && p.wait == 0 {
			err = c.Hold(name, func(h Holder) (err error) {
				p, err = r.try(h)
				return err
			})
		}
		if err == nil {
			err = r.sleep(c, p)
		}
		if err != nil && !errors.Is(err, errs.ErrLost) {
			return err
		}
	}
}

// A repeater is one call of Repeat. The cluster's time may jump back, so it notes by the node's
// own clock when it first saw each thing that it waits after.
type repeater struct {
	name      string
	ticks     Timetable
	observer  Observer
	clock     interface{ Now() peer.Time }
	startedAt peer.Time

	job        view.Job  // as last seen; its name is empty until then
	jobSeenAt  peer.Time // in that revision
	tickSeenAt peer.Time // with its last tick
	overdueAt  peer.Time
}

// A plan is what to do next: try a tick, or else wait.
type plan struct {
	unix time.Duration // when it was made
	tick time.Duration
	wait time.Duration // 0 to try now, or Never
}

// look makes a plan without the lock, so that a tick which needs no try takes none.
func (r *repeater) look(w Waiter) (plan, error) {
	reply, err := w.Ask(read(r.name))
	if err != nil {
		return plan{}, err
	}
	unix, err := w.ClusterTime()
	if err != nil {
		return plan{}, err
	}
	return r.plan(reply.Job, unix), nil
}

// try makes the plan again now that it has the lock, so that a long wait leaves no stale tick. Once
// the function has started, a failure goes to the observer and is not returned.
func (r *repeater) try(h Holder) (p plan, err error) {
	t, err := begin(h, r.job, func(j view.Job, unix time.Duration) (int64, bool) {
		p = r.plan(j, unix)
		return int64(p.tick), p.wait == 0
	})
	if t != nil {
		r.see(t.job)
		r.observer.Saw(t.job, r.overdueAt)
		if err := t.run(); err != nil {
			r.observer.Failed(p.tick, err)
		}
	}
	return p, err
}

// sleep waits as planned, or until the cluster's time has jumped that far.
func (r *repeater) sleep(w Waiter, p plan) error {
	if p.wait == Never {
		return fmt.Errorf("peerlock: the schedule of %q gives no further time", r.name)
	}
	for end := later(w.Now(), p.wait); w.Now() < end; {
		if err := w.Sleep(min(end-w.Now(), maxSleep)); err != nil {
			return err
		}
		if unix, err := w.ClusterTime(); err != nil || unix >= later(p.unix, p.wait) {
			return err
		}
	}
	return nil
}

func (r *repeater) see(j view.Job) {
	first, now := r.job.Name == "", r.clock.Now()
	if first || revisionOf(j) != revisionOf(r.job) {
		r.jobSeenAt = now
	}
	before, _ := lastTick(r.job)
	if tick, _ := lastTick(j); first || tick != before {
		r.tickSeenAt = now
	}
	r.job = j
}

// plan decides from a record and the cluster's time, and tells the observer. Ticks go by the job's
// time, which is nearly always the same; see [repeater.jobTime].
func (r *repeater) plan(j view.Job, unix time.Duration) plan {
	r.see(j)
	now, at := r.clock.Now(), r.jobTime(unix)
	start := unix - (now - r.startedAt)
	tick, ok := r.ticks.Current(j, start, at)
	next, owed := r.ticks.Next(tick), ok && !j.Covers(int64(tick))
	p := plan{unix: unix, tick: tick, wait: until(next, at)}

	switch retry := j.Try.Seq == int64(tick) && j.Try.Failures > 0; {
	case !owed:
	case !retry || j.Open(): // only the holder of the lock can tell what became of an open try
		p.wait = 0
	case j.Try.Deaths >= MaxDeaths:
		r.observer.Left(j)
	default:
		paused := max(unix-j.Try.At, now-r.jobSeenAt)
		left := pauseAfter(j.Try.Failures, until(next, tick)) - paused
		p.wait = max(min(left, p.wait), 0)
	}
	r.overdueAt = max(later(now, until(r.deadline(j, start), at)), r.startedAt+leastAllowance)
	r.observer.Saw(j, r.overdueAt)
	return p
}

// deadline returns when the first tick that is owed will have waited for as long as there is between
// ticks. It goes by the record, so that a restart hides nothing.
func (r *repeater) deadline(j view.Job, start time.Duration) time.Duration {
	allowance := func(tick time.Duration) time.Duration { return max(until(r.ticks.Next(tick), tick), leastAllowance) }
	last := start
	if j.HasSucceeded() {
		last = max(time.Duration(j.Seq), 0)
	} else if first, ok := r.ticks.Current(view.Job{Unproven: 1}, start, start); ok {
		return later(start, allowance(first))
	}
	tick := r.ticks.Next(last)
	return later(tick, allowance(tick))
}

// until returns the time from now to then, or Never if that is.
func until(then, now time.Duration) time.Duration {
	if then == Never {
		return Never
	}
	return then - now
}

// jobTime returns the time by which the job's ticks go. That is the cluster's, unless the last tick
// is ahead of it. Then the job neither stops until the clocks catch up nor goes back to earlier
// ticks: its time runs on from that tick, since this node first saw it.
func (r *repeater) jobTime(unix time.Duration) time.Duration {
	tick, ok := lastTick(r.job)
	if !ok || tick <= unix {
		return unix
	}
	if tick > unix+FarAhead {
		r.observer.Ahead(tick)
	}
	return later(tick, r.clock.Now()-r.tickSeenAt)
}

// pauseAfter returns the pause after that many failures of a tick that is gap before the next.
func pauseAfter(failures int, gap time.Duration) time.Duration {
	const doublings = 20 // more than any pause needs, and too few to overflow
	return min(min(firstPause, gap/16)<<min(failures-1, doublings), gap/4, longestPause)
}
