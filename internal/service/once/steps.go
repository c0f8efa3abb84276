package once

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A Waiter is how the steps wait. Each wait fails once the call is cancelled or its node is closing.
type Waiter interface {
	TTL() time.Duration
	// Now reads the node's own clock, which is steady.
	Now() peer.Time
	// ClusterTime waits until a majority of members has told the Unix time, which may jump.
	ClusterTime() (time.Duration, error)
	Sleep(time.Duration) error
	// Ask gives a request to the [Runner], and abandons it if the wait fails.
	Ask(Request) (Reply, error)
}

// A Caller is the host of one call.
type Caller interface {
	Waiter
	// Hold calls f under the name's lock, and unlocks even if f panics.
	Hold(name string, f func(Holder) error) error
}

// A Holder is a Caller under the lock. Its waits also fail once the lock has ended, with the reason.
type Holder interface {
	Waiter
	Token() int64
	Session() alg.Session
	// Err returns why the lock has ended, as of this instant.
	Err() error
	// Call runs the job's function.
	Call(seq int64) error

	// AskWithin is Ask, but waits for that long and no longer, whatever has ended.
	AskWithin(r Request, limit time.Duration) (Reply, error)
	// AskPatiently is Ask, but gives up only a TTL after Ask would.
	AskPatiently(Request) (Reply, error)
}

// Once calls the job's function under the name's lock, unless seq or a higher number has succeeded.
func Once(c Caller, name string, seq int64) (ran bool, err error) {
	needed := func(j view.Job, _ time.Duration) (int64, bool) { return seq, !j.Covers(seq) }
	for {
		reply, err := c.Ask(read(name))
		if err != nil || reply.Job.Covers(seq) {
			return false, err
		}
		err = c.Hold(name, func(h Holder) error {
			t, err := begin(h, reply.Job, needed)
			if t == nil {
				return err
			}
			ran = true
			return t.run()
		})
		if ran || !errors.Is(err, errs.ErrLost) { // until the function starts, the caller is only a waiter
			return ran, err
		}
	}
}

// A try is one call of a job's function, which is on record as open.
type try struct {
	holder  Holder
	job     view.Job
	beganAt peer.Time
}

// begin records that a try has begun, at the number that choose picks from the record and the
// cluster's time. It returns nil if choose picks none, and with any error.
//
// It starts from a record that was read before the wait for the lock. If that is out of date, the
// write conflicts, and brings the new one.
func begin(h Holder, early view.Job, choose func(j view.Job, unix time.Duration) (seq int64, ok bool)) (*try, error) {
	var err error
	name, reply := early.Name, Reply{Job: early}
	if early.Open() { // most likely the last holder has ended that try since
		reply, err = h.Ask(read(name))
	}
	for waited := false; err == nil; {
		var unix time.Duration
		if unix, err = h.ClusterTime(); err != nil {
			break
		}
		seen, now := reply.Job, h.Now()
		seq, ok := choose(lapsed(seen), unix) // this holder has the lock, so no other try is running
		if !ok {
			return nil, nil
		}
		// The open try may have succeeded, and its node may be about to get that through.
		if mayCover := seen.Open() && seen.Try.Seq >= seq; mayCover && !waited {
			waited = true
			if err = h.Sleep(lease.Silence(h.TTL())); err == nil {
				reply, err = h.Ask(read(name))
			}
			continue
		}
		if err = h.Err(); err != nil {
			break
		}
		reply, err = h.Ask(write(seen, begun(lapsed(seen), seq, h.Session(), h.Token(), unix)))
		switch {
		case err != nil:
		case reply.Verdict == Full:
			err = errFull(name, reply)
		case reply.Verdict == Done:
			if err = h.Err(); err == nil {
				return &try{holder: h, job: reply.Job, beganAt: now}, nil
			}
			tell(h, withdrawal(reply.Job), 0)
		default: // a conflict, so go round again with the reply's record
		}
	}
	return nil, err
}

