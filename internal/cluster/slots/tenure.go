package slots

import (
	"cmp"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/store"
)

type phase uint8

const (
	claiming  phase = iota // its first write is not known to have happened
	waiting                // on probation
	running                // it has a member
	stopping               // which is closing
	releasing              // which has closed
)

// A tenure is one replica's time as a slot's host.
type tenure struct {
	phase  phase
	lease  time.Duration
	first  uint64 // the serial of its claim
	expiry peer.Time

	store   []store.Record // with the commit that is under way
	commit  uint64         // the first serial that has that commit, or 0
	writeAt peer.Time

	startedAt  peer.Time
	successor  Host
	releasedAt peer.Time // when it began to stop
}

func (t *tenure) hasMember() bool { return t.phase == running || t.phase == stopping }

func (m *Machine) claim(s *slot, proven bool) {
	s.tenure = &tenure{lease: m.lease(), first: m.serial + 1, expiry: m.now + term(m.lease())}
	if s.record != nil {
		s.tenure.store = s.record.Store
	}
	if proven {
		m.write(s, Running, m.cfg.Self)
	} else {
		m.write(s, Claimed, m.cfg.Self)
	}
}

func (m *Machine) write(s *slot, state State, h Host) {
	m.serial++
	r := &Record{Charter: m.proposal(), State: state, Host: h, Serial: m.serial, SentAt: m.now, Replicas: len(m.facts.Guests) + 1, Store: s.tenure.store}
	r.Charter.Lease = s.tenure.lease // a write that lands late must not shorten the others' wait
	if s.tenure.phase < running && s.record != nil {
		r.Replicas = max(r.Replicas, s.record.Replicas) // they have yet to connect
	}
	s.busy, s.calledAt, s.writing = true, m.now, r
	m.env.Swap(s.index, s.version, r, m.timeout(s))
}

// keep makes a host's next call: a write if one is due, and else a look at its record.
// After a failure it only looks, since a write that hangs can't be hedged.
func (m *Machine) keep(s *slot) {
	switch t := s.tenure; {
	case s.busy:
	case s.current && s.err == nil && m.due(t.writeAt):
		if t.phase == releasing {
			m.write(s, Free, t.successor)
		} else {
			m.write(s, Running, m.cfg.Self)
		}
	case m.due(s.readAt):
		m.read(s)
	}
}

// review follows what has just been observed of a slot that is hosted here.
func (m *Machine) review(s *slot, own bool) {
	t, r := s.tenure, s.record
	switch {
	case own && r.Serial >= t.first:
		m.renewed(s)
	case t.hasMember() && (r == nil || r.State != Running || r.Host == m.cfg.Self):
		// Only an emptied or restored registry shows this within the lease. No other
		// member has started, so the slot's true state is still the one here.
		t.writeAt = m.now
	default:
		if t.phase == releasing && t.successor != (Host{}) {
			m.env.Send(t.successor, Note{Kind: Yours, From: m.cfg.Self, Slot: s.index})
		}
		m.lose(s)
	}
}

// renewed follows a write that is known to have happened.
func (m *Machine) renewed(s *slot) {
	t, r := s.tenure, s.record
	t.expiry = r.SentAt + term(t.lease)
	switch {
	case t.phase == claiming && r.State == Claimed:
		t.phase, t.writeAt = waiting, m.now+probation(t.lease)
	case t.phase < running && r.State == Running:
		t.phase, t.startedAt, s.expectUntil = running, m.now, 0
		m.env.Locate(s.index, m.cfg.Self)
		m.env.Start(s.index, r)
	case t.commit != 0 && r.Serial >= t.commit:
		t.commit = 0
		m.env.Committed(s.index)
	}
	if t.hasMember() && t.commit == 0 {
		t.writeAt = r.SentAt + renewal(t.lease)
	}
}

// lose ends the tenure, if there is one.
func (m *Machine) lose(s *slot) {
	t := s.tenure
	if t == nil {
		return
	}
	if t.hasMember() {
		m.env.Abort(s.index)
	}
	if t.phase == releasing {
		m.moves.releasedAt = m.now
	}
	s.tenure, s.readAt = nil, min(s.readAt, m.now+soon)
}

// proposal returns the charter that this replica writes.
func (m *Machine) proposal() Charter {
	c := m.cfg.Options
	c.Lease, c.Settings = m.lease(), c.Settings.Or(m.cfg.Defaults)
	return cmp.Or(m.charter, c)
}
