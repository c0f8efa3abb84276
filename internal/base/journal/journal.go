// Package journal is group commit as a pure state machine: changes gather while
// one commit is in flight, and all go in the next.
package journal

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/peerlock/peerlock/store"
)

// A Ticket names a commit. The zero ticket is always durable.
type Ticket uint64

// A Journal collects changes for the store. Commits are atomic and in order, so
// a crash keeps some prefix of the changes. The zero value is ready.
type Journal struct {
	open           map[uint64][]byte
	inFlight       []store.Record // also after it has failed
	failed         bool
	taken, durable Ticket
	takenAt        time.Duration
	took           time.Duration // the last commit
}

// Resume numbers the commits on from those of an earlier process.
func (j *Journal) Resume(last Ticket) { j.taken, j.durable = last, last }

// Last returns the last commit that is on disk.
func (j *Journal) Last() Ticket { return j.durable }

// Next returns the commit that Take would return.
func (j *Journal) Next() Ticket { return j.taken + 1 }

// Put schedules a write, and returns the commit that will hold it.
func (j *Journal) Put(key uint64, value []byte) Ticket {
	if j.open == nil {
		j.open = make(map[uint64][]byte)
	}
	j.open[key] = value
	return j.taken + 1
}

// Erase schedules the deletion of a key that was put once, with that ticket. If
// the put is still waiting the two cancel out, so a stalled disk costs bounded
// memory.
func (j *Journal) Erase(key uint64, put Ticket) {
	if put > j.taken {
		delete(j.open, key)
	} else {
		j.Put(key, nil)
	}
}

// Take returns the next commit. The journal must be Ready.
func (j *Journal) Take(now time.Duration) []store.Record {
	batch := make([]store.Record, 0, len(j.open))
	for key, value := range j.open {
		batch = append(batch, store.Record{Key: key, Value: value})
	}
	slices.SortFunc(batch, func(a, b store.Record) int { return cmp.Compare(a.Key, b.Key) })
	j.open, j.takenAt = nil, now
	j.inFlight = batch
	j.taken++
	return batch
}

// Ready reports whether there are changes, and no commit is in flight.
func (j *Journal) Ready() bool { return len(j.open) > 0 && !j.Busy() && !j.failed }

// Busy reports whether a commit is in flight.
func (j *Journal) Busy() bool { return j.inFlight != nil }

// Done reports that the commit in flight is on disk.
func (j *Journal) Done(now time.Duration) {
	j.inFlight, j.durable, j.took = nil, j.taken, now-j.takenAt
}

// Failed reports that the store has failed. No commit is ready until Retry.
func (j *Journal) Failed() { j.failed, j.took = true, math.MaxInt64 }

// Retry makes the commit that failed a part of the next.
func (j *Journal) Retry() {
	for _, r := range j.inFlight {
		if _, newer := j.open[r.Key]; !newer {
			j.Put(r.Key, r.Value)
		}
	}
	j.inFlight, j.failed = nil, false
}

// Slow reports whether the last commit failed or took at least limit, or the one in
// flight has by now.
func (j *Journal) Slow(now, limit time.Duration) bool {
	return j.took >= limit || j.Busy() && now-j.takenAt >= limit
}

// Durable reports whether the commit t is on disk.
func (j *Journal) Durable(t Ticket) bool { return t <= j.durable }
