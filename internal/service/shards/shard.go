package shards

import (
	"cmp"
	"time"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A function that returns by itself is started again after a pause, which doubles each time. It is back
// at the least after a run that has lasted as long as the most.
const (
	minPause = 250 * time.Millisecond
	maxPause = 8 * time.Second
)

// A phase is where a shard is in its round of lock, run and unlock.
type phase uint8

const (
	idle     phase = iota // it may be waiting for its lock
	running               // its function runs
	stopping              // and has been told to stop
	stuck                 // over a TTL ago
	pausing               // it returned before it was told to
	phases
)

// A shard is one that is in a worker's share, or whose function has yet to return.
type shard struct {
	worker  *Worker
	number  int
	inShare bool
	lock    *request

	phase phase
	since peer.Time // when the phase began
	pause time.Duration

	place compact.Element[*shard] // among those of its phase
	due   compact.Element[*shard]
}

func (s *shard) enter(p phase) {
	s.phase, s.since = p, s.worker.shards.cfg.Now()
	s.worker.inPhase[p].Push(&s.place)
}

func (s *shard) schedule() { s.worker.shards.dueShards.Push(&s.due) }

func (s *shard) working() bool { return running <= s.phase && s.phase <= stuck }

func (s *shard) wanted() bool { return s.inShare && s.worker.left == nil }

// lockChanged follows an event of the shard's lock. The function must hear of a loss at once, before any
// message goes out. There may be thousands to tell, so the rest waits.
func (s *shard) lockChanged() {
	if s.working() {
		s.worker.host.Lost(s.number, s.lock.err)
	}
	s.schedule()
}

// review takes the shard's next step.
func (s *shard) review() {
	w := s.worker
	switch {
	case s.working():
		if !s.wanted() || !s.lock.holds() {
			s.stop(cmp.Or(s.lock.err, w.left, errs.ErrNotHeld))
		}
	case !s.wanted():
		w.drop(&s.lock)
		s.place.Remove()
		s.due.Remove()
		w.byNumber.Delete(s.number)
		if w.byNumber.Len() == 0 {
			w.schedule()
		}
	case s.phase == pausing:
	case s.lock.holds():
		s.start()
	case s.lock == nil || s.lock.err != nil:
		w.drop(&s.lock)
		call := locks.Call{Kind: locks.Shard, Name: w.group.LockName(s.number), Label: w.label}
		s.lock = w.ask(call, s.lockChanged)
	}
}

func (s *shard) start() {
	w := s.worker
	s.enter(running)
	w.shards.owners.Assume(w.group.OwnerKey(s.number), s.lock.token, w.shards.cfg.Addr(), w.label)
	w.host.Start(s.number, s.lock.token)
}

// stop tells the function, and those who watch the owner. The lock keeps the next owner out until
// the function has returned.
func (s *shard) stop(reason error) {
	if s.phase == running {
		s.enter(stopping)
		s.worker.host.Stop(s.number, reason)
		s.resign()
	}
}

func (s *shard) resign() {
	w := s.worker
	w.shards.owners.Resign(w.group.OwnerKey(s.number), s.lock.token)
}

// finish follows the function's return. It unlocks even for a pause, so that each run has a greater token.
func (s *shard) finish() (early bool) {
	w, next := s.worker, idle
	if s.phase == running {
		s.resign()
	}
	if s.phase == running && s.wanted() && s.lock.holds() {
		if w.shards.cfg.Now()-s.since >= maxPause {
			s.pause = 0
		}
		next, s.pause = pausing, min(max(2*s.pause, minPause), maxPause)
	}
	s.enter(next)
	w.drop(&s.lock)
	s.schedule()
	return next == pausing
}

// tick ends a pause, or reports a function that ignores its context.
func (s *shard) tick() {
	cfg := &s.worker.shards.cfg
	switch elapsed := cfg.Now() - s.since; {
	case s.phase == pausing && elapsed >= s.pause:
		s.enter(idle)
		s.schedule()
	case s.phase == stopping && elapsed >= cfg.TTL:
		s.enter(stuck)
		s.worker.host.Overrun(s.number)
	}
}
