package slots

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A slot is what one replica knows of a record.
type slot struct {
	index int

	known   bool
	current bool    // nothing suggests that the record has changed since
	record  *Record // nil if it is absent
	version string
	since   peer.Time // when this version was first seen
	seenAt  peer.Time // and last
	written uint64    // this replica's writes with a lower serial are known to be superseded

	up        bool
	downSince peer.Time // or since it has had its present host, if that is later
	renewedAt peer.Time // when that host was last seen to have written again

	busy          bool
	calledAt      peer.Time
	writing       *Record
	err, writeErr error // of the last read and the last write
	readAt        peer.Time
	delay         time.Duration // before that read, while it is backing off

	expectUntil peer.Time // its host has chosen this replica as its successor
	shunUntil   peer.Time
	tenure      *tenure // nil unless this replica hosts it, or is trying to
}

// own reports whether r is this replica's latest write. An earlier one is from a backup.
func (m *Machine) own(s *slot, r *Record) bool {
	return r != nil && r.State != Free && r.Host == m.cfg.Self && r.Serial >= s.written
}

// observe takes a record that was read, or written.
func (m *Machine) observe(s *slot, r *Record, version string) {
	changed := !s.known || version != s.version
	// After a long gap, the same version may have come back with a backup.
	if changed || m.now-s.seenAt > m.lease()/2 {
		s.since = m.now
	}
	switch old := s.record; {
	case !changed:
	case r != nil && old != nil && r.Host == old.Host && r.State == old.State && m.now-s.seenAt <= m.lease()/2:
		s.renewedAt = m.now // after a long gap, the write may be an old one
	default:
		s.downSince, s.delay = m.now, 0
	}
	if changed {
		s.writeErr = nil
	}
	s.known, s.current, s.record, s.version, s.seenAt = true, true, r, version, m.now
	own := m.own(s, r)
	if own {
		s.written = r.Serial
	} else if changed {
		s.written = m.serial + 1 // all its writes so far were of versions that are now gone
	}
	if s.tenure != nil {
		m.review(s, own)
	}
	if r == nil || s.tenure != nil && !own {
		return
	}
	// A claim on probation may be about to be undone, and its charter with it.
	if s.index == 0 && (r.State != Claimed || m.charter.Lease == 0) {
		if m.refusal = r.Charter.admits(m.cfg.Options); m.refusal == nil {
			m.charter = r.Charter
		}
	}
	if s.tenure == nil && !s.up && (r.State == Free || m.now >= s.expectUntil) {
		m.env.Locate(s.index, r.Host)
	}
}

// replicas estimates how many there are.
func (m *Machine) replicas() int {
	n := 1
	for i := range m.slots {
		if r := m.slots[i].record; r != nil {
			n = max(n, r.Replicas)
		}
	}
	return n
}

// noteHealth looks at the record of a slot that has gone down, though not all at once.
func (m *Machine) noteHealth(s *slot) {
	up := m.facts.Health[s.index] != Down
	if s.up && !up {
		s.downSince, s.delay = m.now, 0
		s.readAt = min(s.readAt, m.now+soon+m.upTo(time.Duration(m.replicas())*soon/10))
	}
	s.up = up
}

// pace sets the time of the next read. The more replicas there are, the less each reads.
func (m *Machine) pace(s *slot) {
	lease, n := m.lease(), m.replicas()
	backOff := func(limit time.Duration) {
		s.delay = min(max(2*s.delay, soon), limit)
		s.readAt = m.now + s.delay - m.upTo(s.delay/4)
	}
	switch failed := s.err != nil || s.writeErr != nil; {
	case s.tenure != nil && failed:
		backOff(check(lease))
	case s.tenure != nil:
		s.readAt, s.delay = m.now+check(lease), 0
	case s.up && !failed:
		s.readAt, s.delay = m.now+lease+m.upTo(time.Duration(n)*lease/8), 0
	default:
		backOff(min(5*soon+time.Duration(n)*soon/2, lease/4))
	}
}

func (m *Machine) timeout(s *slot) time.Duration {
	if t := s.tenure; t != nil && t.phase != claiming {
		return callTime(t.lease)
	}
	return callTime(max(m.lease(), DefaultLease))
}

// Hedge returns how often a read that is starting should be sent again while it has no
// answer, or 0 for never. A registry may come back from an outage with old records, and the
// host must see that within a probation, though the calls made in the outage still hang.
func (m *Machine) Hedge(slot int) time.Duration {
	if s := &m.slots[slot]; m.Expiry(slot) != 0 && (s.err != nil || s.writeErr != nil) {
		return check(s.tenure.lease)
	}
	return 0
}

func (m *Machine) read(s *slot) {
	s.busy, s.calledAt = true, m.now
	m.env.Get(s.index, m.timeout(s))
}

// watch reads the record of a slot that is not hosted here, and claims it when it may.
func (m *Machine) watch(s *slot) {
	if s.busy {
		m.due(s.calledAt + renewal(m.lease())) // from when it is a Problem
		return
	}
	if m.leaving() && m.due(s.expectUntil) {
		return
	}
	at, proven := m.claimable(s)
	switch ripe := m.due(max(at, s.shunUntil)); {
	case ripe && s.seenAt >= at-soon && m.now-s.seenAt <= m.lease()/2:
		m.claim(s, proven)
	case ripe || m.due(s.readAt):
		m.read(s)
	}
}

// claimable returns from when this replica may claim a slot, and whether it then has proof
// that no member runs. Without that, the claim is on probation.
func (m *Machine) claimable(s *slot) (at peer.Time, proven bool) {
	r := s.record
	if !s.current || s.err != nil || !m.mayHost() || s.index != 0 && m.charter.Lease == 0 {
		return never, false
	}
	switch {
	case r != nil && r.State == Free && r.Host == m.cfg.Self && m.now < s.expectUntil:
		at, proven = s.since, true
	case s.up:
		return never, false // its member runs, whatever the registry says
	case r == nil || m.own(s, r) || r.State == Free && (r.Host == Host{} || r.Host == m.cfg.Self):
		at = s.since
	case r.State == Free:
		at = s.since + m.moveTime() // its successor comes first
	default:
		at, proven = s.since+r.Charter.Lease, true
	}
	if m.facts.Unreachable {
		at += m.lease() // any other replica comes first
	}
	return at, proven
}

// mayHost reports whether this replica should take slots at all.
func (m *Machine) mayHost() bool {
	for i := range m.slots {
		if s := &m.slots[i]; !s.known || errors.Is(s.err, ErrUnreadable) {
			return false
		}
	}
	return m.cfg.Self.Addr != "" && m.refusal == nil && !m.useless()
}

// outOfReach reports whether a slot's host goes on renewing it, long after it was last heard.
func (m *Machine) outOfReach(s *slot) bool {
	return !s.up && s.tenure == nil && s.renewedAt > s.downSince+m.lease()/4 && m.now-s.renewedAt < m.lease()/2
}

// useless reports whether a slot is better off with another host: because a majority runs
// where this replica can't reach it, or because no other can reach this replica.
func (m *Machine) useless() bool {
	apart := 0
	for i := range m.slots {
		if s := &m.slots[i]; m.facts.Unreachable && s.up && s.tenure == nil {
			return true
		} else if m.outOfReach(s) {
			apart++
		}
	}
	return 2*apart > Count
}
