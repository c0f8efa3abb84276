package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
)

// keepBusy has n take one new name after another, for as long as its process runs.
func (s script) keepBusy(n *Node) {
	p := n.proc
	var next func()
	next = func() {
		if n.proc == p && p.Stopped() == nil {
			c := n.Lock(fmt.Sprint(n.ID, s.Now()))
			c.Decided = func() {
				s.After(10*s.Delay, c.Unlock)
				s.After(10*s.Delay, next)
			}
		}
	}
	next()
}

// Each member's last session, and perhaps a client's, dies with a wide record at every
// coordinator. The next member goes at the very moment that the last is ready.
func TestARollingRestartUnderLoadStopsNoOtherNames(t *testing.T) {
	for _, how := range []string{"close", "kill"} {
		for _, size := range []int{3, 5} {
			for _, clientDies := range []bool{false, true} {
				t.Run(fmt.Sprint(how, size, clientDies), func(t *testing.T) {
					s, m := newScript(t, "lin", size)
					x, y := s.longLived(), s.client()
					for _, n := range s.Nodes {
						s.keepBusy(n)
					}
					s.Run(s.TTL / 4)
					if clientDies {
						x.Crash()
					}
					rounds := 2
					if how == "kill" && size > 3 {
						rounds = 1 // a second crash is flapping, which moves the seats as well
					}
					for range rounds {
						for _, n := range m {
							if how == "close" {
								s.exit(n)
							}
							n.Kill()
							n.Start()
							s.expect(n.ID+" is ready promptly", s.Until(prompt, n.proc.Ready))
							s.keepBusy(n)
						}
						s.expectServed(y, "after a round")
					}
				})
			}
		}
	}
}

// With b down, a can't learn all its votes, but it serves the names that b has no say in.
func TestAMemberThatCannotRecallAllItsVotesIsReadyAllTheSame(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 5, TTL: time.Minute})
	a, b, x := m[0], m[1], s.longLived()
	s.lockNames(x, 24, prompt)
	x.Crash()
	b.Kill()
	a.Kill()
	s.rejoin(a)
	s.expect("it says why it is not ready", !a.proc.Ready() && a.proc.Unready() != "")
	s.expect("it is ready soon", s.Until(2*time.Second, a.proc.Ready))
}

// x's declaration trickles in, with no pause long enough to be a silence.
func TestASlowDeclarationDelaysOnlyItsOwnNames(t *testing.T) {
	for _, algorithm := range coordinated {
		t.Run(algorithm, func(t *testing.T) {
			s, m := newScriptFor(t, Config{Members: 3, Packet: 1, Settings: view.Settings{Algorithm: algorithm}})
			x, y := s.client(), s.client()
			held := s.lockNames(x, 2000, s.TTL/2)
			s.Intercept = func(from, _ *Node, _ *wire.Envelope) time.Duration {
				if from == x {
					return 20 * time.Millisecond
				}
				return 0
			}
			s.admin(y, membership.Add, s.spare())
			s.Run(prompt)
			s.expectServed(y, "meanwhile")
			h, _ := m[1].proc.Service.Holdup("")
			s.expect("it is still declaring", strings.Contains(h.Why, "a handover waits"))
			s.expectHeld(s.lockMany(y), false)
			s.expectHeld(held, true)
		})
	}
}

func TestALongButFastDeclarationIsNotReportedOn(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 2, Packet: 16, Settings: view.Settings{Algorithm: "centralized"}})
	s.awaitHeld(s.TTL, s.lockNames(s.client(), 20_000, 0))
	s.OnControl = func(_, _ *Node, msg control.Message) { s.expect("no report", msg.Kind != control.AskReport) }
	s.exit(m[0])
	s.Run(prompt / 3)
	h, _ := m[1].proc.Service.Holdup("")
	s.expect("it is still declaring", strings.Contains(h.Why, "a handover waits"))
	s.Run(s.TTL / 4)
}

// The member grants nothing while it waits, so the names that it shares with the heir stop.
func TestAMemberThatLeavesDoesNotWaitLongForADeadHeir(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 5, TTL: time.Minute})
	s.client().Crash()
	s.Intercept = func(from, _ *Node, e *wire.Envelope) time.Duration {
		sent := Messages(e)
		if from == m[1] && len(sent) > 0 && sent[0].Control != nil && sent[0].Control.Kind == control.Present {
			s.After(0, m[1].Crash)
		}
		return 0
	}
	m[0].Close()
	s.expect("it exits", s.Until(2*time.Second, func() bool { return m[0].proc == nil }))
	s.expect("the heir had died", m[1].proc == nil)
}
