package once

import (
	"math"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
)

// MinPeriod leaves time for the two writes that a run takes.
const MinPeriod = 50 * time.Millisecond

// Never is the tick after a timetable's last.
const Never time.Duration = math.MaxInt64

// A Timetable gives a job's ticks. A tick is a Unix time, and is also the number of its run, so
// the numbers keep rising if the timetable is changed.
type Timetable interface {
	// Next returns the first tick after a time, or [Never].
	Next(after time.Duration) time.Duration

	// Current returns the tick that should have run by now, which is never before the job's last.
	// If there is none it returns start, which is when the call that follows the timetable began.
	Current(j view.Job, start, now time.Duration) (tick time.Duration, ok bool)
}

// A Period is the timetable of Every. It starts with the period that is under way.
type Period struct {
	Length time.Duration
	Origin time.Duration // any one tick that is not in the future
}

func (p Period) start(unix time.Duration) time.Duration {
	// Each remainder is taken apart, since the difference of the two times may overflow.
	into := unix%p.Length - p.Origin%p.Length
	for into < 0 {
		into += p.Length
	}
	return unix - into%p.Length
}

// Next implements [Timetable].
func (p Period) Next(after time.Duration) time.Duration { return later(p.start(after), p.Length) }

// Current implements [Timetable]. During a deploy the last tick may be one of a shorter period. If
// each node went back to its own, the counts of failures and deaths would keep starting afresh.
func (p Period) Current(j view.Job, _, now time.Duration) (time.Duration, bool) {
	if last, ok := lastTick(j); ok && last > p.start(now) {
		return last, true
	}
	return p.start(now), true
}

// A Calendar is the timetable of Schedule: a function that gives the first tick after a time. It
// goes on from the job's last tick, or else from the start of the call.
type Calendar func(after time.Duration) time.Duration

// Next implements [Timetable]. A calendar that does not advance has ended.
func (c Calendar) Next(after time.Duration) time.Duration {
	if next := c(after); next > after {
		return next
	}
	return Never
}

// maxWalk is the most missed ticks that are gone through one by one.
const maxWalk = 1000

// Current implements [Timetable]. It walks from the last tick, because a calendar such as "every
// hour" may count from whatever time it is given. After a long way, it bisects the rest.
func (c Calendar) Current(j view.Job, start, now time.Duration) (tick time.Duration, ok bool) {
	if tick, ok = lastTick(j); !ok {
		tick = start
	}
	due := func(t time.Duration) bool { return t <= now && t != Never }
	end := now // no tick is due after this
	for steps, next := 0, c.Next(tick); due(next); steps, next = steps+1, c.Next(tick) {
		tick, ok = next, true
		if steps < maxWalk {
			continue
		}
		middle := tick/2 + end/2
		if leap := c.Next(middle); due(leap) {
			tick = max(tick, leap)
		} else {
			end = middle
		}
	}
	return tick, ok
}

// lastTick returns the highest number that has succeeded or is being tried, if there is one.
func lastTick(j view.Job) (tick time.Duration, ok bool) {
	if tried := j.Try.At != 0; tried && !j.Covers(j.Try.Seq) {
		return time.Duration(j.Try.Seq), true
	}
	return time.Duration(j.Seq), j.HasSucceeded()
}

// later returns a time plus a duration, or Never if that is too late to tell.
func later(t, d time.Duration) time.Duration {
	if d > 0 && t > Never-d {
		return Never
	}
	return t + d
}
