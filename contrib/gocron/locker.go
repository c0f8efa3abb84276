package peerlockcron

import (
	"context"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock"
)

// patience bounds the wait for a lock. Without it, a scheduler would outwait the
// lease of a node that died just after a run, and repeat that run.
func patience(ttl time.Duration) time.Duration { return ttl / 4 }

// A Locker is a [gocron.Locker] that locks "gocron/job/" plus the job's name.
// Jobs that share a name stay with one scheduler, so each scheduler must have them
// all. Without [gocron.WithName], the name is that of the job's function.
type Locker struct {
	node *peerlock.Node
	ttl  time.Duration

	mu     sync.Mutex
	owned  map[string]*ownership // by name
	trying map[string]bool       // names whose locks are being asked for
	tried  *sync.Cond
}

// A jobID tells apart the jobs of one name. It is the Done channel of the context that gocron
// keeps for each job, which ends when the job is removed or updated, or its scheduler stops.
type jobID <-chan struct{}

// An ownership is a name whose jobs stay with this scheduler. Its locker's mutex guards it.
type ownership struct {
	lock      *peerlock.Lock
	scheduled map[jobID]func() bool // each stops the watch on its job's context
	running   map[jobID]context.Context
	lastRun   time.Time // when that ended
}

// mayBeRunning counts the run of any job that has ended, since an update or a restart
// gives the same job a new ID.
func (o *ownership) mayBeRunning(job jobID) bool {
	for id, ctx := range o.running {
		if id == job || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// NewLocker returns a Locker for one scheduler.
func NewLocker(node *peerlock.Node) *Locker {
	l := &Locker{node: node, ttl: node.Status().TTL, owned: make(map[string]*ownership), trying: make(map[string]bool)}
	l.tried = sync.NewCond(&l.mu)
	return l
}

// Lock claims this tick of a job, and the later ones until ctx ends. The error is
// [peerlock.ErrLocked] if another scheduler has the job, or the last run is still going.
func (l *Locker) Lock(ctx context.Context, name string) (gocron.Lock, error) {
	asking, cancel := context.WithTimeout(ctx, patience(l.ttl))
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.trying[name] { // or else jobs that are due together would refuse each other
		l.tried.Wait()
	}
	o, job := l.owned[name], jobID(ctx.Done())
	switch held := o != nil && o.lock.Err() == nil; {
	case held && o.mayBeRunning(job), !held && o != nil && len(o.running) > 0:
		return nil, peerlock.ErrLocked
	case !held:
		lock, err := l.try(asking, name)
		if err != nil {
			return nil, err
		}
		o = &ownership{lock: lock, scheduled: make(map[jobID]func() bool), running: make(map[jobID]context.Context)}
		l.owned[name] = o
		// A node that is closing ends its locks, and then waits for them.
		context.AfterFunc(lock.Context(), func() { l.review(name, o) })
	}
	if o.running[job] = ctx; o.scheduled[job] == nil {
		o.scheduled[job] = context.AfterFunc(ctx, func() {
			l.mu.Lock()
			delete(o.scheduled, job)
			l.mu.Unlock()
			l.review(name, o)
		})
	}
	return &run{locker: l, name: name, job: job, ownership: o}, nil
}

// try lets go of the mutex while it waits.
func (l *Locker) try(ctx context.Context, name string) (*peerlock.Lock, error) {
	l.trying[name] = true
	l.mu.Unlock()
	lock, err := l.node.TryLock(ctx, "gocron/job/"+name)
	l.mu.Lock()
	delete(l.trying, name)
	l.tried.Broadcast()
	return lock, err
}

// review gives up a name that can't stay. That waits for a TTL after its last run, or a
// scheduler that is behind would repeat it.
func (l *Locker) review(name string, o *ownership) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(o.running) > 0 || len(o.scheduled) > 0 && o.lock.Err() == nil {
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
	job       jobID
	ownership *ownership
	ended     sync.Once
}

// Unlock ends the run, and keeps the job. It returns the reason if the lock ended during the run.
func (r *run) Unlock(context.Context) error {
	l, o := r.locker, r.ownership
	r.ended.Do(func() {
		l.mu.Lock()
		delete(o.running, r.job)
		o.lastRun = time.Now()
		l.mu.Unlock()
		l.review(r.name, o)
	})
	return o.lock.Err()
}
