// Package ledger is a Lin coordinator's durable memory: which sessions may have
// its vote for which names. It outlives epochs and sessions.
//
// It guarantees that a vote which [Ledger.Recorded] allows is covered on disk until it is
// released, by one of two kinds of record. A named record is the session (8 bytes,
// big-endian), then the name. It is erased a while after its last use, so locking a name
// again needs no commit. A wide record is the session alone, and covers every name, so
// locking new names needs none either. It is erased once the session takes no more.
//
// A wide record tells a restarted coordinator little, so a vote that lasts is soon listed
// by name as well.
package ledger

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/store"
)

// Linger is how long an unused record is kept, and how long a vote may go unlisted.
const Linger = time.Second

// sweepGap gathers erasures, which would otherwise each cost a commit.
const sweepGap = Linger / 8

type subject struct {
	name    string
	session alg.Session
}

type record struct {
	subject
	key      uint64         // 0 while it is unlisted
	written  journal.Ticket // the commit with this record, or with the wide one while it is unlisted
	unlisted *compact.Element[unlistedVote]
	covered  bool // a wide record on disk stands for this one until that commit

	mutex  uint32 // the Mutex whose use of the record the fields below describe
	uses   int32
	queued bool          // it is in Ledger.idle
	reused bool          // it has been used since it was queued, so it goes round once more
	due    time.Duration // when its turn in that queue comes
}

// An unlistedVote is a record that only a wide one stands for on disk.
type unlistedVote struct {
	record *record
	due    time.Duration // when it is to be listed
}

// A Ledger implements algorithms.Ledger on a journal.
type Ledger struct {
	journal  *journal.Journal
	records  compact.Table[subject, record]
	idle     []*record                  // by due time
	unlisted compact.List[unlistedVote] // by due time
	wides    wides
	exiting  bool // see [Ledger.ListAll]
	nextKey  uint64
	now      time.Duration

	epoch, complete uint64      // the current one, and the last whose handover completed
	mutex           uint32      // numbers the Mutexes that the ledger has been handed to
	adopting        func() bool // a walk over the records of earlier Mutexes; nil once it is done
}

// Load returns the ledger that the stored records describe.
func Load(j *journal.Journal, stored []store.Record) (*Ledger, error) {
	l := &Ledger{journal: j, nextKey: journal.FirstVoteKey, wides: wides{quiet: Quiet}}
	for _, r := range stored {
		switch {
		case r.Key == journal.HandoverKey && len(r.Value) == 8:
			l.complete = binary.BigEndian.Uint64(r.Value)
		case isVote(r):
			s := subject{string(r.Value[8:]), alg.Session(binary.BigEndian.Uint64(r.Value))}
			switch {
			case s.name == "" && l.wides.bySession.Get(s.session) == nil:
				l.wides.add(s.session, r.Key).inherited = true
			case s.name != "" && l.records.Get(s) == nil:
				*l.records.Add(s) = record{subject: s, key: r.Key}
			default:
				return nil, errors.New("a vote is recorded twice")
			}
			l.nextKey = max(l.nextKey, r.Key+1)
		case r.Key == journal.HandoverKey || r.Key >= journal.FirstVoteKey:
			return nil, errors.New("a vote's record is malformed")
		}
	}
	return l, nil
}

// isVote reports whether r is a well-formed vote. Later keys count up from its own, and must not wrap.
func isVote(r store.Record) bool {
	return r.Key >= journal.FirstVoteKey && r.Key <= math.MaxInt64 && len(r.Value) >= 8
}

// Reset erases every record and the mark of the last handover, for a member whose store
// can't be trusted. No Mutex may use the ledger again before Begin.
func (l *Ledger) Reset() {
	for r := range l.records.All() {
		if r.unlisted == nil {
			l.journal.Erase(r.key, r.written)
		}
	}
	for w := range l.wides.bySession.All() {
		l.journal.Erase(w.key, w.written)
	}
	l.journal.Put(journal.HandoverKey, nil)
	*l = Ledger{journal: l.journal, nextKey: l.nextKey, now: l.now, wides: wides{quiet: Quiet}}
}

// Begin hands the ledger to a new Mutex, which has recorded nothing yet. It
// reports whether this epoch's handover has already completed here, in which
// case this is a restart within the epoch.
func (l *Ledger) Begin(epoch uint64) (complete bool) {
	l.epoch, l.idle = epoch, nil
	l.mutex++
	l.adopting = l.records.Walk(func(r *record) {
		if r.mutex != l.mutex {
			l.adopt(r)
			l.eraseLater(r)
		}
	})
	if l.complete != epoch {
		l.ResolveFunc(func(alg.Session) bool { return true }) // a handover will bring the truth
	}
	return l.complete == epoch
}

// adopt makes r a record of the current Mutex, and forgets any use of it by an earlier one.
func (l *Ledger) adopt(r *record) {
	if r.mutex != l.mutex {
		r.mutex, r.uses, r.queued = l.mutex, 0, false
	}
}

// Advance tells the time.
func (l *Ledger) Advance(now time.Duration) { l.now = now }

