package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// These tests have members changing while disks, snapshots or peer lists stay behind.

// grow adds that many members, and returns them.
func (s script) grow(by *Node, count int) (added []*Node) {
	for range count {
		n := s.spare()
		s.admin(by, membership.Add, n)
		s.Settle()
		added = append(added, n)
	}
	return added
}

func (s script) expectVoters(members ...*Node) {
	s.t.Helper()
	s.await("every member votes", func() bool {
		return !slices.ContainsFunc(members, func(n *Node) bool { return !s.View().IsVoter(n.disk.identity) })
	})
}

// a is a majority of its snapshot, so it extends that history before anyone can object.
func TestASnapshotOfASmallerClusterDropsNoMember(t *testing.T) {
	for name, views := range map[string]int{"at once": 0, "after it has passed their number": 20} {
		t.Run(name, func(t *testing.T) {
			s, m := newScript(t, "lin", 1)
			a, snapshot := m[0], m[0].Snapshot()
			m = append(m, s.grow(a, 2)...)
			x := s.client()
			s.hold(x, "n")
			s.Partition(a)
			a.Peers = m[:1]
			a.Restore(snapshot)
			s.AllowSplit()
			a.Start()
			s.hold(a, "n")
			for range views {
				s.admin(a, membership.Evict, a)
			}
			s.Heal()
			s.Run(s.TTL)
			s.Reunite()
			s.expect("only a gives way", a.warned(screen.WentBack) &&
				!slices.ContainsFunc(s.Nodes, func(n *Node) bool { return n.warned(screen.HistoryDropped) }))
			s.hold(a, "other")
			s.expect("three members", len(a.proc.View().Members) == 3 &&
				a.proc.View().Member("c").Store == m[2].disk.identity)
		})
	}
}

// c is down while the cluster moves on without it and b. It is the first to summon a and b.
func TestALiveClusterCorrectsAMemberThatAStaleOneHasSummoned(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c := m[0], m[1], m[2]
	c.Kill()
	s.Settle()
	added := s.grow(a, 2)
	s.admin(a, membership.Remove, c)
	s.admin(a, membership.Remove, b)
	s.await("b stops", func() bool { return b.proc == nil })
	a.Kill()
	s.Settle()
	held := s.hold(added[0], "n")
	s.Partition(m...)
	a.Peers, b.Peers, c.Peers, b.removed = m, m, m, false
	recreate(a, b)
	c.Start()
	s.await("a takes c's view", func() bool { return a.proc.View().Number > 0 })
	s.Heal()
	// a swap is slow
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Paxos != nil && e.Paxos.Instance > s.View().Number })
	s.Run(3 * s.TTL)
	s.Intercept = nil
	s.expectVoters(a, added[0], added[1])
	s.expect("the holder is undisturbed", held.Held())
}

// c's old disk comes back just after a view has taken it out, and then a's is lost.
func TestAReplacedDiskThatReturnsHoldsUpNoFounding(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, c := m[0], m[2]
	c.Kill()
	old := c.disk
	recreate(c)
	s.await("the old disk is out", func() bool { return m[1].proc.View().Member("c").Store == 0 })
	c.Kill()
	a.Wipe()
	c.disk = old
	a.Start()
	c.Start()
	s.hold(c, "n")
}

// x's lease ends during the outage, so it counts no commits. Only its view shows the restore.
func TestTheMembersReportARestoreThatOnlyAClientsViewShows(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	restore := snapshots(m)
	for range 10 {
		s.client().Close()
	}
	x := s.client()
	s.Partition(x)
	restore()
	s.Run(2 * s.TTL)
	s.Heal()
	s.hold(x, "n")
	s.expect("one error", len(m[0].Warnings) == 1 && m[0].warned(screen.HistoryDiffers))
}

func TestAnEvictionEndsThoughItsClusterIsReplaced(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	for range 10 {
		s.client().Close()
	}
	x := s.client()
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Admin != nil })
	o := x.Admin(membership.Evict, m[0])
	s.Run(s.TTL)
	recreate(m...)
	s.Intercept = nil
	s.await("the eviction ends", func() bool { return o.Done })
}

func TestAnEnvelopeThatContradictsItsViewCostsNoStore(t *testing.T) {
	for name, spoil := range map[string]func(*wire.Envelope){
		"the floor":  func(e *wire.Envelope) { e.Floor *= 2 },
		"the number": func(e *wire.Envelope) { e.View++ },
	} {
		t.Run(name, func(t *testing.T) {
			s, m := newScript(t, "lin", 3)
			a, b, v := m[0].proc, m[1].proc, s.View()
			e := wire.Envelope{
				From: v.Latest(v.Members[1]).Process(), Cluster: v.Cluster, View: v.Number, Floor: v.Floor,
				News: b.View(),
			}
			spoil(&e)
			a.do(func() { a.Receive(&e) })
			s.expect("a keeps its store", a.IsVoter())
		})
	}
}

// c is down while d is removed. Then a and b lose their disks, and c's view is the only one left.
func TestASurvivorThatMissedARemovalHoldsUpNoFounding(t *testing.T) {
	s, m := newScript(t, "lin", 4)
	a, b, c, d := m[0], m[1], m[2], m[3]
	survivor := c.disk.identity
	c.Kill()
	s.admin(a, membership.Remove, d)
	s.await("d stops", func() bool { return d.proc == nil })
	recreate(a, b)
	c.Start()
	x := s.NewClient()
	s.Run(3 * s.TTL)
	s.expect("it names the way out", strings.Contains(x.proc.Problem(), `if "d" is gone for good, remove it`))
	s.admin(x, membership.Remove, d)
	s.hold(c, "n")
	s.expect("c keeps its disk", len(s.View().Members) == 3 && s.View().IsVoter(survivor))
}

// The one disk that is known to be lost is no majority, and silence proves nothing.
func TestAMemberThatIsGoneCountsAsLostOnceItIsStartedBlank(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c := m[0], m[1], m[2]
	survivor := a.disk.identity
	b.Kill()
	recreate(c)
	s.Run(3 * s.TTL)
	const wayOut = `if "b" is gone for good, start it again with an empty data directory`
	s.expect("it names the way out", strings.Contains(a.proc.Problem(), wayOut))
	recreate(b)
	s.hold(a, "n")
	s.expect("a keeps its disk", s.View().IsVoter(survivor))
}
