package sim

import (
	"errors"
	"fmt"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

func eachBackend(t *testing.T, test func(s script, m []*Node)) {
	for _, b := range catalog.Backends {
		t.Run(b.Name, func(t *testing.T) { test(newScript(t, b.Name, 3)) })
	}
}

func (s script) expectRefused(c *Call) {
	s.Run(s.TTL / 16)
	s.expect("the try is refused", errors.Is(c.Err, errs.ErrLocked))
}

func TestLockAllsInOppositeOrdersAreServedAndFenceEachName(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		// Both wait for their first name, and so come to their second together.
		blocker := m[2].LockAll("a", "b")
		s.await("a third holds both", blocker.Held)
		first, second := m[0].LockAll("a", "b"), m[1].LockAll("b", "a")
		s.Run(s.TTL / 16)
		blocker.Unlock()
		s.await("one holds", func() bool { return first.Held() || second.Held() })
		first.Unlock()
		second.Unlock()

		b := s.hold(m[1], "b")
		waiter := m[2].Lock("b")
		all := m[0].LockAll("a", "b")
		s.Run(s.TTL / 16)
		b.Unlock()
		s.await("the earlier waiter holds", waiter.Held)
		waiter.Unlock()
		s.await("both names are held", all.Held)
	})
}

func TestALockAllThatLosesItsSessionStartsAgain(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	b := s.hold(m[0], "b")
	all := x.LockAll("a", "b")
	s.Run(s.TTL / 16)
	for _, member := range m {
		s.sever(x, member)
	}
	a := s.hold(m[1], "a")
	s.Heal()
	b.Unlock()
	s.Run(2 * s.TTL)
	a.Unlock()
	s.await("both names are held", all.Held)
}

func TestTriesFillASemaphoreAndDoNotWaitBehindAWaiter(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		var tries []*Call
		for _, n := range m {
			tries = append(tries, n.Acquire("s", 6, 1, true), n.Acquire("s", 6, 1, true))
		}
		s.Run(s.TTL / 4)
		s.expectHeld(tries, true)
		waiter := m[0].Acquire("s", 6, 2, false)
		s.Run(s.TTL / 16)
		s.expectRefused(m[1].Acquire("s", 6, 1, true))
		tries[2].Unlock()
		tries[5].Unlock()
		s.await("the waiter holds", waiter.Held)
	})
}

func TestASilentHolderKeepsOnlyItsOwnPermits(t *testing.T) {
	for _, algorithm := range coordinated {
		s, m := newScript(t, algorithm, 3)
		x := s.client()
		kept, released := x.Acquire("s", 64, 63, false), x.Acquire("s", 64, 1, false)
		s.await("the permits are held", func() bool { return kept.Held() && released.Held() })
		released.Unlock()
		s.Run(s.TTL / 16)
		x.Crash()
		s.demand("the free permit", s.TTL/16, m[0].Acquire("s", 64, 1, false).Held)
	}
}

func TestNobodyEntersOverTheSizeThatItNames(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		var held []*Call
		for i := range 5 {
			held = append(held, m[i%3].Acquire("s", 10, 1, false))
			s.await("a permit is held", held[i].Held)
		}
		s.expectRefused(m[0].Acquire("s", 2, 1, true))
		small := m[1].Acquire("s", 2, 1, false)
		for _, c := range held[:4] {
			s.Run(s.TTL / 16)
			s.expect("the caller with the small size waits", small.waiting())
			c.Unlock()
		}
		s.demand("the caller with the small size", s.TTL/64, small.Held)
	})
}

func TestATurnServesOnlyTheCallsThatWaitedAndFit(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		full := m[1].Acquire("s", 3, 3, false)
		s.await("the permits are held", full.Held)
		early := []*Call{m[1].Acquire("s", 3, 1, false), m[1].Acquire("s", 3, 1, false)}
		s.Run(s.TTL / 16)
		rival := m[2].Acquire("s", 3, 1, false)
		s.Run(s.TTL / 16)
		late := m[1].Acquire("s", 3, 1, false)
		full.Unlock()
		s.expectHeld(early, true)
		s.expect("the later call does not share their turn", late.waiting() && rival.waiting())
	})
}

// Each coordinator has heard of only two of the three holders.
func TestNoOneCoordinatorCountsASemaphore(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	holders, last := []*Node{s.client(), s.client(), s.client()}, s.client()
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		return between(e, holders[0], m[0]) || between(e, holders[1], m[1]) || between(e, holders[2], m[2])
	})
	for _, n := range holders {
		s.await("a permit is held", n.Acquire("s", 3, 1, false).Held)
	}
	s.expectRefused(last.Acquire("s", 3, 1, true))
}

// A coordinator that takes a semaphore over has yet to hear from its holder.
func TestASemaphoreIsNotCountedDuringAHandover(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x, y := s.longLived(), s.client()
	for i := range 8 {
		s.await("a permit is held", x.Acquire(fmt.Sprint(i), 1, 1, false).Held)
	}
	s.Run(s.TTL / 16)
	s.mute(x)
	m[0].Close()
	s.Run(s.TTL / 4)
	var waiters []*Call
	for i := range 8 {
		waiters = append(waiters, y.Acquire(fmt.Sprint(i), 1, 1, false))
	}
	s.Run(s.TTL / 4)
	s.Intercept = nil
	s.Run(s.TTL / 4)
	s.expectHeld(waiters, false)
}