// CompleteHandover records that the handover is complete. It reaches the disk no earlier
// than the declared votes; a restart before then repeats the handover.
func (l *Ledger) CompleteHandover() {
	l.complete = l.epoch
	l.journal.Put(journal.HandoverKey, binary.BigEndian.AppendUint64(nil, l.epoch))
}

// Recovered implements algorithms.Ledger.
func (l *Ledger) Recovered(visit func(name string, s alg.Session)) func() (more bool) {
	if l.complete != l.epoch {
		return func() bool { return false } // a handover will bring the truth
	}
	return l.records.Walk(func(r *record) { visit(r.name, r.session) })
}

// Record implements algorithms.Ledger. A session's first new name is listed in the commit
// that widens it, so that a session which keeps to one name soon needs no wide record.
func (l *Ledger) Record(name string, s alg.Session) {
	if l.exiting {
		l.RecordHeld(name, s)
		return
	}
	r := l.records.Get(subject{name, s})
	if r == nil {
		r = l.add(name, s)
		w := l.wides.bySession.Get(s)
		if w == nil {
			l.list(r)
			w = l.widen(s)
		} else {
			r.written = w.written
			r.unlisted = &compact.Element[unlistedVote]{Value: unlistedVote{r, (l.now + Linger).Truncate(sweepGap)}}
			l.unlisted.Push(r.unlisted)
		}
		l.wides.use(w, l.now)
	}
	l.adopt(r)
	r.uses++
}

// RecordHeld implements algorithms.Ledger.
func (l *Ledger) RecordHeld(name string, s alg.Session) {
	r := l.records.Get(subject{name, s})
	if r == nil {
		r = l.add(name, s)
	}
	if r.key == 0 {
		l.list(r)
	}
	l.adopt(r)
	r.uses++
}

func (l *Ledger) add(name string, s alg.Session) *record {
	r := l.records.Add(subject{name, s})
	r.subject = subject{name, s}
	return r
}

// list writes a record by name.
func (l *Ledger) list(r *record) {
	if r.unlisted != nil {
		r.unlisted.Remove()
		r.unlisted, r.covered = nil, l.journal.Durable(r.written)
	}
	value := binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(r.name)), uint64(r.session))
	r.key = l.newKey()
	r.written = l.journal.Put(r.key, append(value, r.name...))
}

func (l *Ledger) newKey() uint64 {
	l.nextKey++
	return l.nextKey - 1
}

// Recorded implements algorithms.Ledger.
func (l *Ledger) Recorded(name string, s alg.Session) bool {
	r := l.records.Get(subject{name, s})
	return r.covered || l.journal.Durable(r.written)
}

// Release implements algorithms.Ledger.
func (l *Ledger) Release(name string, s alg.Session) {
	r := l.records.Get(subject{name, s})
	r.uses--
	// A record that was never listed has nothing on disk to save. But until all records have been
	// adopted, a vote of an earlier Mutex may rest on it.
	worthless := r.unlisted != nil && !r.queued && l.adopting == nil
	switch {
	case r.uses > 0:
	case worthless:
		l.erase(r)
	default:
		l.eraseLater(r)
	}
}

func (l *Ledger) erase(r *record) {
	l.records.Delete(r.subject)
	if r.unlisted != nil {
		r.unlisted.Remove()
	} else {
		l.journal.Erase(r.key, r.written)
	}
}

// eraseLater queues an unused record for Sweep.
func (l *Ledger) eraseLater(r *record) {
	r.reused = r.queued
	if !r.queued {
		r.queued, r.due = true, (l.now + Linger).Truncate(sweepGap)
		l.idle = append(l.idle, r)
	}
}

// SweepDue reports whether Sweep has anything to do.
func (l *Ledger) SweepDue() bool {
	return l.adopting != nil || l.listDue() || l.narrowDue() || l.eraseDue()
}

func (l *Ledger) listDue() bool {
	return l.unlisted.Len() > 0 && (l.exiting || l.unlisted.Front().due <= l.now)
}
func (l *Ledger) eraseDue() bool { return len(l.idle) > 0 && l.idle[0].due <= l.now }

// Sweep is a task that lists the votes which have lasted for about Linger, and erases the
// wide records of quiet sessions, and the named ones which have been unused for about
// Linger, or at most twice that. It must run only while a Mutex accounts for the records
// in use.
func (l *Ledger) Sweep() (more bool) {
	switch {
	case l.adopting != nil:
		if more := l.adopting(); !more {
			l.adopting = nil
		}
	case l.listDue(): // before the wide record that covers it can go
		l.list(l.unlisted.Front().record)
	case l.narrowDue():
		l.narrow()
	case l.eraseDue():
		l.sweepIdle()
	}
	return l.SweepDue()
}

func (l *Ledger) sweepIdle() {
	r := l.idle[0]
	l.idle[0], l.idle, r.queued = nil, l.idle[1:], false
	if len(l.idle) == 0 {
		l.idle = nil
	}
	switch {
	case r.uses > 0:
	case r.reused:
		l.eraseLater(r)
	default:
		l.erase(r)
	}
}

// Len returns the number of votes on record, plus one for each wide record that may be on disk.
func (l *Ledger) Len() int { return l.records.Len() + l.wides.bySession.Len() + l.erasing() }
