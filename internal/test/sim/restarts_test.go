package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// loop restarts n again and again, until the test ends.
func (s script) loop(n *Node, period time.Duration) {
	n.Kill()
	n.Start()
	s.After(period, func() { s.loop(n, period) })
}

func TestALeaseEndsAlthoughEveryMemberKeepsRestarting(t *testing.T) {
	for _, running := range []int{2, 3} {
		s, m := newScript(t, "lin", 3)
		x := s.NewClient()
		x.Kill()
		x.TTL = 4 * s.TTL
		x.Start()
		s.hold(x, "n")
		dead, survivor := x.proc.Session(), s.hold(s.client(), "other")
		x.Crash()
		m[2].Crash()
		for _, n := range m[:running] {
			s.After(s.upTo(s.TTL/2), func() { s.loop(n, s.TTL/2) })
		}
		s.expect("the dead session is dropped", s.Until(3*x.TTL, func() bool { return !s.View().Has(dead) }))
		s.expect("a live one is not", survivor.Held())
	}
}

func TestAMemberThatDiesAsSoonAsItIsHeardHoldsUpNoView(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	c, number := m[2], s.View().Number
	c.Kill()
	s.drop(func(from, _ *Node, e *wire.Envelope) bool { return from == c && e.Paxos != nil })
	c.Start()
	s.Run(s.TTL / 64)
	c.Crash()
	s.expect("a view is chosen before it is missed", s.Until(s.TTL/4, func() bool { return s.View().Number > number }))
}

// noteSilence leaves b's disk with a note on a holder that a can't hear, and then stalls
// it. The holder lives on the promises of b and c.
func noteSilence(t *testing.T) (s script, b, x *Node, held *Call) {
	s, m := newScript(t, "centralized", 3)
	b, x = m[1], s.client()
	held = s.hold(x, "n")
	s.sever(x, b)
	s.Run(s.TTL / 2)
	b.StallDisk(20 * s.TTL)
	s.Heal()
	s.Run(s.TTL / 4)
	s.sever(x, m[0])
	s.Run(2 * s.TTL)
	s.expect("no renewal waits for the disk", held.Held())
	return s, b, x, held
}

func TestANoteThatOutlivedARenewalCostsNoLock(t *testing.T) {
	s, b, x, held := noteSilence(t)
	b.Kill()
	b.StallDisk(0)
	s.sever(x, b)
	b.Start()
	s.Run(s.TTL / 16)
	s.Heal()
	s.sever(x, s.Nodes[0])
	s.Run(3 * s.TTL)
	s.expect("the lock is still held", held.Held())
}

// The world checks that no view drops a session that still has its lease.
func TestAWrongGuessOnlyBarsASession(t *testing.T) {
	s, b, x, held := noteSilence(t)
	id := x.proc.Session()
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == x && e.News != nil })
	s.sever(x, b)
	s.loop(b, s.TTL/4)
	b.StallDisk(0)
	s.await("the session is barred", func() bool { return !s.View().Has(id) || s.View().Session(id).Evicting })
	s.expect("its lease has yet to end", held.Held())
	s.await("it is dropped", func() bool { return !s.View().Has(id) })
}

func TestABarredSessionsNoteCountsOnlyUnderItsMembers(t *testing.T) {
	s, m := newScript(t, "lin", 4)
	x := s.client()
	id := x.proc.Session()
	x.Crash()
	m[0].Admin(membership.Evict, x)
	s.Run(s.TTL / 2)
	s.admin(m[0], membership.Remove, m[3])
	for _, n := range m[:3] {
		s.loop(n, s.TTL/4)
	}
	s.Run(s.TTL * 7 / 8)
	s.expect("the session stays for a TTL", s.View().Has(id))
	s.await("it is dropped", func() bool { return !s.View().Has(id) })
}

func TestAFlappingMemberLosesItsSeatAndRank(t *testing.T) {
	for _, backend := range catalog.Backends {
		t.Run(backend.Name, func(t *testing.T) {
			s, m := newScript(t, backend.Name, 4)
			s.loop(m[3], s.TTL*3/2)
			s.Run(3 * s.TTL)
			epoch := s.View().Epoch
			for range 16 {
				calls := s.lockMany(m[0])
				s.expectHeld(calls, true)
				for _, c := range calls {
					c.Unlock()
				}
				s.expect("c leads", m[0].Leader().ID == "c")
				s.Run(s.TTL / 8)
			}
			for _, seat := range catalog.Seats(s.View()) {
				s.expect("d has no seat", seat.ID != "d")
			}
			s.expect("there is no handover", s.View().Epoch == epoch)
		})
	}
}

func TestMembersThatAllFlapStillServe(t *testing.T) {
	for _, backend := range catalog.Backends {
		s, m := newScript(t, backend.Name, 4)
		for i := range 3 {
			restart(m...)
			s.Run(s.TTL * 5 / 4)
			s.expect(fmt.Sprint(backend.Name, " serves after restart ", i), s.Until(s.TTL/4, m[i].Lock("n").Held))
		}
		m[0].Kill()
		m[0].Start()
		s.await(backend.Name+" takes a member back that is no worse than the rest", m[0].Lock("other").Held)
	}
}

func TestCleanExitsAreNoFlapping(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	for range 3 {
		m[2].Close()
		s.Run(s.TTL / 4)
		m[2].Start()
		s.Run(s.TTL / 4)
		s.expect("c has its seat and leads", len(catalog.Seats(s.View())) == 3 && m[0].Leader().ID == "c")
	}
}
