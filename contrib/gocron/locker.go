package peerlockcron

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock"
)

// patience bounds the wait for a lock. Without it, a scheduler would outwait the
// lease of a node that died just after a run, and repeat that run.
func patience(ttl time.Duration) time.Duration { return ttl / 4 }

// A Locker is a [gocron.Locker] that locks "gocron/job/" plus the job's name.
// Jobs that share a name take turns, and stay with one scheduler, so each scheduler must
// have them all. Without [gocron.WithName], the name is that of the job's function.
type Locker struct {
	node *peerlock.Node
	ttl  time.Duration

	mu      sync.Mutex
	owned   map[string]*ownership // by name
	trying  map[string]bool       // names whose locks are being asked for
	waiting map[jobID]bool        // for their turns
	changed *sync.Cond
}

// A jobID tells apart the jobs of one name by the context that gocron keeps for each, which
// ends when the job is removed or updated, or its scheduler stops.
type jobID struct {
	name string
	done <-chan struct{}
}

// An ownership is a name whose jobs stay with this scheduler. Its locker's mutex guards it.
type ownership struct {
	lock      *peerlock.Lock
	scheduled map[jobID]func() bool // each stops the watch on its job's context
	running   context.Context       // of the job that runs now, or nil
	lastRun   time.Time             // when that ended
}

// runsAnother reports whether a different job is running. One that has ended may be the same,
// since an update or a restart gives a job a new ID.
func (o *ownership) runsAnother(job jobID) bool {
	return o != nil && o.running != nil && o.running.Done() != job.done && o.running.Err() == nil
}

// NewLocker returns a Locker for one scheduler.
func NewLocker(node *peerlock.Node) *Locker {
	l := &Locker{
		node: node, ttl: node.Status().TTL,
		owned: make(map[string]*ownership), trying: make(map[string]bool), waiting: make(map[jobID]bool),
	}
	l.changed = sync.NewCond(&l.mu)
	return l
}

// Lock claims this tick of a job, and the later ones until ctx ends. The error is
// [peerlock.ErrLocked] if another scheduler has the job, or the last run is still going.
func (l *Locker) Lock(ctx context.Context, name string) (gocron.Lock, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	job := jobID{name, ctx.Done()}
	if l.waiting[job] {
		return nil, peerlock.ErrLocked
	}
	defer context.AfterFunc(ctx, l.wakeWaiters)()
	for l.waiting[job] = true; ctx.Err() == nil && (l.trying[name] || l.owned[name].runsAnother(job)); {
		l.changed.Wait()
	}
	delete(l.waiting, job)
	o := l.owned[name]
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case o != nil && o.running != nil:
		return nil, peerlock.ErrLocked
	case o == nil || ending(o.lock):
		lock, err := l.try(ctx, name)
		if err != nil {
			return nil, err
		}
		o = &ownership{lock: lock, scheduled: make(map[jobID]func() bool)}
		l.owned[name] = o
		whenEnding(lock, func() { l.review(name, o) })
	}
	if o.running = ctx; o.scheduled[job] == nil {
		o.scheduled[job] = context.AfterFunc(ctx, func() {
			l.mu.Lock()
			delete(o.scheduled, job)
			l.mu.Unlock()
			l.review(name, o)
		})
	}
	return &run{locker: l, name: name, ownership: o}, nil
}

func (l *Locker) wakeWaiters() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Broadcast()
}

// RunNow is [gocron.Job.RunNow] for a job of this Locker's scheduler, but fails if the job would not
// run there. The error is [peerlock.ErrLocked] if another scheduler has it. A run that is under way
// on this one is waited for.
func (l *Locker) RunNow(ctx context.Context, job gocron.Job) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The job stays here for a TTL after this empty run, so gocron's own call of Lock gets it too.
	empty, err := l.Lock(ctx, job.Name())
	if err == nil {
		err = empty.Unlock(ctx)
	}
	if err != nil {
		return fmt.Errorf("peerlockcron: %q can't run on this scheduler: %w", job.Name(), err)
	}
	return job.RunNow()
}

// try lets go of the mutex while it waits.
func (l *Locker) try(ctx context.Context, name string) (*peerlock.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, patience(l.ttl))
	defer cancel()
	l.trying[name] = true
	l.mu.Unlock()
	lock, err := l.node.TryLock(ctx, "gocron/job/"+name)
	l.mu.Lock()
	delete(l.trying, name)
	l.changed.Broadcast()
	return lock, err
}

// review gives up a name that can't stay. That waits for a TTL after its last run, or a
// scheduler that is behind would repeat it.
func (l *Locker) review(name string, o *ownership) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.running != nil || len(o.scheduled) > 0 && !ending(o.lock) {
		return
	}
	if wait := l.ttl - time.Since(o.lastRun); wait > 0 {
		time.AfterFunc(wait, func() { l.review(name, o) })
		return
	}
	for _, unwatch := range o.scheduled {
		unwatch()
	}
	if l.owned[name] == o {
		delete(l.owned, name)
	}
	_ = o.lock.Unlock() // a loss after the run is no news
}

// A run is one tick of one job.
type run struct {
	locker    *Locker
	name      string
	ownership *ownership
	ended     sync.Once
}

// Unlock ends the run, and keeps the job. It returns the reason if the lock ended during the run.
func (r *run) Unlock(context.Context) error {
	l, o := r.locker, r.ownership
	r.ended.Do(func() {
		l.mu.Lock()
		o.running, o.lastRun = nil, time.Now()
		l.changed.Broadcast()
		l.mu.Unlock()
		l.review(r.name, o)
	})
	return o.lock.Err()
}
