package sim

import (
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// These tests restart or restore members. The world checks throughout that no name has two holders.

func restart(members ...*Node) {
	for _, n := range members {
		n.Kill()
	}
	for _, n := range members {
		n.Start()
	}
}

// outOfReach loses all that a node sends or is sent.
func (s script) outOfReach(n *Node) {
	s.drop(func(from, to *Node, _ *wire.Envelope) bool { return from == n || to == n })
}

// forgottenHolder returns a cluster whose members are all closed, with snapshots from before x
// joined and took "n". Their sessions in those had ended, so they have no lease to wait for.
func forgottenHolder(t *testing.T, algorithm string) (s script, m []*Node, x *Node, restore func()) {
	s, m = newScript(t, algorithm, 3)
	for _, n := range m {
		n.Close()
		s.await(n.ID+" has closed", func() bool { return n.proc == nil })
	}
	restore = snapshots(m)
	restart(m...)
	s.Settle()
	x = s.client()
	s.hold(x, "n")
	return s, m, x, restore
}

func TestRestoredMembersWaitForAHolderThatTheyHaveForgotten(t *testing.T) {
	for _, algorithm := range coordinated {
		t.Run(algorithm+", out of reach", func(t *testing.T) {
			s, m, x, restore := forgottenHolder(t, algorithm)
			s.outOfReach(x)
			restore()
			s.hold(m[0], "n")
		})
		// Neither the floors of the views nor the counts of commits show x that anything is amiss.
		t.Run(algorithm+", in reach", func(t *testing.T) {
			s, m, x, restore := forgottenHolder(t, algorithm)
			for range 20 {
				s.admin(m[0], membership.Evict, m[0])
			}
			s.hold(x, "other")
			s.Intercept = func(_, to *Node, e *wire.Envelope) time.Duration {
				e.CommitsAtStart = max(e.CommitsAtStart, 1<<20)
				return 0
			}
			s.wrongClocks = true
			for _, n := range m {
				n.ClockError = -time.Hour
			}
			restore()
			s.hold(m[0], "n")
		})
	}
}

func TestRestoredMembersWaitForALeaderThatTheyHaveForgotten(t *testing.T) {
	s, m, x, restore := forgottenHolder(t, "lin")
	x.Stand(true)
	s.await("x leads", func() bool { return x.Leader().Self })
	s.outOfReach(x)
	restore()
	s.Run(s.TTL / 4)
	term := m[2].proc.View().Term
	s.Run(s.TTL / 4)
	s.expect("no view names a leader meanwhile", m[2].proc.View().Term == term)
	s.await("c leads", func() bool { return m[2].Leader().Self })
}

// The snapshots are from within a quarantine, and the members then restart with them again and again.
func TestEachRestartOfAMajorityBeginsTheQuarantineAgain(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	restart(m...)
	s.Run(s.TTL * 7 / 8)
	restore := snapshots(m)
	s.Settle()
	x := s.client()
	s.hold(x, "n")
	s.outOfReach(x)
	restore()
	for range 3 {
		s.Run(s.TTL / 8)
		began := m[0].proc.View().Quarantine
		restart(m...)
		s.Run(s.TTL / 8)
		s.expect("a new quarantine", m[0].proc.View().Quarantine > began)
	}
	s.hold(m[0], "n")
}

// c is cut off while x joins and locks. Then a and b are restored, and only a comes back at first.
func TestAMajorityThatWasDownTogetherNeedNotComeBackTogether(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3})
	a, b, c := m[0], m[1], m[2]
	snapshot := a.Snapshot()
	s.outOfReach(c)
	x := s.NewClient()
	x.Stand(true)
	s.hold(x, "n")
	s.outOfReach(x)
	b.Kill()
	a.Restore(snapshot)
	a.Start()
	s.await("a quarantine", func() bool { return c.proc.View().Quarantine != 0 })
	s.hold(c, "n")
}

// The same, but so quickly that c has yet to miss b.
func TestARestoredMemberAndOneThatLagsChooseNoViewAlone(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3})
	a, b, c := m[0], m[1], m[2]
	snapshot := a.Snapshot()
	s.outOfReach(c)
	x := s.NewClient()
	x.Stand(true)
	s.hold(x, "n")
	s.outOfReach(x)
	b.Crash()
	a.Kill()
	a.Restore(snapshot)
	a.Start()
	s.hold(c, "n")
}

// b comes back and goes again while c, for which it is long gone, is cut off.
func TestAMemberThatIsLongGoneMayHaveSeenWhatARestoredOneForgot(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3})
	a, b, c := m[0], m[1], m[2]
	s.exit(b)
	s.Run(2 * s.TTL)
	snapshot := a.Snapshot()
	s.outOfReach(c)
	b.Start()
	x := s.NewClient()
	s.hold(x, "n")
	s.outOfReach(x)
	b.Kill()
	a.Kill()
	a.Restore(snapshot)
	a.Start()
	s.hold(c, "n")
}

// Only c has accepted a view that names the leader x. Then a and b name y, and a forgets that.
func TestAViewThatWasPlannedBeforeARestoreBeginsNoTerm(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, Hosted: true})
	a, b, c, x, y := m[0], m[1], m[2], s.client(), s.client()
	proposed := false
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		accept := e.Paxos != nil && e.Paxos.Phase == paxos.Accept
		proposed = proposed || accept
		return accept && to != c || from == x && to != c
	})
	x.Stand(true)
	s.await("c proposes", func() bool { return proposed })
	s.Run(s.TTL / 64)
	snapshot := a.Snapshot()
	s.drop(func(from, to *Node, _ *wire.Envelope) bool { return from == c || to == c || from == x || to == x })
	y.Stand(true)
	s.await("y leads", func() bool { return y.Leader().Self })
	s.outOfReach(y)
	b.Kill()
	a.Kill()
	a.Restore(snapshot)
	a.Start()
	s.await("the view is chosen", func() bool { return c.proc.View().Doubted || a.proc.View().Doubted })
	s.await("x leads", func() bool { return x.Leader().Self })
}

