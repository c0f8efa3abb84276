package sim

import (
	"fmt"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// A step takes no time here, so its messages stand for its length.
func TestNoStepGrowsWithTheNames(t *testing.T) {
	const names, stride = 400, 8
	for _, backend := range catalog.Backends {
		t.Run(backend.Name, func(t *testing.T) {
			s, m := newScript(t, backend.Name, 3)
			held, rivals := s.lockNames(m[0], names, s.TTL/4), s.lockNames(m[1], names, s.TTL/4)
			var step uint64
			sent := 0
			count := func(from *Node, counts bool) {
				if s.steps != step {
					step, sent = s.steps, 0
				}
				if counts {
					sent++
					s.expect(fmt.Sprint("a short step on ", from.ID), sent <= 3*stride)
				}
			}
			s.OnMessage = func(from, _ *Node, msg alg.Message) {
				count(from, msg.Kind == alg.Held || msg.Kind == alg.Grant && m[0].proc == nil)
			}
			s.OnControl = func(from, _ *Node, msg control.Message) {
				if msg.Kind == control.Listing && from == m[0] {
					count(from, true)
					s.expect("at most one page in a step", sent == 1)
				}
			}
			for _, n := range m {
				n.proc.budget = stride
			}

			var listed []locks.Holder
			asker := m[1].proc
			asker.do(func() { asker.Service.Survey(survey.Query{}, func(h []locks.Holder) { listed = h }) })
			s.await("all are listed", func() bool { return len(listed) == names })
			m[2].Close()
			s.await("c has left", func() bool { return m[2].proc == nil })
			m[2].Start()
			m[2].proc.budget = stride
			s.Settle()
			s.Run(s.TTL)
			s.expectHeld(held, true)
			m[0].Crash()
			s.Run(2 * s.TTL)
			s.expectHeld(rivals, true)
		})
	}
}

func TestASlowDeclarationIsAwaited(t *testing.T) {
	for _, algorithm := range []string{"lin", "centralized", "token-ring"} {
		t.Run(algorithm, func(t *testing.T) {
			s, m := newScriptFor(t, Config{Members: 2, Settings: view.Settings{Algorithm: algorithm, Replicas: 1}})
			held, rivals := s.lockMany(m[0]), s.lockMany(m[1])
			s.dawdling = s.TTL / 32
			s.admin(m[1], membership.Add, s.spare())
			for _, h := range held[:8] { // before their turn to be declared
				h.Unlock()
			}
			s.Run(3 * s.TTL)
			s.expectHeld(held[8:], true)
			s.expectHeld(rivals[:8], true)
		})
	}
}

// Only a's disk knows what the silent x holds.
func TestNoVoteIsGivenWhileVotesAreLoading(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	a, x, y := m[0], s.client(), s.client()
	held, rivals := s.lockMany(x), s.lockMany(y)
	s.Run(2 * s.TTL) // until the wide records, which would hold everything back, are gone
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, a) })
	a.Kill()
	a.Start()
	s.dawdling = s.TTL / 32
	s.Run(4 * s.TTL)
	s.expectHeld(held, true)
	s.expectHeld(rivals, false)
}

// The second restart comes while x is still declaring for the first.
func TestACoordinatorHearsOfARequestOnce(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held := s.lockMany(x)
	s.dawdling = s.TTL / 32
	for range 2 {
		m[2].Kill()
		m[2].Start()
		s.Run(s.TTL / 8)
	}
	s.Run(4 * s.TTL)
	for _, h := range held {
		h.Unlock()
	}
	s.await("c forgets them all", func() bool { return !m[2].remembers() })
}

func TestManyLocksBringTheEndOfALeaseForward(t *testing.T) {
	const names = 1000
	s, m := newScript(t, "centralized", 3)
	s.Partition(m[0])
	s.Run(s.TTL / 16)
	idle := m[0].proc.Deadline()
	s.lockNames(m[0], names, s.TTL/4)
	s.expect("a microsecond for each", idle-m[0].proc.Deadline() == names*time.Microsecond)
}

func TestFreeingTheDeadDoesNotLookAtOthersNames(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	x := s.client()
	s.hold(x, "oldest")
	s.lockNames(m[0], 400, s.TTL/4)
	rival := m[0].Lock("oldest")
	s.dawdling = s.TTL / 32 // so that 400 pieces would take many TTLs
	x.Crash()
	s.await("the rival follows", rival.Held)
}
