package sim

import (
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func (s script) expectHoldup(n *Node, why string, ready bool) {
	s.t.Helper()
	h, _ := n.proc.Service.Holdup("")
	s.expect(n.ID+" says "+why+", and not "+h.Why, strings.Contains(h.Why, why) && (why == "") == (h.Why == ""))
	s.expect("the readiness of "+n.ID, n.proc.Ready() == ready && (n.proc.Unready() == "") == ready)
}

func TestOnlyAHoldupOfEveryNameMakesANodeUnready(t *testing.T) {
	for algorithm, ready := range map[string]bool{"centralized": true, "ricart-agrawala": false, "token-ring": false} {
		s, m := newScript(t, algorithm, 3)
		m[2].Kill()
		m[2].TTL = 4 * s.TTL
		m[2].Start()
		s.Settle()
		m[2].Crash()
		s.Run(s.TTL)
		s.expectHoldup(m[0], `"c" does not answer`, true)
		s.Run(s.TTL)
		s.expectHoldup(m[0], `"c" does not answer`, ready)
		s.Run(3 * s.TTL)
		s.expectHoldup(m[0], "", true)
	}
}

func TestARelayedMemberIsNoHoldup(t *testing.T) {
	s, m := newScript(t, "ricart-agrawala", 3)
	s.sever(m[0], m[2])
	s.Run(2 * s.TTL)
	s.expectHoldup(m[0], "", true)
}

func TestAnAbstainingCoordinatorShowsOnAClient(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	busy, x := s.clientWithTTL(4*s.TTL), s.client()
	s.lockMany(busy)
	busy.Crash()
	m[1].Kill()
	m[2].Kill()
	m[1].Start()
	s.Run(3 * s.TTL / 2) // past the quarantine
	s.expectHoldup(x, `waits for "`+busy.ID, false)
}

func TestAUsedUpRangeShows(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, Range: 8 * view.Step})
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Paxos != nil })
	s.lockNames(m[0], 1000, 2*s.TTL)
	s.expectHoldup(m[0], "range of tokens", false)
	s.Intercept = nil
	s.await("it is ready again", m[0].proc.Ready)
}