// holders has a node survey one name, and returns the answer if it comes within limit.
func (s script) holders(n *Node, name string, limit time.Duration) (found []locks.Holder, answered bool) {
	n.proc.do(func() {
		n.proc.Service.Survey(survey.Query{Name: name}, func(h []locks.Holder) { found, answered = h, true })
	})
	s.Until(limit, func() bool { return answered })
	return found, answered
}

func TestASurveyOfOneNameWaitsOnlyForThoseWhoMayHoldIt(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		unrelated := s.longLived()
		calls := []*Call{m[1].Lock("n"), m[2].LeadRole("n"), m[1].Acquire("n", 2, 1, false)}
		s.Run(s.TTL / 16)
		s.expectHeld(calls, true)
		unrelated.Crash()
		found, _ := s.holders(m[0], "n", 10*s.Delay)
		s.expect("the three holders are listed at once", len(found) == 3)
	})
}

func TestASurveyLeavesOutNoHolderThatIsLateToDeclare(t *testing.T) {
	for _, algorithm := range coordinated {
		s, m := newScript(t, algorithm, 3)
		x := s.longLived()
		calls := s.lockMany(x)
		s.Run(s.TTL) // so that the votes are stored by name
		s.mute(x)
		for _, restarted := range m[1:] {
			restarted.Kill()
			s.rejoin(restarted)
			for _, wait := range []time.Duration{0, 3 * s.TTL} { // after which it trusts its disk
				s.Run(wait)
				for _, c := range calls[:8] {
					_, answered := s.holders(restarted, c.call.Name, s.TTL/64)
					s.expect("the survey waits for the holder", !answered)
				}
			}
		}
	}
}

func TestATryRLockHeedsOnlyWriters(t *testing.T) {
	eachBackend(t, func(s script, m []*Node) {
		read := alg.Request{Name: "n", Shared: true, Try: true}
		s.await("a reader holds", m[0].Call(read).Held)
		try := m[1].Call(alg.Request{Name: "n", Try: true})
		s.Run(s.Delay / 2)
		s.await("a reader behind a TryLock holds", m[2].Call(read).Held)
		s.expectRefused(try)
		m[1].Lock("n")
		s.Run(s.TTL / 16)
		s.hold(m[2], "so that its clock is ahead of the writer's")
		s.expectRefused(m[2].Call(read))
	})
}

func TestARevocationEndsOneHoldAfterAMargin(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	stale := s.hold(m[0], "n")
	stale.Unlock()
	held := s.hold(m[0], "n")
	next := m[1].Lock("n")
	m[2].Revoke(stale)
	s.Run(s.TTL / 4)
	m[2].Revoke(held)
	s.await("the holder hears", func() bool { return held.Ended })
	s.Run(s.TTL / 20)
	s.expect("the next waits", !next.Held())
	s.await("the next holds", next.Held)
}

// Each kind of name has its own holders, so only the choice of ticks keeps their tokens apart.
func TestALockARoleAndASemaphoreNeverShareAToken(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	kinds := make(map[int64]locks.Kind)
	for range 20 {
		calls := []*Call{m[0].Lock("n"), m[1].LeadRole("n"), m[2].Acquire("n", 1, 1, false)}
		for _, c := range calls {
			s.await("it holds", c.Held)
			kind, seen := kinds[c.Token]
			s.expect("its token is no other kind's", !seen || kind == c.call.Kind)
			kinds[c.Token] = c.call.Kind
		}
		m[0].Revoke(calls[1])
		s.await("the role is revoked", func() bool { return calls[1].Ended })
		s.expect("the others hold", calls[0].Held() && calls[2].Held())
		for _, c := range calls {
			c.Unlock()
		}
		s.Run(s.TTL / 16)
	}
}

// Revoke finds a hold by its name and token alone.
func TestASemaphoresTokenIsNeverOneThatALockCouldHave(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	const cycle = 8 * view.Step
	for i := range 16 {
		c := m[i%3].Acquire("s", 40, 1+i%3, false)
		s.await("it holds", c.Held)
		s.expect("its token is the semaphores' tick of the eight", c.Token%cycle == cycle/2)
	}
}

func TestANodesWeightRisesWithEachTurn(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	for range 2 {
		s.await("a permit is held", m[0].Acquire("s", 2, 1, false).Held)
	}
	s.expectRefused(m[1].Acquire("s", 2, 1, true))
}

func TestATryAcquireIsRefusedBehindACallerThatFoundNoRoom(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	held := m[1].Acquire("s", 2, 2, false)
	s.await("the permits are held", held.Held)
	waiter := m[0].Acquire("s", 2, 1, false)
	s.Run(s.TTL / 16)
	s.expectRefused(m[0].Acquire("s", 2, 1, true))
	held.Unlock()
	s.await("the waiter holds", waiter.Held)
}
