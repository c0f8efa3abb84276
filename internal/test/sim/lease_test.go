package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func TestALeaseCountsFromThePing(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held, rival := s.hold(x, "n"), m[0].Lock("n")
	s.Intercept = func(_, to *Node, e *wire.Envelope) time.Duration {
		if to == x && e.Pong != nil {
			return s.TTL / 2
		}
		return 0
	}
	s.Run(2 * s.TTL)
	s.expect("slow answers keep the lock", held.Held())
	s.Partition(x)
	s.await("the rival follows", rival.Held)
}

func TestALateAnswerRevivesNoLease(t *testing.T) {
	s, _ := newScript(t, "lin", 1)
	x := s.client()
	held := s.hold(x, "n")
	s.drop(func(_, to *Node, _ *wire.Envelope) bool { return to == x })
	s.Run(s.TTL / 2)

	// The next answer waits in the socket until just after the deadline.
	answered := false
	s.drop(func(_, to *Node, e *wire.Envelope) bool {
		answered = answered || to == x && e.Pong != nil
		return false
	})
	s.await("an answer", func() bool { return answered })
	x.Pause(x.proc.Deadline() - x.proc.clock() + time.Millisecond)
	s.Run(s.TTL / 2)
	s.expect("the lock is lost", errors.Is(held.Err, errs.ErrLost))
}

func TestARestartedMemberAssumesThatItPromisedEveryone(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x := s.client()
	held := s.hold(x, "n")
	s.sever(x, m[2])
	s.Run(2 * s.TTL)
	s.sever(x, m[1])
	m[1].Kill()
	m[1].Start()
	s.Run(s.TTL / 2)
	s.expect("the lock is still held", held.Held())
}

// The session lives on c's promise and first b's, then a's. Asked at different
// times, a and b both say truly that theirs have run out.
func TestOneRoundOfAnswersProvesNoLapse(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, x := m[0], m[1], s.client()
	held := s.hold(x, "n")
	s.sever(x, a)
	asked := false
	s.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
		if from == a && to == b && e.Expiry != nil && !e.Expiry.Reply && !asked {
			asked = true
			return 2 * s.TTL
		}
		return 0
	}
	s.await("a asks", func() bool { return asked })
	s.Heal()
	s.Run(s.TTL / 4)
	s.sever(x, b)
	s.Run(3 * s.TTL)
	s.expect("the lock is still held", held.Held())
}

func TestAViewIsOnAMajorityOfDisksBeforeItCounts(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[1].StallDisk(s.TTL)
	m[2].StallDisk(s.TTL)
	before := s.View()
	s.NewClient()
	s.Run(s.TTL - time.Millisecond)
	s.expect("no new view", s.View() == before)
	s.Settle()
}

// Only a has accepted a view that admits a client of which c has never heard. It
// may have been chosen, so c must accept it too.
func TestAnAcceptorTakesAnyValue(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c := m[0], m[1], m[2]
	accepted := false
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		accept := e.Paxos != nil && e.Paxos.Phase == paxos.Accept
		accepted = accepted || accept && from == a
		return accept || from.Client && to == c
	})
	x := s.NewClient()
	s.await("a proposes", func() bool { return accepted })
	s.Run(s.TTL / 64)
	x.Crash()
	b.Crash()
	s.Intercept = nil
	s.Settle()
	s.hold(c, "n")
}

func TestATokenRisesPastOneThatNobodySaw(t *testing.T) {
	s, m := newScript(t, "centralized", 1)
	x := s.client()
	held := x.Lock("n")
	s.Cut(x, m[0])
	s.lockMany(x) // runs its clock ahead, unheard
	s.expect("the grant arrived", held.Held())
	x.Crash()
	s.expect("a higher token", s.hold(m[0], "n").Token > held.Token)
}

func TestNoTokenPassesItsViewsRange(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, Range: 8 * view.Step})
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Paxos != nil })
	var c *Call
	for range 8 {
		c = m[0].Lock("n")
		s.Run(s.TTL / 64)
		if !c.Held() {
			break
		}
		s.expect("a token within the range", c.Token < s.View().Ceiling)
		c.Unlock()
	}
	s.expect("locking waits for a view", !c.Held() && !c.Ended)
	s.Intercept = nil
	s.await("a new range", c.Held)
}
