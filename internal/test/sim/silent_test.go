package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
)

// prompt allows for a silence to be noticed twice, by a member that leaves and by the rest.
const prompt = 400 * time.Millisecond

var coordinated = []string{"lin", "centralized"}

// longLived starts a client whose lease outlasts the test.
func (s script) longLived() *Node {
	n := s.NewClient()
	n.Close()
	s.await("it has closed", func() bool { return n.proc == nil })
	n.TTL = time.Hour
	n.Start()
	s.Settle()
	return n
}

// served has n lock names that nobody else wants, and returns how many it gets promptly.
func (s script) served(n *Node, names int) (got int) {
	var calls []*Call
	for i := range names {
		calls = append(calls, n.Lock(fmt.Sprint("free", i)))
	}
	s.Until(prompt, func() bool { return !slices.ContainsFunc(calls, func(c *Call) bool { return !c.Held() }) })
	for _, c := range calls {
		if c.Held() {
			got++
		}
		c.Unlock()
	}
	return got
}

func (s script) expectServed(n *Node, when string) {
	s.t.Helper()
	s.expect("other names are served "+when, s.served(n, 24) == 24)
}

func (s script) exit(n *Node) {
	s.t.Helper()
	n.Close()
	s.expect(n.ID+" exits promptly", s.Until(prompt, func() bool { return n.proc == nil }))
}

func (s script) rejoin(n *Node) {
	s.t.Helper()
	n.Start()
	s.await(n.ID+" joins", func() bool { return n.proc.Session() != 0 })
}

// mute loses the algorithms' messages to and from n, whose lease lives on.
func (s script) mute(n *Node) {
	s.drop(func(from, to *Node, e *wire.Envelope) bool { return e.Data != nil && (from == n || to == n) })
}

func TestASilentClientDelaysOnlyItsOwnNames(t *testing.T) {
	for _, algorithm := range coordinated {
		for _, size := range []int{3, 5, 15} {
			t.Run(fmt.Sprint(algorithm, size), func(t *testing.T) {
				s, m := newScript(t, algorithm, size)
				x, y := s.longLived(), s.client()
				held, rivals := s.lockMany(x), s.lockMany(y)
				try := y.Call(alg.Request{Name: "name0", Try: true})
				s.mute(x)
				for _, n := range m { // with no pause, so that handovers overlap
					s.exit(n)
					s.rejoin(n)
				}
				s.expectServed(y, "after a rolling restart")
				s.admin(y, membership.Add, s.spare())
				s.expectServed(y, "after an addition")
				s.admin(y, membership.Remove, m[0])
				s.await("it stops", func() bool { return m[0].proc == nil })
				s.expectServed(y, "after a removal")
				s.expectHeld(held, true)
				s.expectHeld(rivals, false)

				s.Intercept = nil
				s.await("TryLock learns the truth", func() bool { return try.Ended })
				for _, h := range held {
					h.Unlock()
				}
				s.Run(s.TTL)
				s.expectHeld(rivals, true)
			})
		}
	}
}

// x hears of no view, and its grants arrive long after the handover.
func TestASilentClientMayStillWinInAnOldEpoch(t *testing.T) {
	for _, algorithm := range coordinated {
		t.Run(algorithm, func(t *testing.T) {
			s, m := newScript(t, algorithm, 5)
			x, y := s.longLived(), s.client()
			s.Intercept = func(_, to *Node, _ *wire.Envelope) time.Duration {
				if to == x {
					return s.TTL
				}
				return 0
			}
			late := s.lockMany(x)
			s.exit(m[0])
			rivals := s.lockMany(y)
			s.expectServed(y, "meanwhile")
			s.expectHeld(late, false)
			s.Run(s.TTL)
			s.expectHeld(late, true)
			s.expectHeld(rivals, false)
		})
	}
}

// Only a and b know what x holds, and they die. A further handover must not make it seem
// that the others can tell.
func TestNamesWaitIfTooFewCanTell(t *testing.T) {
	for _, algorithm := range coordinated {
		t.Run(algorithm, func(t *testing.T) {
			s, m := newScript(t, algorithm, 5)
			x, y := s.longLived(), s.client()
			s.drop(func(from, to *Node, e *wire.Envelope) bool {
				return e.Data != nil && from == x && to != m[0] && to != m[1]
			})
			calls := s.lockNames(x, 64, s.TTL/16)
			s.expect("x holds some", slices.ContainsFunc(calls, (*Call).Held))
			s.mute(x)
			m[0].Crash()
			m[1].Crash()
			s.Run(2 * s.TTL)
			s.lockNames(y, 64, s.TTL/4)
			s.admin(y, membership.Add, s.spare())
			got := s.served(y, 64)
			s.expect(fmt.Sprint("only the dead coordinators' names wait, but served were ", got), got > 0 && got < 64)
		})
	}
}

