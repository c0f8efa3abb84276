package sim

import (
	"fmt"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/ledger"
)

func TestNewNamesWaitForNoDisk(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	s.hold(x, "first").Unlock()
	s.Run(s.TTL / 64)
	s.DiskDelay = s.TTL / 2
	for i := range 20 {
		c := s.hold(x, fmt.Sprint("name", i))
		s.expect("one round trip", c.Acquired-c.Started <= 2*s.Delay)
		c.Unlock()
		s.Run(time.Second - 2*s.Delay)
	}
	s.await("the wide record goes", func() bool { return !m[0].remembers() })
}

// Only a's disk knows that x, which it does not hear from, may hold something.
func TestARestartedCoordinatorHonoursBothKindsOfRecord(t *testing.T) {
	for kind, age := range map[string]time.Duration{"wide": 0, "named": ledger.Quiet + ledger.Linger} {
		t.Run(kind, func(t *testing.T) {
			s, m := newScript(t, "lin", 1)
			a, x, y := m[0], s.client(), s.client()
			held := s.lockMany(x)
			s.Run(age)
			s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, a) })
			rivals := s.lockMany(y)
			for range 2 {
				a.Kill()
				a.Start()
				s.Run(2 * s.TTL)
				other := y.Lock("other")
				s.Run(s.TTL / 16)
				s.expectHeld(rivals, false)
				s.expect("only a wide record delays other names", other.Held() == (kind == "named"))
				other.Unlock()
			}
			s.Intercept = nil
			s.hold(y, "other")
			s.expectHeld(held, true)
		})
	}
}

func TestVotesThatWaitedForADiskGoInShortSteps(t *testing.T) {
	const names, stride = 400, 8
	s, m := newScript(t, "lin", 1)
	x := s.client()
	m[0].StallDisk(s.TTL / 2)
	m[0].proc.budget = stride
	votes := make(map[uint64]int)
	s.OnMessage = func(_, _ *Node, msg alg.Message) {
		if msg.Kind == alg.Grant {
			votes[s.steps]++
			s.expect("a short step", votes[s.steps] <= stride)
		}
	}
	s.expectHeld(s.lockNames(x, names, s.TTL), true)
}
