package sim

import (
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// The same ID is back on the ring, with none of its memory.
func TestANewCoordinatorSessionStartsANewEpoch(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x, y := s.client(), s.client()
	held := s.lockMany(x)
	m[1].Kill()
	m[1].Start()
	s.Settle()
	rivals := s.lockMany(y)
	s.expectHeld(held, true)
	s.expectHeld(rivals, false)
}

func TestNothingIsGrantedUntilAllHaveDeclared(t *testing.T) {
	for _, algorithm := range []string{"lin", "centralized", "token-ring"} {
		t.Run(algorithm, func(t *testing.T) {
			s, m := newScriptFor(t, Config{Members: 2, Settings: view.Settings{Algorithm: algorithm, Replicas: 1}})
			held, c := s.lockMany(m[0]), s.spare()
			rivals := s.lockMany(m[1])
			s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, m[0], c) })
			s.admin(m[1], membership.Add, c)
			s.Run(s.TTL)
			s.Intercept = nil
			s.Settle()
			s.expectHeld(held, true)
			for _, h := range held {
				h.Unlock()
			}
			s.Run(s.TTL / 4)
			s.expectHeld(rivals, true)
		})
	}
}

// b hears declarations for an epoch that it does not know of yet.
func TestAMessageWaitsForItsView(t *testing.T) {
	s, m := newScript(t, "centralized", 5)
	b, x := m[1], s.client()
	s.drop(func(_, to *Node, e *wire.Envelope) bool {
		if to == b {
			e.News = nil
		}
		return to == b && e.Paxos != nil
	})
	m[4].Close()
	s.Run(s.TTL / 4)
	s.Intercept = nil
	s.Settle()
	s.expectHeld(s.lockMany(x), true)
}

func TestACoordinatorThatIsBehindGivesNoVote(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b := m[0], m[1]
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == b && (e.News != nil || e.Paxos != nil) })
	s.NewClient()
	s.await("a has a later view", func() bool { return a.proc.View().Number > b.proc.View().Number })
	voted := false
	s.OnMessage = func(from, _ *Node, msg alg.Message) { voted = voted || from == b && msg.Kind == alg.Grant }
	s.lockMany(a)
	s.expect("b waits for the view", !voted)
	s.Intercept = nil
	s.await("b votes", func() bool { return voted })
}

// Grants are still on their way to x when the coordinator starts afresh, and y's
// requests reach it first.
func TestAMessageOfAnOldEpochIsDropped(t *testing.T) {
	s, m := newScript(t, "centralized", 1)
	a, x, y, b := m[0], s.client(), s.client(), s.spare()
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, a, x) })
	late, rivals := s.lockMany(x), s.lockMany(y)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, a, x) || between(e, x, a) })
	s.admin(a, membership.Add, b)
	s.Run(s.TTL / 4)
	s.Intercept = nil
	s.Run(s.TTL / 4)
	for i := range late {
		s.expect("exactly one holds", late[i].Held() != rivals[i].Held())
	}
}

// The new coordinator restarts before the holder's declaration has reached it.
func TestARestartRepeatsAnUnfinishedHandover(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 2, Settings: view.Settings{Replicas: 1}})
	x, y, c := s.client(), s.client(), s.spare()
	held, rivals := s.lockMany(x), s.lockMany(y)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, c) })
	s.admin(m[0], membership.Add, c)
	s.Run(s.TTL / 4)
	c.Kill()
	c.Start()
	s.Run(s.TTL / 4)
	s.Intercept = nil
	s.Settle()
	s.expectHeld(held, true)
	s.expectHeld(rivals, false)
}

func TestARestartedCoordinatorHonoursItsVote(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x, y := s.client(), s.client()
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, m[2]) })
	held := s.hold(x, "n")
	s.await("b has it by name alone", func() bool { return m[1].proc.Counts().Votes == 1 })
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, m[2]) || between(e, x, m[1]) })
	m[1].Kill()
	s.rejoin(m[1])
	s.Run(prompt)         // for the others to report on x
	m[0].Pause(s.TTL / 2) // so that b's vote decides
	rival, other := y.Lock("n"), y.Lock("other")
	s.Run(s.TTL / 2)
	s.expectHeld([]*Call{held, other}, true)
	s.expect("the rival waits", !rival.Held())
}

