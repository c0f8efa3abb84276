package once

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// MinPeriod leaves time for the two views that a run takes.
const MinPeriod = 50 * time.Millisecond

// FarAhead is more than nodes' readings of the cluster's time differ by, or a scheduler fires early.
// A tick that is further in the future shows that a clock is or was wrong.
const FarAhead = time.Minute

// A Schedule tells one node when to try a periodic job, and with which number. That number is
// the tick, the Unix time at which the period starts, so it keeps rising if the period is changed.
//
// Its methods take the node's own time, which is steady, and the cluster's Unix time, which
// may jump. If that has jumped back, the job does not stop until it has caught up: ticks count on
// from the last, each a whole period after this node saw the one before.
type Schedule struct {
	Period time.Duration
	Origin time.Duration // any one tick that is not in the future

	tried   time.Duration // the period in which the last try began, or 0
	ahead   time.Duration // the last tick that has succeeded, if that was then in the future
	aheadAt peer.Time
}

// Tick returns the start of the period that a Unix time is in.
func (s *Schedule) Tick(unix time.Duration) time.Duration { return unix - (unix-s.Origin)%s.Period }

// Wait returns how long it is until the next try.
func (s *Schedule) Wait(now peer.Time, unix time.Duration) time.Duration {
	if s.ahead != 0 {
		return min(s.aheadAt-now, s.Tick(s.ahead)-unix) + s.Period
	}
	// A reading that has slipped back across the start of a period costs a try that is skipped.
	if s.Tick(unix) != s.tried {
		return 0
	}
	return s.tried - unix + s.Period
}

// CountOn returns the tick to try after all, when the clock's was skipped for the sake of last.
func (s *Schedule) CountOn(now peer.Time, last time.Duration) (tick time.Duration, ok bool) {
	return s.Tick(last) + s.Period, last == s.ahead && now-s.aheadAt >= s.Period
}

// Tried notes a try that began at a Unix time, and by when last had begun, which is the last tick
// known to have succeeded, or 0. It reports whether that is the first sign of a wrong clock.
func (s *Schedule) Tried(seen peer.Time, unix, last time.Duration) (warn bool) {
	warn = last-unix > FarAhead && s.ahead-unix <= FarAhead
	if s.tried, s.ahead, s.aheadAt = s.Tick(unix), 0, seen; last > unix {
		s.ahead = last
	}
	return warn
}
