package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/peerlock/peerlock/internal/service/once"
)

// unrecorded stands for a name that has no number. Simulated numbers are above it.
const unrecorded = math.MinInt64

// A record is what a name's number may be, by what its callers have asked and been told. Reads take
// no lock, so it keeps for each number the span of events in which the name may have had it.
type record struct {
	events  int
	resumed int // the event at which a new history began, or 0
	numbers []possibility
}

// A possibility is a number that somebody has asked to store.
type possibility struct {
	seq     int64
	asked   int  // the event
	ruled   int  // the event that ruled it out, or 0
	done    bool // it has been acknowledged
	pending bool // it is from an erasure with no answer, which may land even after a skip
}

func (j *Job) record() *record { return &j.proc.w.history(j.name).record }

func (j *Job) check(explained bool, what string, seq int64) {
	if w := j.proc.w; !explained && !w.historyLost {
		w.breach(fmt.Errorf("%s %s %d, which the runs of %q so far don't explain: %+v",
			j.proc, what, seq, j.name, *j.record()))
	}
}

// mark returns the number of a new event.
func (r *record) mark() int {
	if r.events == 0 {
		r.numbers = []possibility{{seq: unrecorded}}
	}
	r.events++
	return r.events
}

// ruleOut notes that the name no longer has, and never will have, the matching numbers that were
// asked for before an event.
func (r *record) ruleOut(before int, match func(possibility) bool) {
	now := r.mark()
	for i, p := range r.numbers {
		if p.ruled == 0 && p.asked < before && match(p) {
			r.numbers[i].ruled = now
		}
	}
}

// asked notes a request, and returns what notes its reply. Once a success or an erasure is
// acknowledged, no earlier request may take effect.
func (r *record) asked(q once.Request) (acknowledge func(once.Reply)) {
	at, succeeds := r.mark(), q.Kind == once.Write && q.Job.Succeeded != 0 && q.Job.Try.At == 0
	switch {
	case q.Kind == once.Erase:
		r.numbers = append(r.numbers, possibility{seq: unrecorded, asked: at, pending: true})
	case succeeds:
		r.numbers = append(r.numbers, possibility{seq: q.Job.Seq, asked: at})
	default:
		return func(once.Reply) {}
	}
	own := len(r.numbers) - 1
	return func(reply once.Reply) {
		if reply.Verdict == once.Done && at > r.resumed {
			r.numbers[own].done = true
			r.ruleOut(at, func(possibility) bool { return true })
		}
	}
}

// ran reports whether a holder may run seq. Once it does, no earlier success of that number may land.
func (r *record) ran(seq int64) bool {
	r.ruleOut(r.mark(), func(p possibility) bool { return p.seq >= seq })
	return slices.ContainsFunc(r.numbers, func(p possibility) bool { return p.ruled == 0 })
}

// skipped reports whether a call that began at an event may skip seq.
func (r *record) skipped(seq int64, since int) bool {
	if since < r.resumed {
		return true // its answer may be from the history that was lost
	}
	r.ruleOut(since, func(p possibility) bool { return p.seq < seq && !p.pending })
	return slices.ContainsFunc(r.numbers, func(p possibility) bool {
		return p.seq >= seq && (p.ruled == 0 || p.ruled > since)
	})
}

// resume starts a new history, in which the name has seq. A request that had no answer may still land in it.
func (r *record) resume(seq int64) {
	r.resumed = r.mark()
	for i := range r.numbers {
		if p := &r.numbers[i]; p.done || p.asked == 0 {
			p.ruled = r.resumed
		} else {
			p.ruled = 0
		}
	}
	r.numbers = append(r.numbers, possibility{seq: seq, asked: r.resumed, done: true})
}
