package slots

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Kind is what a note says.
type Kind uint8

// The kinds.
const (
	Offer  Kind = iota + 1 // would the receiver take this slot?
	Accept                 // it would
	Yours                  // it is being released to the receiver, or has been
)

// A Note goes from one replica to another. It only saves time: the registry decides.
type Note struct {
	Kind Kind
	From Host
	Slot int
}

// moves is the state of handing slots to others.
type moves struct {
	offered   map[Host]peer.Time // until when each has an offer
	nextOffer peer.Time

	leaveBy    peer.Time // never, unless it is leaving
	calmAt     peer.Time // when it stops waiting for all slots to serve
	releasedAt peer.Time
}

// Leave starts to give up all slots.
func (m *Machine) Leave() {
	m.moves.leaveBy, m.moves.calmAt = m.now+m.cfg.Patience, m.now+settleTime
	clear(m.moves.offered)
}

func (m *Machine) leaving() bool { return m.moves.leaveBy != never }

// Left reports whether the replica may exit. It stays a moment after a release, to tell
// those who dial the slot where it has gone.
func (m *Machine) Left() bool {
	if !m.leaving() {
		return false
	}
	for i := range m.slots {
		if s := &m.slots[i]; s.tenure != nil || m.now < s.expectUntil {
			return m.now >= m.giveUpAt()
		}
	}
	return m.moves.releasedAt == 0 || m.now >= m.moves.releasedAt+2*answerTime
}

// giveUpAt is when a replica that leaves stops waiting for the registry.
func (m *Machine) giveUpAt() peer.Time { return m.moves.leaveBy + m.moveTime() + callTime(m.lease()) }

// Receive handles a note.
func (m *Machine) Receive(n Note) {
	if n.Slot < 0 || n.Slot >= Count {
		return
	}
	switch s := &m.slots[n.Slot]; n.Kind {
	case Offer:
		if !m.leaving() && m.mayHost() && m.Failure() == nil {
			// Should it begin to leave now, it must stay to pass the slot on.
			s.expectUntil = max(s.expectUntil, m.now+settleTime)
			m.env.Send(n.From, Note{Kind: Accept, From: m.cfg.Self, Slot: n.Slot})
		}
	case Accept:
		if s == m.nextToMove() && m.now < m.moves.offered[n.From] {
			m.env.Send(n.From, Note{Kind: Yours, From: m.cfg.Self, Slot: n.Slot})
			m.release(s, n.From)
		}
	case Yours:
		if s.tenure == nil {
			s.expectUntil, s.readAt, s.delay = m.now+callTime(m.lease()), m.now, 0
			m.env.Locate(n.Slot, m.cfg.Self)
		}
	}
}

func (m *Machine) release(s *slot, successor Host) {
	s.tenure.phase, s.tenure.successor, s.tenure.releasedAt = stopping, successor, m.now
	m.moves.calmAt, m.moves.nextOffer = m.now+2*m.moveTime(), 0
	clear(m.moves.offered)
	m.env.Locate(s.index, successor)
	m.env.Stop(s.index)
}

// move gives up the slots that should not stay here.
func (m *Machine) move() {
	if m.leaving() {
		m.due(m.giveUpAt())
		m.due(m.moves.releasedAt + 2*answerTime)
	}
	for i := range m.slots {
		switch s := &m.slots[i]; {
		case s.tenure == nil:
		case s.tenure.phase > running && m.leaving() && m.due(s.tenure.releasedAt+m.moveTime()+callTime(m.lease())):
			m.lose(s) // the registry is not answering, so the others will wait for the lease
		case s.tenure.phase == waiting && m.leaving():
			s.tenure.phase, s.tenure.writeAt, s.tenure.releasedAt = releasing, m.now, m.now
		case s.tenure.phase != running:
		case m.useless() || m.leaving() && (m.due(m.moves.leaveBy) || m.alone()):
			m.release(s, Host{})
		}
	}
	if s := m.nextToMove(); s != nil && m.due(m.moves.nextOffer) {
		m.offer(s)
	}
}

// alone reports whether no replica is left that could take a slot, or that needs the
// cluster in order to leave it.
func (m *Machine) alone() bool {
	for i := range m.slots {
		if t := m.slots[i].tenure; t != nil && t.phase == running && m.due(t.startedAt+settleTime) {
			return len(m.facts.Guests) == 0
		}
	}
	return false
}

// nextToMove returns the slot that may be handed over now, if any. Slots move one at a
// time and while all serve, so that a majority stays up. Only a replica that is leaving
// loses patience with that.
func (m *Machine) nextToMove() (next *slot) {
	if slices.Min(m.facts.Health[:]) < Serving && (!m.leaving() || !m.due(m.moves.calmAt)) {
		return nil
	}
	worst := 0
	for i := range m.slots {
		s := &m.slots[i]
		if s.tenure != nil && s.tenure.phase > running {
			return nil
		}
		if c := m.crowding(i, m.facts.Hosts[i]); c >= worst && (!m.leaving() || m.Expiry(i) != 0) {
			next, worst = s, c
		}
	}
	if next == nil || m.Expiry(next.index) == 0 || next.err != nil || next.writeErr != nil {
		return nil
	}
	return next
}

// crowding ranks a host for a slot by how many other slots would fail with it: first on
// its machine, and then in its process.
func (m *Machine) crowding(slot int, h Host) (rank int) {
	for i, other := range m.facts.Hosts {
		if i != slot && other.machine() == h.machine() {
			rank += Count
		}
		if i != slot && other == h {
			rank++
		}
	}
	return rank
}

// offer asks the best guests that have not been asked lately, and more of them each time.
// The newest come first, since a deploy replaces them last.
func (m *Machine) offer(s *slot) {
	o := &m.moves
	maps.DeleteFunc(o.offered, func(_ Host, until peer.Time) bool { return until <= m.now })
	limit, stands := m.crowding(s.index, m.cfg.Self), m.lease()/4
	if m.leaving() {
		limit, stands = Count*Count, 2*settleTime
	}
	var best []Host
	for _, g := range slices.Backward(m.facts.Guests) {
		switch c := m.crowding(s.index, g); {
		case o.offered[g] != 0:
			m.due(o.offered[g])
		case c < limit:
			best, limit = []Host{g}, c
		case c == limit && len(best) > 0 && len(best) <= len(o.offered):
			best = append(best, g)
		}
	}
	for _, g := range best {
		if o.offered == nil {
			o.offered = make(map[Host]peer.Time)
		}
		o.offered[g], o.nextOffer = m.now+stands, m.now+answerTime
		m.env.Send(g, Note{Kind: Offer, From: m.cfg.Self, Slot: s.index})
	}
	m.due(o.nextOffer)
}