func errFull(name string, reply Reply) error {
	limit := fmt.Sprintf("%d names of jobs, or %d KiB of them", view.MaxJobs, view.MaxJobBytes>>10)
	if reply.View == 0 {
		limit = fmt.Sprintf("%d names of jobs", MaxRegistryJobs)
	}
	return fmt.Errorf("peerlock: can't run %q: the cluster has reached its limit of %s; "+
		"put what varies into the number and not the name, and Forget names that are out of use", name, limit)
}

// unix returns the cluster's time by the node's own clock, since no member may be in reach.
func (t *try) unix() time.Duration { return t.job.Try.At + t.holder.Now() - t.beganAt }

// run calls the job's function, and records how that ended.
func (t *try) run() error {
	h := t.holder
	err := t.call()

	// Without its lock, the function may have run beside another, or stopped early. But a lock
	// that Close has ended still keeps others out.
	ended := h.Err()
	if err == nil && (ended == nil || errors.Is(ended, errs.ErrClosed)) {
		return t.succeed()
	}
	if ended != nil {
		err = errors.Join(err, ended)
	}
	t.fail(failed(t.job, err.Error(), t.unix()))
	return err
}

// call counts a panic as a death, and lets it go on.
func (t *try) call() error {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if cause == nil {
			t.fail(died(t.job, "the function ended its goroutine", t.unix()))
			return
		}
		t.fail(died(t.job, fmt.Sprint("panic: ", cause), t.unix()))
		panic(cause)
	}()
	err := t.holder.Call(t.job.Try.Seq)
	returned = true
	return err
}

// fail keeps the lock until the failure is on record, so that the next holder need not wonder. It
// does not keep the caller long for that, since the Runner sees the write through.
func (t *try) fail(next view.Job) {
	limit := t.holder.TTL()
	if errors.Is(t.holder.Err(), errs.ErrLost) {
		limit = 0
	}
	tell(t.holder, write(t.job, next), limit)
}

// tell makes a change whose reply does not matter, and waits for it up to a limit. The Runner sees it through.
func tell(h Holder, r Request, limit time.Duration) { _, _ = h.AskWithin(r, limit) }

func (t *try) succeed() error {
	reply, err := t.holder.AskPatiently(write(t.job, succeeded(t.job, t.unix())))
	if err == nil && !reply.Job.Covers(t.job.Try.Seq) {
		err = cmp.Or(t.holder.Err(), errors.New("its record has changed meanwhile, as when a backup is restored"))
	}
	if err != nil {
		return fmt.Errorf("peerlock: %q has run, but that may not be on record, so it may run again: %w",
			t.job.Name, err)
	}
	return nil
}

// Forget erases a name's record, under its lock. It asks for that even if it reads none, because
// an earlier erasure may not have reached a majority yet.
func Forget(c Caller, name string) error {
	return c.Hold(name, func(h Holder) error {
		reply, err := h.Ask(read(name))
		for err == nil {
			if err := h.Err(); err != nil {
				return err
			}
			if reply, err = h.Ask(erase(reply.Job)); reply.Verdict == Done {
				break
			}
		}
		return err
	})
}

// Find returns a name's record, and whether it has one. A try that is dead has been counted.
func Find(w Waiter, name string) (j view.Job, found bool, err error) {
	reply, err := w.Ask(read(name))
	return reply.counted(), reply.Found, err
}

// counted returns the record, with its open try as a failure if that is dead.
func (reply *Reply) counted() view.Job {
	if reply.Dead {
		return lapsed(reply.Job)
	}
	return reply.Job
}

// List returns every record, by name. Tries that are dead have been counted.
func List(w Waiter) ([]view.Job, error) {
	var jobs []view.Job
	for r, parts := (Request{Kind: Page}), 1; r.Part < parts; {
		reply, err := w.Ask(r)
		if err != nil {
			return nil, err
		}
		jobs, parts = append(jobs, reply.Jobs...), reply.Parts
		if reply.More {
			r.Job.Name = jobs[len(jobs)-1].Name
		} else {
			r = Request{Kind: Page, Part: r.Part + 1}
		}
	}
	slices.SortFunc(jobs, func(a, b view.Job) int { return cmp.Compare(a.Name, b.Name) })
	return jobs, nil
}
