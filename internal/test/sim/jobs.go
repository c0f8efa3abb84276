package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/once"
)

var (
	errJobFailed = errors.New("the job failed")
	errPanic     = errors.New("the job panicked")
)

// jobWorld is a world's part in jobs.
type jobWorld struct {
	callers  []*Job // that have not returned
	periodic *schedule

	records map[string]storedJobs // in the registry, by key
	swaps   int
}

// An outcome is how a call of a job's function ends.
type outcome int

const (
	succeeds outcome = iota
	fails
	panics
	vanishes // the caller and its lock are gone without a word, but its process lives
	kills    // its process
)

// A Job is a caller of Once, Every or Forget. It runs the steps that ship as a coroutine, and is
// their [once.Caller] and [once.Holder]. It runs only between its process's steps.
type Job struct {
	Ran    bool // it has called the function
	Over   bool
	Result error

	proc *process
	name string
	work func(seq int64) (takes time.Duration, o outcome)

	lock      *Call // nil unless it wants or has the lock
	session   alg.Session
	cancelled bool
	gone      bool

	resume func() (struct{}, bool)
	halt   func()
	yield  func(struct{}) bool
}

// Once starts a run that takes a while, and then succeeds or fails.
func (n *Node) Once(name string, seq int64, takes time.Duration, ok bool) *Job {
	o := fails
	if ok {
		o = succeeds
	}
	return n.job(name, func(j *Job) error {
		j.work = func(int64) (time.Duration, outcome) { return takes, o }
		since := j.record().mark()
		ran, err := once.Once(j, name, seq)
		if !ran && err == nil {
			j.check(j.record().skipped(seq, since), "skips", seq)
		}
		return err
	})
}

// Forget starts to forget a name.
func (n *Node) Forget(name string) *Job {
	return n.job(name, func(j *Job) error { return once.Forget(j, name) })
}

// job starts a caller on a running node.
func (n *Node) job(name string, steps func(*Job) error) *Job {
	w, j := n.w, &Job{proc: n.proc, name: name}
	w.jobWorld.callers = append(w.jobWorld.callers, j)
	j.resume, j.halt = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != any(errPanic) {
				w.failf("%s panics in a job: %v", j.proc, cause)
			}
			w.logf("%s returns from the job %s: %v", j.proc, name, j.Result)
			j.Over = true
			w.jobWorld.callers = slices.DeleteFunc(w.jobWorld.callers, func(other *Job) bool { return other == j })
		}()
		j.yield = yield
		j.Result = steps(j)
	})
	j.wake(0)
	j.poll()
	return j
}

// wake has the caller look at what it waits for, once d has passed and its process is not paused.
func (j *Job) wake(d time.Duration) {
	p := j.proc
	p.w.After(d, func() {
		if p.alive() && p.pausedUntil > p.w.now {
			j.wake(p.pausedUntil - p.w.now)
		} else {
			j.resume()
		}
	})
}

// poll lets the caller notice what nothing tells it of, such as the end of its lock or its process.
func (j *Job) poll() {
	j.proc.w.After(j.proc.ttl/4, func() {
		if !j.Over {
			j.wake(0)
			j.poll()
		}
	})
}

// Stop cancels the call's context.
func (j *Job) Stop() {
	j.cancelled = true
	j.wake(0)
}

// Unlock takes the caller's lock away, if it has one.
func (j *Job) Unlock() {
	if j.lock != nil {
		j.lock.Unlock()
	}
}

// stopJobs ends every caller at once, so that no coroutine outlives the world.
func (w *World) stopJobs() {
	for _, j := range slices.Clone(w.jobWorld.callers) {
		j.cancelled = true
		j.halt()
	}
}

// wait yields until cond holds, or else giveUp returns an error.
func (j *Job) wait(cond func() bool, giveUp func() error) error {
	for j.proc.alive() && !j.gone {
		if cond() {
			return nil
		}
		if err := giveUp(); err != nil {
			return err
		}
		if !j.yield(struct{}{}) {
			break
		}
	}
	return errs.ErrClosed
}

// interrupted returns why the waits of a [once.Waiter] fail, or nil.
func (j *Job) interrupted() error {
	switch {
	case j.lock != nil && j.lock.Token != 0 && j.Err() != nil:
		return j.Err()
	case j.cancelled:
		return context.Canceled
	}
	return j.proc.Stopped()
}

