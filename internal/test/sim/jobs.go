package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/service/once"
)

// unrecorded stands for a name that has no number. Simulated numbers are above it.
const unrecorded = -1

// A Job is a caller of Once or Forget.
type Job struct {
	*Call
	Ran     bool
	Verdict once.Verdict // of its last request; 0 if it gave up
	Over    bool

	run *once.Run
}

// Once starts a run that takes a while, and then succeeds or fails.
func (n *Node) Once(name string, seq int64, takes time.Duration, succeeds bool) *Job {
	return n.job(name, func(j *Job) { j.once(seq, takes, succeeds, func(int64) { j.Stop() }) })
}

// Forget starts to forget a name.
func (n *Node) Forget(name string) *Job {
	return n.job(name, func(j *Job) { j.ask(once.Forget, 0, func(once.Reply) { j.Stop() }) })
}

// once runs within a step. Outside one, done gets the highest number that has succeeded, if
// the run was skipped or has been recorded.
func (j *Job) once(seq int64, takes time.Duration, succeeds bool, done func(last int64)) {
	j.ask(once.Claim, seq, func(reply once.Reply) {
		if j.Ran = reply.Verdict == once.Granted; !j.Ran {
			done(reply.Job.Seq)
			return
		}
		j.proc.later(takes, func() {
			if !succeeds || !j.Held() {
				j.proc.w.After(0, func() { done(0) })
				return
			}
			j.ask(once.Finish, seq, func(reply once.Reply) {
				if reply.Verdict != once.Granted {
					seq = 0
				}
				done(seq)
			})
		})
	})
}

// job takes the name's lock, and then calls begin within a step.
func (n *Node) job(name string, begin func(*Job)) *Job {
	j := &Job{Call: n.Lock(name)}
	j.Decided = func() {
		if !j.Held() {
			j.Stop()
			return
		}
		j.proc.do(func() {
			if !j.Held() {
				n.w.After(0, j.Stop)
				return
			}
			j.run = j.proc.Service.OpenRun(name, j.Token)
			begin(j)
		})
	}
	return j
}

// ask runs within a step, and then outside one.
func (j *Job) ask(kind once.Kind, seq int64, then func(once.Reply)) {
	w, name := j.proc.w, j.request.Name
	record := &w.history(name).record
	record.asked(kind, seq)
	j.Verdict = 0
	j.proc.Service.AskRun(j.run, kind, seq, func(reply once.Reply) {
		w.logf("%s asked %d of %s for %d: verdict %d", j, kind, name, seq, reply.Verdict)
		if j.Verdict = reply.Verdict; j.Held() && !record.explains(reply) && !w.historyLost {
			w.breach(fmt.Errorf("%s is told %+v, which the runs of %q so far don't explain: %+v", j, reply, name, *record))
		}
		w.After(0, func() { then(reply) })
	})
}

// Stop gives up, whatever is in flight.
func (j *Job) Stop() {
	j.Over = true
	j.proc.do(func() {
		if j.run != nil {
			j.proc.Service.CloseRun(j.run)
		}
	})
	j.Unlock()
}

// A record is what a name's number may be, by what its holders have asked and been told.
type record struct {
	possible []int64 // nil for only unrecorded
	late     []int64 // what requests that had no answer may still make it
}

func (r *record) asked(kind once.Kind, seq int64) {
	switch kind {
	case once.Forget:
		r.late = append(r.late, unrecorded)
	case once.Finish:
		r.late = append(r.late, seq)
	}
}

// explains reports whether a holder may be told this. Once a request is granted, no
// earlier one may take effect.
func (r *record) explains(reply once.Reply) (ok bool) {
	if r.possible == nil {
		r.possible = []int64{unrecorded}
	}
	req, all := reply.Request, slices.Concat(r.possible, r.late)
	switch {
	case reply.Verdict == once.Skipped:
		r.possible = []int64{reply.Job.Seq}
		return reply.Job.Seq >= req.Seq && slices.Contains(all, reply.Job.Seq)
	case reply.Verdict != once.Granted:
		return true
	case req.Kind == once.Claim:
		all = slices.DeleteFunc(all, func(seq int64) bool { return seq >= req.Seq })
	case req.Kind == once.Finish:
		all = []int64{req.Seq}
	default:
		all = []int64{unrecorded}
	}
	r.possible, r.late = all, nil
	return len(all) > 0
}

// runJobs has a node call Once and Forget, on names that others lock too. The numbers follow
// the time, so that callers often ask for the same.
func (x *exploration) runJobs(n *Node) {
	x.After(x.upTo(2*x.think), func() {
		if !x.busy || n.proc == nil && n.replica != nil {
			return
		}
		if n.proc == nil {
			x.runJobs(n)
			return
		}
		var j *Job
		if name := pick(x.World, x.names[:min(len(x.names), 2)]...); x.chance(0.2) {
			j = n.Forget(name)
		} else {
			j = n.Once(name, int64(x.now/x.TTL)+x.rand.Int64N(2), x.upTo(x.hold), x.chance(0.8))
		}
		if x.chance(x.impatient) {
			x.After(x.upTo(pick(x.World, x.TTL/16, x.TTL)), pick(x.World, j.Stop, j.Unlock))
		}
		var next func()
		next = func() {
			if j.Over || j.Ended {
				x.runJobs(n)
			} else {
				x.After(x.TTL/8, next)
			}
		}
		x.After(x.TTL/8, next)
	})
}

// finishJobs demands that a quiet cluster runs a job.
func (x *exploration) finishJobs() {
	if x.jobs && x.err == nil {
		j := pick(x.World, x.lockers()...).Once(x.names[0], int64(x.now/x.TTL)+2, 0, true)
		x.demand("a job to run", 20*x.TTL, func() bool {
			x.operate()
			return j.Over || j.Ended
		})
	}
}
