package peerlockcron

import (
	"context"
	"fmt"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock"
)

// maxLag is how far a new leader's clock may be behind the last run. Beyond that one of the
// clocks is taken to be wrong, or else a single run with a wrong year would stop every job.
const maxLag = time.Hour

// An Elector is a [gocron.Elector] whose leader is the holder of the lock
// "gocron/leader/" plus a group's name. It doesn't go by [peerlock.Node.Leader],
// which may be a member that runs no scheduler.
//
// The first scheduler to have a job due leads, until it is closed or loses the lock.
// Before a run it records its time with [peerlock.Node.Once], under "gocron/ran/" plus
// the group's name. The next leader runs nothing until its own clock has passed that.
type Elector struct {
	node   *peerlock.Node
	name   string
	record string
	ttl    time.Duration
	now    func() time.Time // the scheduler's clock

	// turn is held while asking, so that jobs due together get one answer. A wait for a
	// mutex would stop the time under testing/synctest.
	turn     chan struct{}
	lock     *peerlock.Lock
	recorded int64 // the Unix time of the last run under this lock, or 0
	lastRun  time.Time
	closed   bool
}

// NewElector returns an Elector for one scheduler. Schedulers that have the same
// jobs must give the same group.
func NewElector(node *peerlock.Node, group string) *Elector {
	return &Elector{
		node: node, name: "gocron/leader/" + group, record: "gocron/ran/" + group,
		ttl: node.Status().TTL, now: time.Now, turn: make(chan struct{}, 1),
	}
}

// IsLeader returns nil if this scheduler leads, and [peerlock.ErrLocked] if
// another does, or may have run this tick.
func (e *Elector) IsLeader(ctx context.Context) error {
	now := e.now().Unix() // before any wait, to be close to the tick
	ctx, cancel := context.WithTimeout(ctx, e.ttl)
	defer cancel()
	asking, cancel := context.WithTimeout(ctx, patience(e.ttl))
	defer cancel()
	defer e.takeTurn()()
	if e.closed {
		return peerlock.ErrClosed
	}
	if e.lock == nil || ending(e.lock) {
		lock, err := e.node.TryLock(asking, e.name)
		if err != nil {
			return err
		}
		e.lock, e.recorded = lock, 0
		whenEnding(lock, func() {
			defer e.takeTurn()()
			e.resign(lock)
		})
	}
	if e.recorded == 0 {
		if err := e.checkCaughtUp(ctx, now); err != nil {
			return err
		}
	}
	if now > e.recorded {
		if _, err := e.node.Once(ctx, e.record, now, func(context.Context, int64) error { return nil }); err != nil {
			return err
		}
		e.recorded = now
	}
	e.lastRun = time.Now()
	return e.lock.Err() // if it has passed on, the next leader may have missed the record
}

// RunNow is [gocron.Job.RunNow] for a job of this Elector's scheduler, but fails as
// [Elector.IsLeader] does if the job would not run there.
func (e *Elector) RunNow(ctx context.Context, job gocron.Job) error {
	if err := e.IsLeader(ctx); err != nil {
		return fmt.Errorf("peerlockcron: %q can't run on this scheduler: %w", job.Name(), err)
	}
	return job.RunNow()
}

// checkCaughtUp fails if an earlier leader has run a job at this time by its own clock, or later.
func (e *Elector) checkCaughtUp(ctx context.Context, now int64) error {
	switch last, _, err := e.node.Job(ctx, e.record); {
	case err != nil:
		return err
	case last.Seq < now-1: // gocron asks a little after the tick, which may have been in the second before
		return nil
	case last.Seq >= now+int64(maxLag/time.Second):
		return e.node.Forget(ctx, e.record)
	}
	return fmt.Errorf("peerlockcron: this scheduler's clock has yet to pass the last leader's last run: %w",
		peerlock.ErrLocked)
}

// Close lets another scheduler lead, from a TTL after the last job began. Call it
// after shutting the scheduler down, if the node is to stay open.
func (e *Elector) Close() {
	defer e.takeTurn()()
	if e.closed = true; e.lock != nil {
		e.resign(e.lock)
	}
}

func (e *Elector) takeTurn() (end func()) {
	e.turn <- struct{}{}
	return func() { <-e.turn }
}

// resign needs the turn.
func (e *Elector) resign(lock *peerlock.Lock) {
	time.AfterFunc(e.ttl-time.Since(e.lastRun), func() { _ = lock.Unlock() })
}
