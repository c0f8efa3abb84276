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
// Give every job a name of its own with [gocron.WithName].
type Locker struct {
	node *peerlock.Node
	ttl  time.Duration

	mu   sync.Mutex
	kept map[string]*run // by job: finished runs whose lock is still held
}

// NewLocker returns a Locker for one scheduler.
func NewLocker(node *peerlock.Node) *Locker {
	return &Locker{node: node, ttl: node.Status().TTL, kept: make(map[string]*run)}
}

// Lock claims this tick of a job. The error is [peerlock.ErrLocked] if another
// scheduler has it, or the last run is still going.
func (l *Locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	lock := l.reclaim(job)
	if lock == nil {
		ctx, cancel := context.WithTimeout(ctx, patience(l.ttl))
		defer cancel()
		var err error
		if lock, err = l.node.TryLock(ctx, "gocron/job/"+job); err != nil {
			return nil, err
		}
	}
	return &run{locker: l, job: job, lock: lock}, nil
}

// reclaim takes over the lock of the job's last run, if it is still held.
func (l *Locker) reclaim(job string) *peerlock.Lock {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.kept[job]
	if last == nil || last.lock.Err() != nil {
		return nil
	}
	delete(l.kept, job)
	last.release.Stop()
	last.reclaimed = true
	return last.lock
}

// A run is one tick of one job.
type run struct {
	locker *Locker
	job    string
	lock   *peerlock.Lock

	// Guarded by the locker's mutex.
	release   *time.Timer
	reclaimed bool
}

// Unlock ends the run, and releases the lock a TTL later. It returns the reason
// if the lock ended during the run.
func (r *run) Unlock(context.Context) error {
	l := r.locker
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.release == nil {
		l.kept[r.job], r.release = r, time.AfterFunc(l.ttl, r.expire)
	}
	return r.lock.Err()
}

// expire unlocks under the mutex, so that a tick at this very moment either
// reclaims the lock or finds it free.
func (r *run) expire() {
	l := r.locker
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kept[r.job] == r {
		delete(l.kept, r.job)
	}
	if !r.reclaimed {
		_ = r.lock.Unlock() // a loss after the run is no news
	}
}
