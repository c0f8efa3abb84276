package sim

import (
	"errors"
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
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
	first.Unlock() // so it gets the turnstile, and its try for the permit goes unanswered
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

func TestATryAcquireIsNotRefusedOnOldNews(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.longLived()
	silent := x.Acquire("s", 2, 1, false)
	s.await("a permit is held", silent.Held)
	own := m[0].Acquire("s", 2, 1, false)
	s.await("the other is held", own.Held)
	x.Pause(s.TTL / 2)
	first := m[0].Acquire("s", 2, 1, true)
	s.Run(s.TTL / 4)
	own.Unlock()
	second := m[0].Acquire("s", 2, 1, true)
	s.await("the later try holds", second.Held)
	s.expect("the first is refused", errors.Is(first.Err, errs.ErrLocked))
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
