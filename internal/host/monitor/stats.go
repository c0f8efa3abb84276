package monitor

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// Stats are the node's totals.
type Stats struct {
	Waits, Holds, Commits Histogram
	VotesLoaded           int

	Losses, Timeouts, Deadlocks, LeaderChanges uint64
	JobRuns, JobFailures                       uint64
	FramesSent, BytesSent, BadFrames           uint64
}

// A Histogram counts durations.
type Histogram struct {
	Count   uint64
	Sum     time.Duration
	Buckets [12]uint64
}

// Bound returns the upper limit of a histogram's bucket.
func Bound(bucket int) time.Duration { return 25 * time.Microsecond << (2 * bucket) }

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	h.Count++
	h.Sum += d
	for i := range h.Buckets {
		if d <= Bound(i) {
			h.Buckets[i]++
			return
		}
	}
}

// Recent waits are counted in 60 periods of 10 s.
const (
	recentPeriods = 60
	recentPeriod  = 10 * time.Second
)

// recent is a histogram for each of the latest periods, in a circle.
type recent struct {
	periods [recentPeriods]Histogram
	latest  int64 // numbered from the node's start
}

// add counts a wait that has just ended.
func (r *recent) add(since, now peer.Time) { r.current(now).Add(now - since) }

// current returns the histogram of the period that includes now.
func (r *recent) current(now peer.Time) *Histogram {
	period := int64(now / recentPeriod)
	for p := max(r.latest, period-recentPeriods) + 1; p <= period; p++ {
		r.periods[p%recentPeriods] = Histogram{}
	}
	r.latest = period
	return &r.periods[period%recentPeriods]
}

// list returns the periods up to now, the oldest first.
func (r *recent) list(now peer.Time) []Histogram {
	r.current(now)
	oldest := (r.latest + 1) % recentPeriods
	return slices.Concat(r.periods[oldest:], r.periods[:oldest])
}
