// Package metrics defines a node's metrics, for peerlockhttp, contrib/prometheus and contrib/otel.
//
// Those are other modules, which may be older than this one in a user's build. So what is
// exported here must keep its form.
package metrics

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/peerlock/peerlock"
)

// A Type is a metric's type, as Prometheus's text format writes it.
type Type string

// The types that a node's metrics have.
const (
	Counter   Type = "counter"
	Gauge     Type = "gauge"
	Histogram Type = "histogram"
)

// A Family is one metric with its present values.
type Family struct {
	Name, Help string
	Type       Type
	Label      string // that tells its series apart, or "" if there is only one
	Series     []Series
}

// A Series is one value, or one histogram.
type Series struct {
	Label string  // the value of the family's
	Value float64 // a histogram's sum

	Count   uint64
	Buckets map[float64]uint64 // cumulative, by upper bound, without +Inf
}

// Read returns every family, even one that has no series yet. No lock name becomes a label, so the
// number of series depends only on the members, and on the node's calls of Every, Schedule and Run.
func Read(s peerlock.Status) []Family {
	up := Family{Name: "peerlock_member_up", Help: "Whether a member answers this node.", Type: Gauge, Label: "member"}
	for _, m := range s.Members {
		up.Series = append(up.Series, Series{Label: label(m.ID), Value: oneIf(m.Up)})
	}
	return append([]Family{
		histogram("wait_seconds", "Time that granted calls waited for their lock.", s.Waits),
		histogram("hold_seconds", "Time for which locks were held, counted as they end.", s.Holds),
		histogram("commit_seconds", "Time taken by writes to the store.", s.Commits),

		counter("wait_timeouts_total", "Calls whose deadline passed while they waited for a lock.", s.Timeouts),
		counter("deadlocks_total", "Calls that failed because they would have waited for ever.", s.Deadlocks),
		counter("locks_lost_total", "Locks that ended because this node's lease did, or were revoked.", s.Losses),
		counter("leader_changes_total", "Leaders that this node has learned of.", s.LeaderChanges),
		counter("sent_frames_total", "Frames sent to other nodes.", s.FramesSent),
		counter("sent_bytes_total", "Bytes sent to other nodes.", s.BytesSent),
		counter("bad_frames_total", "Frames received and not understood.", s.BadFrames),

		gauge("ready", "Whether this node is ready. If not, its status says why.", oneIf(s.Ready)),
		gauge("warning", "Whether this node's status has a warning, as of a failing registry.", oneIf(s.Warning != "")),
		gauge("has_leader", "Whether this node knows of a leader.", oneIf(s.Leader != "")),
		gauge("is_leader", "Whether this node is the leader.", oneIf(s.Leader == s.ID)),
		gauge("locks_held", "Locks that this node holds.", float64(s.Held)),
		gauge("locks_waiting", "Calls on this node that are waiting for a lock.", float64(s.Waiting)),
		gauge("oldest_hold_seconds", "Age of the oldest lock that this node holds, or 0.", seconds(s.OldestHold)),
		gauge("votes", "Votes on this member's record, plus one for each busy node.", float64(s.Votes)),
		up,

		counter("job_runs_total", "Calls on this node of the functions of Once, Every and Schedule.", s.JobRuns),
		counter("job_errors_total", "Those calls of jobs' functions that returned an error or panicked.",
			s.JobFailures),
		perJob(s, "last_success_timestamp_seconds", "When a job last succeeded on any node, or 0.", lastSuccess),
		perJob(s, "failures", "Tries of a job on any node that have failed since its last success.",
			func(j peerlock.ScheduledJob) float64 { return float64(j.Failures) }),
		perJob(s, "overdue_seconds", "For how long a job has been overdue, or 0.",
			func(j peerlock.ScheduledJob) float64 { return seconds(j.Overdue) }),
	}, shardFamilies(s.Shards)...)
}

// perJob has the label "name", because Prometheus gives every series a "job" of its own.
func perJob(s peerlock.Status, name, help string, value func(peerlock.ScheduledJob) float64) Family {
	f := Family{Name: "peerlock_job_" + name, Help: help, Type: Gauge, Label: "name"}
	for _, j := range s.Jobs {
		f.Series = append(f.Series, Series{Label: label(j.Name), Value: value(j)})
	}
	return f
}

func lastSuccess(j peerlock.ScheduledJob) float64 {
	if j.Succeeded.IsZero() {
		return 0
	}
	return float64(j.Succeeded.Unix())
}

// label returns text as UTF-8. No two texts come out the same, which would fail the whole scrape.
func label(text string) string {
	if !utf8.ValidString(text) || strings.HasPrefix(text, `"`) {
		return strconv.Quote(text)
	}
	return text
}

func single(t Type, name, help string, s Series) Family {
	return Family{Name: "peerlock_" + name, Help: help, Type: t, Series: []Series{s}}
}

func gauge(name, help string, value float64) Family {
	return single(Gauge, name, help, Series{Value: value})
}

func counter(name, help string, value uint64) Family {
	return single(Counter, name, help, Series{Value: float64(value)})
}

func histogram(name, help string, h peerlock.Histogram) Family {
	s := Series{Value: seconds(h.Sum), Count: h.Count, Buckets: make(map[float64]uint64)}
	var count uint64
	for i, n := range h.Buckets {
		count += n
		s.Buckets[seconds(h.Bound(i))] = count
	}
	return single(Histogram, name, help, s)
}

// seconds rounds once. Duration.Seconds does so twice, and would label a bucket 1.6383999999999999.
func seconds(d time.Duration) float64 { return float64(d) / float64(time.Second) }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
