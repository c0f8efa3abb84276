package sim

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
)

func eachElection(t *testing.T, preemption bool, test func(s script, a, b, c *Node)) {
	for _, method := range catalog.Elections {
		t.Run(method.Name, func(t *testing.T) {
			s, m := newScriptFor(t, Config{
				Members: 3, Settings: view.Settings{Election: method.Name}, Preemption: preemption,
			})
			test(s, m[0], m[1], m[2])
		})
	}
}

func (s script) awaitWork(n *Node) (term int64) {
	s.t.Helper()
	s.await(n.ID+" leads", func() bool { return n.Leader().Self && n.proc.working == n.Leader().Term })
	return n.Leader().Term
}

func TestALeaderAtWorkStaysUntilItStepsDown(t *testing.T) {
	eachElection(t, false, func(s script, a, b, c *Node) {
		a.Stand(true)
		term := s.awaitWork(a)
		b.Stand(true)
		c.Kill()
		c.Start()
		c.Stand(true)
		s.Run(3 * s.TTL)
		s.expect("its term goes on", c.Leader().ID == a.ID && c.Leader().Term == term)
		a.Stand(false)
		s.awaitWork(c)
	})
}

func TestUnderPreemptionAHigherCandidateTakesOver(t *testing.T) {
	eachElection(t, true, func(s script, a, b, _ *Node) {
		a.Stand(true)
		s.awaitWork(a)
		b.Stand(true)
		s.awaitWork(b)
	})
}

func TestTheNextLeaderWaitsForTheLastWhileItsLeaseLives(t *testing.T) {
	for name, end := range map[string]func(*Node){"crash": (*Node).Crash, "close": (*Node).Close} {
		t.Run(name, func(t *testing.T) {
			eachElection(t, false, func(s script, a, b, _ *Node) {
				s.windUp = func() time.Duration { return time.Hour }
				a.Stand(true)
				s.awaitWork(a)
				b.Stand(true)
				a.Stand(false)
				s.Run(5 * s.TTL)
				s.expect("b waits", !b.Leader().Self)
				end(a)
				s.Run(s.TTL * 5 / 4)
				s.expect("b leads", b.Leader().Self && a.proc == nil)
			})
		})
	}
}
