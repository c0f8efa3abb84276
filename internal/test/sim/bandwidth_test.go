package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/locks"
)

const megabit = 125_000 // in bytes a second

func lockLong(n *Node, names int) (calls []*Call) {
	for i := range names {
		calls = append(calls, n.Lock(fmt.Sprintf("%4d", i)+strings.Repeat(".", locks.MaxName-4)))
	}
	return calls
}

func (s script) awaitHeld(limit time.Duration, calls []*Call) {
	s.t.Helper()
	end := s.Now() + limit
	for _, c := range calls {
		s.expect("every lock is granted in time", s.Until(end-s.Now(), c.Held))
	}
}

func TestASlowNodeKeepsItsLeaseThroughABurstAndSendsItOnce(t *testing.T) {
	for _, tc := range []struct{ members, rate int }{{3, megabit}, {15, megabit / 3}} {
		s, _ := newScript(t, "lin", tc.members)
		x := s.client()
		s.Throttle(x, tc.rate)
		s.mayLose = func(*Node) bool { return false }
		s.hold(x, "witness")
		const needed = 3 * 500 * locks.MaxName
		s.awaitHeld(2*needed*time.Second/time.Duration(tc.rate), lockLong(x, 500))
		if tc.members == 3 { // or else heartbeats count for much
			s.expect(fmt.Sprint("little more than the names is sent: ", x.BytesSent), x.BytesSent < needed*5/4)
		}
	}
}

func TestANodeWhoseLinkHasBecomeSlowKeepsItsLocksThroughAHandover(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x := s.client()
	held := lockLong(x, 2000)
	s.awaitHeld(s.TTL, held)
	s.Run(s.TTL / 4)
	s.Throttle(x, megabit)
	m[1].Close()
	s.Run(10 * s.TTL)
	s.hold(m[0], "another")
	s.expectHeld(held, true)
}

func TestALongFastLinkSoonCarriesAFullWindow(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	x := s.client()
	s.Delay = 10 * time.Millisecond
	held := lockLong(x, 2000)
	s.awaitHeld(10*2*s.Delay, held)

	// No answer carries the acknowledgement of a release.
	s.Run(s.TTL)
	for _, c := range held {
		c.Unlock()
	}
	s.awaitHeld(10*2*s.Delay, []*Call{x.Lock("behind them")})
}

// countCopies counts the messages that go from a to b, and gives each packet a fate.
func (s script) countCopies(a, b *Node, fate func(copies int) time.Duration) *int {
	copies := new(int)
	s.Intercept = func(_, _ *Node, e *wire.Envelope) time.Duration {
		if !between(e, a, b) {
			return 0
		}
		*copies += len(e.Data.Packet.Messages)
		return fate(*copies)
	}
	return copies
}

func TestALateMessageIsNotSentAgain(t *testing.T) {
	s, m := newScript(t, "centralized", 1)
	x := s.client()
	s.Run(s.TTL)
	copies := s.countCopies(x, m[0], func(int) time.Duration { return s.TTL })
	s.hold(x, "n")
	s.expect("one copy", *copies == 1)
}

func TestALostMessageIsSentAgainAtOnceAndOnce(t *testing.T) {
	s, m := newScript(t, "centralized", 1)
	x := s.client()
	s.Run(s.TTL)
	copies := s.countCopies(x, m[0], func(copies int) time.Duration {
		if copies == 1 {
			return Drop
		}
		return 0
	})
	calls := s.lockNames(x, 10, 5*s.Delay)
	s.expectHeld(calls, true)
	s.expect("two copies of each", *copies == 2*len(calls))
}