// c counts a quarantine, and is cut off. The others are then restored, and begin one in a view of the same number.
func TestTheCountOfOneQuarantineEndsNoOther(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, c := m[0], m[2]
	restore := snapshots(m[:2])
	restart(m...)
	s.Run(s.TTL / 16)
	s.Partition(c)
	s.Run(2 * s.TTL)
	restore()
	s.Run(s.TTL / 16)
	for range 3 { // so that they have gone further than c
		x := s.NewClient()
		s.await(x.ID+" joins", func() bool { return x.proc.Session() != 0 })
	}
	s.expect("the same number", a.proc.View().Quarantine == c.proc.View().Quarantine)
	s.Heal()
	s.Run(s.TTL / 2)
	s.expect("the quarantine goes on", a.proc.View().Quarantine != 0)
}

// c stays in a quarantine that the others have ended, and x needs its promises.
func TestAMemberThatLagsInAQuarantineRenewsLaterSessions(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	restart(m...)
	s.await("a quarantine", func() bool { return m[2].proc.View().Quarantine != 0 })
	s.sever(m[2], m[0])
	s.sever(m[2], m[1])
	x := s.NewClient()
	s.Run(2 * s.TTL)
	held := s.hold(x, "n")
	m[1].Crash()
	s.Run(2 * s.TTL)
	s.expect("x keeps its lock", held.Held())
}

// c remembers a quarantine, but it may have ended without c.
func TestARestartBesideOneMemberBeginsTheQuarantineAgain(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	restart(m...)
	s.Run(s.TTL / 2)
	first := s.View().LastQuarantine
	m[1].Kill()
	restart(m[0])
	s.await("another quarantine", func() bool { return s.View().LastQuarantine != first })
}

func TestHoldersKeepTheirLocksThroughAQuarantine(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held := s.hold(x, "n")
	restart(m...)
	s.Run(s.TTL / 8)
	waiter := x.Lock("other")
	s.Run(s.TTL * 3 / 4)
	s.expect("nothing new is granted", waiter.waiting() && !x.proc.Ready())
	s.expect("it says why", strings.Contains(x.proc.Problem(), "a majority of the members has restarted"))
	s.expect("that ends after a TTL", s.Until(s.TTL/4, waiter.Held) && held.Held())
}

// Each member comes back to find one of the others slow to answer.
func TestARollingRestartBeginsNoQuarantine(t *testing.T) {
	for _, members := range []int{2, 3, 5} {
		s, m := newScript(t, "lin", members)
		for i, n := range m {
			slow := m[(i+1)%members]
			s.Intercept = func(from, to *Node, _ *wire.Envelope) time.Duration {
				if from == slow && to == n {
					return s.TTL / 16
				}
				return 0
			}
			n.Close()
			s.await(n.ID+" has closed", func() bool { return n.proc == nil })
			n.Start()
			s.expect(n.ID+" is soon ready", s.Until(s.TTL/2, n.proc.Ready) && s.View().Quarantine == 0)
		}
	}
}

// No process lives for as long as the quarantine lasts.
func TestAQuarantineEndsThoughTheMembersRestartInTurn(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	restart(m...)
	for i, n := range m {
		s.After(time.Duration(i+1)*s.TTL/5, func() { s.loop(n, 3*s.TTL/5) })
	}
	s.await("a quarantine", func() bool { return s.View().Quarantine != 0 })
	s.expect("it ends", s.Until(3*s.TTL/2, func() bool { return s.View().Quarantine == 0 }))
}

// b votes for x, is restored before any member has heard of that commit, and is asked by y. c never hears from x.
func TestARestoredVoterWaitsForThoseWhoseVotesItMayHaveForgotten(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c, x, y := m[0], m[1], m[2], s.client(), s.client()
	s.Run(s.TTL)
	snapshot := b.Snapshot()
	s.drop(func(from, to *Node, e *wire.Envelope) bool { return between(e, x, c) || from == b && to != x })
	held := x.Lock("n")
	s.Run(s.TTL / 64)
	s.expect("x holds", held.Held())
	b.Kill()
	b.Restore(snapshot)
	b.Start()
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		return between(e, x, c) || between(e, x, b) || between(e, b, x) || from == b && to == x || between(e, y, a)
	})
	rival := y.Lock("n")
	s.Run(2 * s.TTL)
	s.expect("y waits", held.Held() && rival.waiting())

	// x then shows b that it has served from a disk which went back, and b takes no chances.
	s.Intercept = nil
	s.await("every session is evicted", func() bool { return held.Ended })
}

// Its disk has x's votes by name, but x is in reach and can say for itself.
func TestARestartedCoordinatorAwaitsTheRestOfASlowDeclaration(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 1, Packet: 1})
	x, y := s.longLived(), s.client()
	s.lockMany(x)
	s.exit(m[0])
	begun := false
	s.drop(func(from, _ *Node, e *wire.Envelope) bool {
		declares := from == x && len(Messages(e)) > 0
		drop := declares && begun
		begun = begun || declares && Messages(e)[0].Algorithm.Kind == alg.Held
		return drop
	})
	s.rejoin(m[0])
	s.Run(2 * s.TTL)
	s.expect("other names wait", begun && s.served(y, 24) == 0)
	s.Intercept = nil
	s.hold(y, "other")
}
