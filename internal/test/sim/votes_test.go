package sim

import (
	"fmt"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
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

// deadMembersLocks returns two members with one coordinator for each name. The last process of b has died with
// locks that it had held for age, and its lease outlasts the test. Only the disks know what it held.
func deadMembersLocks(t *testing.T, age time.Duration) (s script, a, y *Node) {
	s, m := newScriptFor(t, Config{Members: 2, Settings: view.Settings{Replicas: 1}})
	a, b, y := m[0], m[1], s.client()
	s.exit(b)
	b.TTL = time.Hour
	s.rejoin(b)
	s.Settle()
	s.expectHeld(s.lockMany(b), true)
	s.Run(age)
	b.Kill()
	b.TTL = s.TTL
	s.rejoin(b)
	return s, a, y
}

func TestARestartedCoordinatorHonoursBothKindsOfRecord(t *testing.T) {
	for kind, age := range map[string]time.Duration{"wide": 0, "named": ledger.MaxQuiet} {
		t.Run(kind, func(t *testing.T) {
			s, a, y := deadMembersLocks(t, age)
			rivals := s.lockMany(y)
			for range 2 {
				a.Kill()
				a.Start()
				s.Run(7 * s.TTL) // so that it is not flapping
				s.expectHeld(rivals, false)
				want := map[string]int{"wide": 0, "named": 24}[kind]
				got := s.served(y, 24)
				s.expect(fmt.Sprint("only a wide record delays other names; served ", got), got == want)
			}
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
