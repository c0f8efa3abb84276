package sim

import (
	"errors"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/message"
)

func deadlocked(c *Call) bool { return errors.Is(c.Err, errs.ErrDeadlock) }

// sends reports whether e carries a directory's message with that operation.
func sends(e *wire.Envelope, op directory.Op) bool {
	return slices.ContainsFunc(Messages(e), func(m message.Message) bool { return m.Waits != nil && m.Waits.Op == op })
}

func TestACycleAcrossClientsHasOneVictim(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	a, b := s.client(), s.client()
	x, y := s.hold(a, "x"), s.hold(b, "y")
	s.Delay = 100 * time.Millisecond // so that both see the cycle before either can break it
	first, second := Under(x).Lock("y"), Under(y).Lock("x")
	s.Run(2 * time.Second)
	s.expect("one victim", deadlocked(first) != deadlocked(second))
}

func TestACycleIsBrokenAmidLongWork(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b := m[0], m[1]
	s.lockNames(a, 2000, s.TTL)
	x, y := s.hold(a, "x"), s.hold(b, "y")
	first, second := Under(x).Lock("y"), Under(y).Lock("x")
	s.Run(4 * s.Delay)
	s.dawdling = 2 * time.Millisecond
	s.admin(b, membership.Add, s.spare()) // so a declares all its names again
	s.Run(2 * time.Second)
	s.expect("it has yet to finish", a.proc.Service.Behind())
	s.expect("one victim", deadlocked(first) != deadlocked(second))
}

func TestAnEdgeThatIsGoneMakesNoCycle(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	a, b := s.client(), s.client()
	x, y := s.hold(a, "x"), s.hold(b, "y")
	first := Under(x).Lock("y")
	s.Run(time.Second)
	s.mute(a)
	first.Unlock()
	second := Under(y).Lock("x")
	s.Run(2 * time.Second)
	s.expect("the second call waits", !second.Ended)
}

func TestAWaitThatHasJustEndedIsNotConfirmed(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	a, b := s.client(), s.client()
	x, y := s.hold(a, "x"), s.hold(b, "y")
	first := Under(x).Lock("y")
	s.Run(time.Second)
	second, asked := Under(y).Lock("x"), false
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		asked = asked || sends(e, directory.Query)
		return false
	})
	s.await("a query", func() bool { return asked })
	first.Unlock()
	s.Run(time.Second)
	s.expect("the second call waits", !second.Ended)
}

func TestAQueryOutlivesTheMembersThatCarriedIt(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b := s.client(), s.client()
	x, y := s.hold(a, "x"), s.hold(b, "y")
	Under(x).Lock("y")
	s.Run(time.Second)
	second, old := Under(y).Lock("x"), []*process{m[0].proc, m[1].proc, m[2].proc}
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		return slices.Contains(old, from.proc) && to == a && sends(e, directory.Query)
	})
	s.Run(time.Second)
	s.expect("no answer yet", !second.Ended)
	s.roll(m[0])
	s.await("the victim fails", func() bool { return deadlocked(second) })
}

// roll restarts n after a clean exit.
func (s script) roll(n *Node) {
	n.Close()
	s.await(n.ID+" exits", func() bool { return n.proc == nil })
	n.Start()
	s.Settle()
}

func TestOnlyAReaderBehindAWriterWaitsForReaders(t *testing.T) {
	for _, writerFirst := range []bool{true, false} {
		s, m := newScript(t, "ricart-agrawala", 3)
		read := alg.Request{Name: "x", Shared: true}
		outer := m[0].Call(read)
		s.await("the reader holds", outer.Held)
		if writerFirst {
			m[1].Lock("x")
			s.Run(s.TTL / 16)
		} else {
			s.mute(m[2]) // so the next reader lacks an OK
		}
		inner := Under(outer).Call(read)
		s.Run(s.TTL / 16)
		m[1].Lock("x")
		s.Run(2 * time.Second)
		s.expect("it fails only behind the writer", deadlocked(inner) == writerFirst)
	}
}

func TestAReaderIsNotBehindAWriterThatHasGivenUp(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x, y, z, read := s.client(), s.client(), s.client(), alg.Request{Name: "a", Shared: true}
	a, b := x.Call(read), s.hold(y, "b")
	s.hold(z, "c")
	s.await("the reader holds", a.Held)
	Under(a).Lock("c") // harmless, but now it matters whether other readers can join
	writer := z.Lock("a")
	s.Run(s.TTL / 16)
	reader := Under(b).Call(read)
	s.Run(time.Second)

	for _, n := range m {
		n.Kill()
		n.Start()
	}
	s.await("a quarantine", func() bool { return s.View().Quarantine != 0 })
	s.Run(s.TTL / 16)
	writer.Unlock()
	next := Under(a).Lock("b")
	s.await("the reader joins", func() bool { return !reader.waiting() })
	s.expect("no deadlock", reader.Held() && !next.Ended)
}

func TestASparePermitMakesNoCycle(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	permit, spare, x := m[0].Acquire("s", 2, 1, false), m[2].Acquire("s", 2, 1, false), s.hold(m[1], "x")
	s.await("both have permits", func() bool { return permit.Held() && spare.Held() })
	first, second := Under(permit).Lock("x"), Under(x).Acquire("s", 2, 1, false)
	s.Run(2 * time.Second)
	spare.Unlock()
	s.await("the permit passes on", second.Held)
	s.expect("the other call waits", !first.Ended)
}

func TestWatchersFollowARoleThroughFaults(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	leader, watcher, late := s.client(), s.client(), s.client()
	term := leader.LeadRole("r")
	s.await("it leads", term.Held)
	for _, n := range m {
		s.roll(n)
	}
	s.mute(m[0])
	watch := watcher.WatchRole("r")
	s.await("a silent member delays no watcher", func() bool { return watch.Term == term.Token })

	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, leader, m[0]) })
	term.Unlock()
	s.await("the end is seen", func() bool { return watch.Term == 0 })
	lateWatch := late.WatchRole("r")
	s.Run(s.TTL / 4)
	s.expect("a member that lags brings no term back", lateWatch.Term == 0)

	s.Intercept = nil
	term = leader.LeadRole("r")
	s.await("the next term is seen", func() bool { return term.Held() && watch.Term == term.Token })
	leader.Crash()
	s.await("a dead leader is forgotten", func() bool { return watch.Term == 0 })
}