func TestASilentMemberDelaysOnlyItsOwnNames(t *testing.T) {
	s, m := newScript(t, "lin", 5)
	y := s.client()
	s.exit(m[0])
	m[0].TTL = time.Hour
	s.rejoin(m[0])
	s.lockMany(m[0])
	m[0].Crash()
	rivals := s.lockMany(y)
	s.exit(m[1])
	s.expectServed(y, "after an exit")
	s.rejoin(m[1])
	s.expectServed(y, "after its return")
	s.expectHeld(rivals, false)
}

// Each restarted member needs both others, the one that restarted before it included.
func TestTheOthersVouchForAWideRecord(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x, y := s.longLived(), s.client()
	held := s.lockMany(x)
	s.mute(x)
	rivals := s.lockMany(y)
	for _, n := range m {
		n.Kill()
		s.rejoin(n)
		s.Run(s.TTL / 16)
	}
	s.expectServed(y, "after all have restarted")
	s.expectHeld(held, true)
	s.expectHeld(rivals, false)
}

func TestACleanExitLeavesNoWideRecord(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	x, y := s.longLived(), s.client()
	s.lockMany(x)
	s.mute(x)
	s.exit(m[0])
	s.rejoin(m[0])
	s.Run(s.TTL * 5 / 4) // past the quarantine
	s.expectServed(y, "with nobody to vouch")
	s.expectHeld(s.lockMany(y), false)
}

func TestAMemberThatFindsNoHeirLeavesNoWideRecord(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, TTL: time.Second, Settings: view.Settings{Algorithm: "lin"}})
	x, y := s.longLived(), s.client()
	s.lockMany(x)
	s.mute(x)
	for _, n := range m {
		s.Partition(n)
		n.Close()
	}
	s.await("all exit", func() bool { return m[0].proc == nil && m[1].proc == nil && m[2].proc == nil })
	s.Heal()
	s.mute(x)
	for _, n := range m {
		n.Start()
	}
	s.Run(4 * s.TTL)
	s.expectServed(y, "with nobody to vouch")
}

func TestAMemberThatLeavesWaitsForAnHeirOnASlowNetwork(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x, y := s.longLived(), s.client()
	s.mute(x)
	s.Delay = s.TTL / 32
	m[0].Close()
	s.await("it exits", func() bool { return m[0].proc == nil })
	s.expectHeld(s.lockNames(y, 24, s.TTL/2), true)
}

func TestNobodyIsReportedOnUnlessItIsLate(t *testing.T) {
	for _, algorithm := range coordinated {
		s, m := newScript(t, algorithm, 5)
		for range 50 {
			s.NewClient().Lock(fmt.Sprint(len(s.Nodes)))
		}
		s.Settle()
		s.OnControl = func(_, _ *Node, msg control.Message) {
			s.expect("no report", msg.Kind != control.AskReport && msg.Kind != control.Reported)
		}
		m[0].Close()
		s.expect("a prompt exit", s.Until(2*view.Gap, func() bool { return m[0].proc == nil }))
		s.rejoin(m[0])
		s.Run(s.TTL)
	}
}

func TestReportsGoInShortSteps(t *testing.T) {
	const names, stride = 400, 8
	s, m := newScript(t, "centralized", 3)
	x, y := s.longLived(), s.client()
	s.lockNames(x, names, s.TTL/4)
	s.mute(x)
	sent := make(map[uint64]int)
	s.OnControl = func(_, _ *Node, msg control.Message) {
		if msg.Kind == control.MayHold {
			sent[s.steps]++
			s.expect("a short step", sent[s.steps] <= stride)
		}
	}
	for _, n := range m {
		n.proc.budget = stride
	}
	s.exit(m[0])
	s.expectServed(y, "soon")
	s.expectHeld(s.lockNames(y, names, s.TTL/4), false)
}