// x has a's vote, which a gives to the older y after a restart. With b's, x must
// not count two.
func TestARestartedCoordinatorsVoteIsForgotten(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c, x, y := m[0], m[1], m[2], s.client(), s.client()
	s.hold(x, "other") // puts its clock ahead
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		return between(e, y, a) || between(e, y, b) || between(e, x, b) || between(e, x, c)
	})
	older, younger := y.Lock("n"), x.Lock("n")
	s.Run(s.TTL / 16)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		return between(e, y, b) || between(e, x, b) || between(e, x, c) || between(e, x, a)
	})
	a.Kill()
	a.Start()
	s.Run(s.TTL / 4)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, y, b) || between(e, x, b) })
	s.await("the older wins", older.Held)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, y, b) })
	s.Run(s.TTL / 4)
	s.expect("the younger waits", !younger.Held())
	older.Unlock()
	s.await("and follows", younger.Held)
}

// No clock is stored with the votes. The view that admits the restarted
// coordinator lifts every clock instead.
func TestTokensRiseAcrossACoordinatorsRestart(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	x, y := s.client(), s.client()
	calls := s.lockMany(x)
	for _, c := range calls {
		c.Unlock()
	}
	s.await("the votes are erased", func() bool { return !m[0].remembers() })
	m[0].Kill()
	m[0].Start()
	last := calls[len(calls)-1]
	s.expect("a higher token", s.hold(y, last.call.Name).Token > last.Token)
}

// The votes split while every disk is slow.
func TestAVoteIsSentBeforeItIsInquiredAbout(t *testing.T) {
	s, m := newScript(t, "lin", 2)
	x, y := s.client(), s.client()
	voted := make(map[[2]*Node]bool)
	s.OnMessage = func(from, to *Node, msg alg.Message) {
		voted[[2]*Node{from, to}] = voted[[2]*Node{from, to}] || msg.Kind == alg.Grant
		if msg.Kind == alg.Inquire && !voted[[2]*Node{from, to}] {
			t.Errorf("%s asks %s for a vote that it has not sent", from.ID, to.ID)
		}
	}
	s.Intercept = func(_, _ *Node, e *wire.Envelope) time.Duration {
		if between(e, x, m[1]) || between(e, y, m[0]) {
			return s.TTL / 16
		}
		return 0
	}
	m[0].StallDisk(s.TTL / 32)
	m[1].StallDisk(s.TTL / 32)
	first, second := x.Lock("n"), y.Lock("n")
	s.await("one wins", func() bool { return first.Held() || second.Held() })
	s.expect("the other yielded", s.Reached[Yield])
}

// a has asked without knowing of c, so it will never ask c.
func TestANewcomersStampsAreAboveAllEarlierOnes(t *testing.T) {
	s, m := newScript(t, "ricart-agrawala", 2)
	a, b, c := m[0], m[1], s.spare()
	s.lockMany(a)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, b, a) })
	earlier, later := a.Lock("n"), c.Lock("n")
	s.admin(a, membership.Add, c)
	s.Run(s.TTL / 4)
	s.expect("the newcomer waits", !later.Held())
	s.Intercept = nil
	s.await("the earlier enters", earlier.Held)
}

// a votes for x, restarts, votes for the older y and leaves. Its first session is
// still in the view when that session's vote at last reaches x.
func TestAVoteOfAReplacedSessionStaysVoid(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c, x, y := m[0], m[1], m[2], s.client(), s.client()
	s.hold(x, "other") // puts its clock ahead
	s.Run(s.TTL / 16)
	first := a.proc
	s.Intercept = func(from, _ *Node, e *wire.Envelope) time.Duration {
		switch {
		case between(e, y, c) || between(e, x, b) || between(e, y, a) && a.proc == first:
			return Drop
		case between(e, x, a) && a.proc != first:
			return s.TTL / 8
		case between(e, a, x) && from.proc == first:
			return s.TTL / 2
		}
		return 0
	}
	older, younger := y.Lock("n"), x.Lock("n")
	s.Run(s.TTL / 64)
	a.Kill()
	a.Start()
	s.await("the older wins", older.Held)
	a.Close()
	s.await("the second session has left", func() bool { return a.proc == nil })
	s.expect("the first is still in the view", s.View().Has(first.Session()))
	s.expect("but does not speak for a", s.View().Latest(*s.View().Member(a.ID)) == nil)
	s.Run(s.TTL)
	s.expect("the younger waits", !younger.Held())
}