// after returns a condition that holds once d has passed by the process's clock, and wakes the caller then.
func (j *Job) after(d time.Duration) func() bool {
	end := j.Now() + d
	j.wake(time.Duration(float64(d)/j.proc.rate) + 2) // past rounding
	return func() bool { return j.Now() >= end }
}

// TTL implements [once.Waiter].
func (j *Job) TTL() time.Duration { return j.proc.ttl }

// Now implements [once.Waiter].
func (j *Job) Now() peer.Time { return j.proc.clock() }

// ClusterTime implements [once.Waiter].
func (j *Job) ClusterTime() (unix time.Duration, err error) {
	err = j.wait(func() bool {
		j.proc.do(func() { unix = j.proc.ClusterTime() })
		return unix != 0
	}, j.interrupted)
	return unix, err
}

// Sleep implements [once.Waiter].
func (j *Job) Sleep(d time.Duration) error { return j.wait(j.after(d), j.interrupted) }

// Ask implements [once.Waiter].
func (j *Job) Ask(r once.Request) (once.Reply, error) {
	if err := j.interrupted(); err != nil {
		return once.Reply{}, err
	}
	return j.ask(r, j.interrupted)
}

// AskWithin implements [once.Holder].
func (j *Job) AskWithin(r once.Request, limit time.Duration) (once.Reply, error) {
	late := j.after(limit)
	return j.ask(r, func() error { return errorIf(late(), context.DeadlineExceeded) })
}

// AskPatiently implements [once.Holder].
func (j *Job) AskPatiently(r once.Request) (once.Reply, error) {
	var late func() bool
	return j.ask(r, func() error {
		if late == nil && j.interrupted() != nil {
			late = j.after(j.TTL())
		}
		return errorIf(late != nil && late(), context.DeadlineExceeded)
	})
}

func errorIf(cond bool, err error) error {
	if cond {
		return err
	}
	return nil
}

func (j *Job) ask(r once.Request, giveUp func() error) (reply once.Reply, err error) {
	p, answered := j.proc, false
	if !p.alive() || j.gone {
		return reply, errs.ErrClosed
	}
	var abandon func() string
	acknowledge := j.record().asked(r)
	p.do(func() {
		abandon = p.Service.AskJobs(r, func(answer once.Reply) {
			p.w.logf("%s asked %d of %s: verdict %d, %+v", p, r.Kind, j.name, answer.Verdict, answer.Job)
			reply, answered = answer, true
			acknowledge(answer)
			j.wake(0)
		})
	})
	if err = j.wait(func() bool { return answered }, giveUp); err != nil {
		p.do(func() { abandon() })
	}
	return reply, err
}

// Hold implements [once.Caller].
func (j *Job) Hold(name string, f func(once.Holder) error) error {
	if !j.proc.alive() {
		return errs.ErrClosed
	}
	lock := j.proc.node.Lock(name)
	j.lock, lock.Decided = lock, func() { j.wake(0) }
	defer func() {
		lock.Unlock()
		j.lock = nil
	}()
	if err := j.wait(func() bool { return !lock.waiting() }, j.interrupted); err != nil {
		return err
	}
	if lock.Token == 0 {
		return j.Err()
	}
	j.session = j.proc.Session()
	return f(j)
}

// Token implements [once.Holder].
func (j *Job) Token() int64 { return j.lock.Token }

// Session implements [once.Holder].
func (j *Job) Session() alg.Session { return j.session }

// Err implements [once.Holder].
func (j *Job) Err() error {
	if !j.lock.Ended && !j.proc.leased() {
		j.proc.do(func() {})
	}
	switch {
	case !j.lock.Ended:
		return nil
	case j.lock.Err == nil: // the world has unlocked it
		return errs.ErrLost
	}
	return j.lock.Err
}

// Call implements [once.Holder]. The function pays no heed to its context.
func (j *Job) Call(seq int64) error {
	j.Ran = true
	j.proc.w.logf("%s runs %s for %d", j.proc, j.name, seq)
	j.check(j.record().ran(seq), "runs", seq)
	takes, o := j.work(seq)
	if err := j.wait(j.after(takes), func() error { return nil }); err != nil {
		return err
	}
	switch o {
	case succeeds:
		return nil
	case panics:
		panic(errPanic)
	case vanishes:
		j.gone = true
	case kills:
		j.proc.node.Kill()
	}
	return errJobFailed
}