// eachSeed runs one world for every few of the seeds asked for.
func eachSeed(t *testing.T, every uint64, run func(t *testing.T, cfg Config, r *rand.Rand)) {
	for seed := *first; seed < *first+*seeds/every && !t.Failed(); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			run(t, Config{
				Seed: seed, Settings: view.Settings{Algorithm: coordinated[seed%2]},
			}, rand.New(rand.NewPCG(seed, 1)))
		})
	}
}

// One client at a time is silent, while members exit, return, join and are removed.
func TestSeedsWithASilentClient(t *testing.T) {
	eachSeed(t, 16, func(t *testing.T, cfg Config, r *rand.Rand) {
		cfg.Members, cfg.Drift = []int{3, 3, 4, 5, 5, 7, 3 + r.IntN(13)}[r.IntN(7)], true
		s, m := newScriptFor(t, cfg)
		s.Delay = pick(s.World, s.Delay/4, s.Delay, 4*s.Delay)
		y := s.client()
		for range 2 {
			x := s.longLived()
			s.lockNames(x, 8, s.upTo(pick(s.World, 4*s.Delay, s.TTL)))
			pick(s.World, x.Crash, x.Kill, func() { s.mute(x) })()
			for range 1 + r.IntN(6) {
				switch i := r.IntN(len(m)); r.IntN(4) {
				case 0:
					n := s.spare()
					s.admin(y, membership.Add, n)
					s.rejoin(n)
					m = append(m, n)
				case 1:
					if n := m[i]; len(m) > 3 {
						s.admin(y, membership.Remove, n)
						s.await(n.ID+" stops", func() bool { return n.proc == nil })
						m = slices.Delete(slices.Clone(m), i, i+1)
					}
				default:
					s.exit(m[i])
					if s.chance(0.5) {
						s.expectServed(y, "after an exit")
					}
					s.rejoin(m[i])
				}
				s.Run(s.upTo(pick(s.World, 0, prompt, s.TTL)))
				if s.chance(0.5) {
					s.expectServed(y, "after a change")
				}
			}
			s.expectServed(y, "at the end")
			for _, c := range s.lockNames(y, 8, prompt) { // the world checks that none is still held
				c.Unlock()
			}
			s.Intercept = nil
			if x.proc == nil {
				return // its lease outlasts the test
			}
			for len(x.proc.calls) > 0 {
				x.proc.calls[0].Unlock()
			}
			x.Close()
			s.await("it leaves", func() bool { return x.proc == nil })
		}
	})
}

// Nodes are heard by some coordinators and not by others, and hear of views late, while
// members come, go and crash. Only safety is demanded until all is mended.
func TestSeedsWithPartlySilentNodes(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, cfg Config, r *rand.Rand) {
		cfg.Members, cfg.Settings.Replicas, cfg.Packet = 3+r.IntN(3), []int{1, 2, 3, 3, 3}[r.IntN(5)], r.IntN(3)
		x := &exploration{World: New(cfg), clients: true, rough: true, busy: true}
		x.Settle()
		x.NewClient()
		x.startWorkload()
		x.lingering, x.dawdling = 0.3, pick(x.World, 0, 0, time.Millisecond)
		for i := range 8 {
			x.names = append(x.names, fmt.Sprint("other", i))
		}
		muted, lag := make(map[[2]*Node]bool), make(map[*Node]time.Duration)
		x.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
			if e.Data != nil && muted[[2]*Node{from, to}] {
				return Drop
			}
			return lag[to]
		}
		for range 12 {
			n := pick(x.World, x.Nodes...)
			switch r.IntN(4) {
			case 0:
				share := pick(x.World, 0, 0.5, 1, 1)
				for _, other := range x.Nodes {
					muted[[2]*Node{n, other}] = x.chance(share)
				}
			case 1:
				clear(lag)
				lag[n] = x.upTo(x.TTL / 4)
			}
			bounce := func(n *Node) {
				n.Kill()
				n.Start()
			}
			pick(x.World, bounce, bounce, x.close, x.close, x.addMember, x.removeMember,
				x.crashLoop)(pick(x.World, x.Nodes...))
			x.Run(x.upTo(pick(x.World, x.TTL/32, x.TTL/3)))
		}
		x.recover()
		x.finish()
		if x.err != nil {
			t.Error(x.err)
		}
	})
}
