package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func TestAnAcquireOutwaitsTheLossOfItsMajority(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held := m[0].Acquire("s", 1, 1, false)
	s.await("the permit is held", held.Held)
	first := m[1].Acquire("s", 1, 1, false)
	s.Run(s.TTL / 16)
	waiter := x.Acquire("s", 1, 1, false)
	s.Run(2 * s.TTL)
	s.drop(func(from, _ *Node, _ *wire.Envelope) bool { return from == x })
	first.Unlock() // so it gets the turnstile, and its census goes unanswered
	s.Run(2 * s.TTL)
	s.expect("it still waits", !waiter.Ended)
}

func TestATryAcquireThatStartsAgainKeepsItsLimit(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x, silent := s.client(), s.longLived()
	s.await("the permit is held", silent.Acquire("s", 1, 1, false).Held)
	silent.Crash()
	try := x.Acquire("s", 1, 1, true)
	s.Run(s.TTL / 32)
	for _, member := range m {
		s.sever(x, member)
	}
	s.Run(s.TTL / 2)
	x.Acquire("s", 1, 1, true)
	x.EndLease()
	s.Run(s.TTL / 2)
	s.expect("the first try has given up", errors.Is(try.Err, errs.ErrNoQuorum))
}

func TestTriesThatWaitTogetherShareOneLookAtAFullSemaphore(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		s.await("all but one permit are held", m[0].Acquire("s", 8, 7, false).Held)
		var tries []*Call
		for range 200 {
			tries = append(tries, m[1].Acquire("s", 8, 2, true))
		}
		lighter, larger := m[1].Acquire("s", 8, 1, true), m[1].Acquire("s", 10, 2, true)
		s.demand("an answer to every try", 100*(s.Delay+s.Jitter), func() bool {
			return !slices.ContainsFunc(tries, func(c *Call) bool { return !c.Ended })
		})
		s.await("those that fit hold", func() bool { return lighter.Held() && larger.Held() })
	})
}

// The first try is refused for a permit that is released before the second begins.
func TestATryAcquireIsNotRefusedOnOldNews(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	slow, early := s.longLived(), s.longLived()
	s.await("a permit is held", slow.Acquire("s", 2, 1, false).Held)
	released := early.Acquire("s", 2, 1, false)
	s.await("the other is held", released.Held)
	slow.Pause(s.TTL / 2)
	first := m[0].Acquire("s", 2, 1, true)
	s.Run(s.TTL / 4)
	s.mute(early)
	released.Unlock()
	second := m[0].Acquire("s", 2, 1, true)
	s.await("the first is refused", func() bool { return errors.Is(first.Err, errs.ErrLocked) })
	s.Intercept = nil
	s.await("the later try holds", second.Held)
}

func TestATryAcquireIsNotRefusedOnTheCoordinatorsWord(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held := x.Acquire("s", 1, 1, false)
	s.await("the permit is held", held.Held)
	s.Run(s.TTL / 16)
	s.mute(x)
	held.Unlock()
	try := m[0].Acquire("s", 1, 1, true)
	s.Run(s.TTL / 16)
	s.Intercept = nil
	s.await("the try holds", try.Held)
}

func TestATryGivesUpWithinATTLWhileTokensAreUsedUp(t *testing.T) {
	for _, b := range catalog.Backends {
		cfg := Config{Members: 3, Range: 8 * view.Step, Settings: view.Settings{Algorithm: b.Name}}
		s, m := newScriptFor(t, cfg)
		s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Paxos != nil })
		s.lockNames(m[0], 1000, s.TTL/16)
		s.lockNames(m[1], 1000, s.TTL/16)
		s.expectExpiry(m[1], "range of tokens")
	}
}

// The member has won the name, and the client has heard nothing that would move its own clock.
func TestATryGivesUpBehindAWinnerThatHasNoToken(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, Range: 64 * view.Step})
	x := s.client()
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return e.Paxos != nil || e.Data != nil && to == x })
	m[0].Lock("n")
	try := x.Call(alg.Request{Name: "n", Try: true})
	s.lockNames(m[0], 100, s.TTL)
	s.expect("the try has given up", errors.Is(try.Err, errs.ErrNoQuorum))
}

func TestATryGivesUpWithinATTLWhileVotesWaitForDisks(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	m[0].StallDisk(2 * s.TTL)
	m[1].StallDisk(2 * s.TTL)
	s.expectExpiry(x, "disk")
}

// expectExpiry makes a try of each kind, and expects them all to fail within a TTL.
func (s script) expectExpiry(n *Node, why string) {
	s.t.Helper()
	tries := []*Call{
		n.Call(alg.Request{Name: "x", Try: true}), n.Call(alg.Request{Name: "y", Try: true, Shared: true}),
		n.Acquire("s", 1, 1, true),
	}
	waiter := n.Lock("z")
	s.Run(s.TTL)
	for _, c := range tries {
		gaveUp := errors.Is(c.Err, errs.ErrNoQuorum) && strings.Contains(c.Err.Error(), why)
		s.expect(fmt.Sprintf("the try blames the %s, and has %v", why, c.Err), gaveUp)
	}
	s.expect("a call that is no try waits on", waiter.waiting())
}

func TestATryRLockDoesNotWaitBehindALaterWriterOfItsNode(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		s.await("a reader holds", m[0].Call(alg.Request{Name: "n", Shared: true}).Held)
		m[1].Crash()
		m[1].Start()
		try := m[1].Call(alg.Request{Name: "n", Shared: true, Try: true})
		m[1].Lock("n")
		s.await("the try is decided", func() bool { return try.Held() || errors.Is(try.Err, errs.ErrLocked) })
	})
}
