package fleet

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// ErrNewer marks a record of a later release, which may be waiting for this one to stop.
var ErrNewer = errors.New("this replica leaves it untouched")

// A watch is what one replica knows of the record.
type watch struct {
	record   *Record // nil until the first answer
	version  string
	current  bool // nothing suggests that it has changed since
	wentBack bool // the registry has an older record, and this is the one to put back
	seenAt   peer.Time

	renewedAt peer.Time // when it last saw a member renew

	// A break is a failed call, a gap between answers, or a renewal that is gone. Writes may be lost in one.
	brokenAt peer.Time // when the last ended
	// A stall is a gap between answers that is too short for a break, but may have hidden a quick failover.
	stalledAt peer.Time // when the last ended
	// A right that begins from nothing waits for putBackTime from the first answer, a break or a put-back.
	steadySince peer.Time
	// The end of a generation waits for the serial to stand. A backer counts from stoodSince, which is when this
	// replica first saw it after steadySince. Others go by waited, which includes what the record states, unless
	// that is doubted because it dates from before a break.
	stoodSince peer.Time
	waited     time.Duration
	doubted    bool

	busy          bool
	calledAt      peer.Time
	writing       *Record
	failed        bool  // a call has, since the last answer
	err, writeErr error // of the last read and the last write
	readAt        peer.Time
	delay         time.Duration // before that read, while it is backing off
	latency       time.Duration // of the last calls that succeeded
}

func (w *watch) replicas() int {
	if w.record == nil {
		return 1
	}
	return max(w.record.Replicas, 1)
}

// watched reports whether the record has been seen at t or later. If not, it has it read by then.
func (w *watch) watched(t peer.Time) bool {
	if w.seenAt < t {
		w.readAt = min(w.readAt, t)
	}
	return w.seenAt >= t
}

// take follows an answer, which is a break if it comes over maxGap after the last.
func (w *watch) take(now peer.Time, r *Record, version string, maxGap time.Duration) {
	old := w.record
	broken := old != nil && (w.failed || now-w.seenAt > maxGap || r.hasLost(old))
	if broken || w.failed {
		w.brokenAt = now
	}
	w.stalledAt = w.lastStall(now)
	if old == nil || broken || w.wentBack {
		w.steadySince = now
	}
	if w.steadySince == now || !r.continues(old) {
		w.stoodSince, w.waited, w.doubted = now, 0, broken
	} else {
		w.waited += now - w.seenAt
	}
	if w.doubted = w.doubted && r.Waited > w.waited; !w.doubted {
		w.waited = max(w.waited, r.Waited)
	}
	if old != nil && r.renews(old) {
		w.renewedAt = now
	}
	if version != w.version {
		w.writeErr = nil
	}
	w.record, w.version, w.current, w.seenAt = r, version, true, now
	w.failed, w.err = false, nil
	w.latency = min(now-w.calledAt, max(2*w.latency, soon)) // one call that hung says little of the next
}

// lastStall returns when the last stall ended, given an answer now.
func (w *watch) lastStall(now peer.Time) peer.Time {
	if now-w.seenAt > putBackTime {
		return now
	}
	return w.stalledAt
}

// justRead reports whether the registry has answered in this step. A write that follows at once seldom meets
// another's.
func (w *watch) justRead(now peer.Time) bool { return w.seenAt == now }

// Got answers [Env.Get]. The record is nil if it is absent.
func (m *Machine) Got(r *Record, version string, err error) {
	w := &m.registry
	w.busy = false
	if err == nil {
		m.observe(r, version)
	} else {
		w.err, w.failed, w.current = err, true, false
	}
	if errors.Is(err, ErrNewer) {
		m.stopMember()
	}
	m.pace()
}

// Swapped answers [Env.Swap]. Conflict is set if the record had another version.
func (m *Machine) Swapped(version string, conflict bool, err error) {
	w := &m.registry
	w.busy, w.current, w.writeErr = false, false, nil
	acknowledged := err == nil && !conflict
	if m.member != nil && m.member.renewing {
		m.renewed(w.writing, acknowledged)
	}
	if acknowledged {
		m.observe(w.writing, version)
	} else if !conflict {
		w.writeErr, w.failed = err, true
	}
	m.pace()
	if conflict {
		w.readAt = m.now
	}
}

// observe takes a record that was read, or written.
func (m *Machine) observe(r *Record, version string) {
	w := &m.registry
	if r == nil {
		r = &Record{Ended: true, Owed: m.cfg.FirstWait}
	}
	w.wentBack = m.supersedes(r)
	if w.wentBack {
		putBack := *m.joined
		putBack.Waited, r = 0, &putBack
	}
	w.take(m.now, r, version, m.timeout()+m.readGap())
	m.contacts.follow(m.now, r, m.newcomer.elsewhere)
	if me := m.member; me != nil && (r.Generation != me.generation || r.Ended || r.excludes(me.Entry)) {
		m.stopMember()
	}
	m.join(r)
}

// supersedes reports whether this replica knows r to be of the past. A generation that seems to have ended
// while its majority has the right was ended by an old list of members.
func (m *Machine) supersedes(r *Record) bool {
	if m.joined == nil || r.Generation != m.joined.Generation {
		return m.joined != nil && r.Generation < m.joined.Generation
	}
	me := m.member
	return r.Ended && me != nil && m.votes() && m.facts.Member.Quorum() && m.now < m.right().Until &&
		!r.excludes(me.Entry)
}

// timeout is longer on a replica that has nothing to renew.
func (m *Machine) timeout() time.Duration {
	if m.member != nil {
		return callTime(m.cfg.Lease)
	}
	return patientCallTime(m.cfg.Lease)
}

// patience has a member go on reading while a call hangs. The registry may come back from an outage with an
// old record, which must be put right within [putBackTime].
func (m *Machine) patience() Patience {
	p := Patience{Timeout: m.timeout()}
	if m.member != nil && m.member.started {
		p.Recheck = max(checkGap(m.cfg.Lease), 4*m.registry.latency)
	}
	return p
}

// readGap is the longest time between two reads. The more replicas there are, the less each reads.
func (m *Machine) readGap() time.Duration {
	if m.member != nil {
		return checkGap(m.cfg.Lease)
	}
	return min(5*soon+time.Duration(m.registry.replicas())*soon/2, 3*settleTime)
}

// pace sets the time of the next read.
func (m *Machine) pace() {
	w := &m.registry
	w.delay = min(max(2*w.delay, soon), m.readGap())
	if m.member != nil && !w.failed {
		w.delay = m.readGap()
	}
	w.readAt = m.now + w.delay
}

// call makes the next call of the registry, if one is due. After a failure that is a read.
// A replica that is served, and has no vacancy to fill, makes none.
func (m *Machine) call() {
	w := &m.registry
	if w.busy {
		m.due(w.calledAt + slowCall)
		return
	}
	m.newcomer.beforeCall = m.newcomer.recent(m.now - m.timeout())
	idle := w.record != nil && m.member == nil && m.inCluster() && !m.wanted()
	if w.current && m.now-w.seenAt <= m.timeout() {
		if next := m.nextWrite(); next != nil {
			m.permit() // a right that this write shortens must be short before it lands
			w.busy, w.calledAt, w.writing = true, m.now, next
			m.env.Swap(w.version, next, m.patience())
			return
		}
	}
	if idle {
		w.err, w.writeErr = nil, nil
	} else if m.due(w.readAt) {
		w.busy, w.calledAt = true, m.now
		m.env.Get(m.patience())
	}
}
