package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func (n *Node) warned(warning string) bool { return slices.Contains(n.Warnings, warning) }

func recreate(members ...*Node) {
	for _, n := range members {
		n.Wipe()
	}
	for _, n := range members {
		n.Start()
	}
}

// holdAfter is hold, for a grant that may take the given time.
func (s script) holdAfter(limit time.Duration, n *Node, name string) *Call {
	s.t.Helper()
	c := n.Lock(name)
	s.expect(n.ID+" holds "+name, s.Until(limit, c.Held))
	return c
}

func TestAFoundingWaitsForAHolderThatIsCutOff(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	s.hold(x, "n")
	s.Partition(x)
	recreate(m...)
	s.hold(m[0], "n").Unlock()
	s.Heal()
	s.hold(x, "n")
}

// a has long been blank, and is ready to found as soon as the others are too.
func TestEveryFounderWaits(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	s.hold(x, "n")
	s.Partition(m[0])
	recreate(m[0])
	s.Run(3 * s.TTL)
	recreate(m[1:]...)
	s.Heal()
	s.Partition(x)
	s.hold(m[0], "n")
}

// x hears no answer, so it can't tell that its cluster is gone.
func TestAFoundingWaitsForALongerLeaseThatItHearsOf(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.clientWithTTL(5 * s.TTL)
	s.hold(x, "n")
	s.drop(func(_, to *Node, _ *wire.Envelope) bool { return to == x })
	recreate(m...)
	s.holdAfter(6*s.TTL, m[0], "n")
}

func TestFoundingAgainWaitsForEveryLeaseOfTheOldView(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.clientWithTTL(5 * s.TTL)
	s.hold(x, "n")
	s.Partition(x)
	cluster := s.View().Cluster
	recreate(m[:2]...)
	s.holdAfter(6*s.TTL, m[0], "n")
	s.expect("the same cluster", s.View().Cluster == cluster)
}

// c has long been blank when a view that was planned before is chosen, and removes a. Only
// then is a majority lost, while x lives on the promises of a and b.
func TestFoundingAgainWaitsForTheLeasesOfTheLastMembers(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c, x := m[0], m[1], m[2], s.client()
	s.hold(x, "n")
	accepted := false
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		accept := e.Paxos != nil && e.Paxos.Phase == paxos.Accept
		accepted = accepted || accept
		return accept
	})
	a.Admin(membership.Remove, a)
	s.await("the removal is proposed", func() bool { return accepted })
	s.Run(s.TTL / 64)
	recreate(c)
	s.Run(2 * s.TTL)
	s.Partition(x)
	s.Intercept = nil
	s.hold(b, "n")
	s.expect("the cluster was founded again", s.Reached[FoundedAgain])
}

func TestSilenceIsNoLostDisk(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[0].Kill()
	m[1].Kill()
	s.Run(5 * s.TTL)
	s.expect("c only waits", !strings.Contains(m[2].proc.Problem(), "lost"))
	m[0].Start()
	s.hold(m[2], "n")
}

// Only b is left of the cluster, and c may come back.
func TestASummonedMemberFoundsNothing(t *testing.T) {
	for name, listsAStranger := range map[string]bool{"alone": false, "with a stranger": true} {
		t.Run(name, func(t *testing.T) {
			s, m := newScript(t, "lin", 3)
			a, before := m[0], s.View()
			m[2].Kill()
			if a.Peers = []*Node{a}; listsAStranger {
				stranger := s.NewMember()
				a.Peers = append(a.Peers, stranger)
				stranger.Peers = a.Peers
				stranger.Start()
			}
			recreate(a)
			s.Run(5 * s.TTL)
			s.expect("no new view", s.View() == before)
		})
	}
}

func TestAClientJoinsNeitherOfTwoClusters(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	s.Partition(m[0])
	m[0].Peers = m[:1]
	m[0].Restore(Snapshot{map[uint64][]byte{}})
	s.AllowSplit() // it is blank, has an outdated list, and is out of the others' reach
	m[0].Start()
	s.await("a founds a cluster of its own", func() bool { return m[0].proc.Ready() })
	s.Heal()
	x := s.NewClient()
	x.Crash()
	x.Peers = m
	x.Start()
	s.Run(3 * s.TTL)
	s.expect("x stays out", x.proc.Session() == 0 && strings.Contains(x.proc.Problem(), "two clusters"))
}

func snapshots(members []*Node) (restore func()) {
	var all []Snapshot
	for _, n := range members {
		all = append(all, n.Snapshot())
	}
	return func() {
		for i, n := range members {
			n.Restore(all[i])
		}
		for _, n := range members {
			n.Start()
		}
	}
}

func TestTokensRiseAfterARestore(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[1].ClockError = -time.Hour
	restore := snapshots(m)
	for range 10 {
		s.client().Close()
	}
	before := s.hold(m[0], "n")
	restore()
	s.expect("a higher token", s.hold(m[0], "n").Token > before.Token)
}

func TestOneFastClockUsesUpNoTokens(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[0].ClockError = 10 * 365 * 24 * time.Hour
	s.Run(s.TTL)
	s.client()
	s.hold(m[0], "n")
	m[0].ClockError = 0
	recreate(m...)
	s.hold(m[0], "n")
}

func TestARangeGrowsWhileItIsUsedUp(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 1, Range: 8 * view.Step})
	before := s.View().Number
	for range 200 {
		s.hold(m[0], "n").Unlock()
	}
	s.expect("few views", s.View().Number-before < 10)
}

// No view is chosen between the snapshot and the restore, so only the votes are forgotten.
func TestAHolderNoticesThatItsVotesAreForgotten(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x, y := s.client(), s.client()
	s.Run(s.TTL)
	restore := snapshots(m)
	held := s.hold(x, "n")
	restore()
	rival := y.Lock("n")
	s.Run(s.TTL)
	s.Reunite()
	s.expect("the old holder's lock has ended", held.Ended && m[0].warned(screen.WentBack))
	s.await("the rival follows", func() bool { return rival.Token != 0 })
}

// The two sides share no process that could count another's commits.
func TestOfTwoHistoriesTheLaterPrevails(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	a, b, c := m[0], m[1], m[2]
	snapshot := a.Snapshot()
	b.Crash()
	for range 10 {
		s.admin(a, membership.Evict, a)
	}
	c.Crash()
	a.Restore(snapshot)
	a.Start()
	b.Start()
	s.hold(a, "n").Unlock()
	s.Run(2 * s.TTL)
	c.Start()
	s.await("c gives way", func() bool { return c.warned(screen.HistoryDropped) })
	s.Reunite()
	s.hold(c, "n")
}

func TestAFailedCommitIsRepeated(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	for i := range 8 { // it may or may not have reached the disk
		m[0].FailDisk()
		c := m[0].Lock(strings.Repeat("n", i+1))
		s.Run(s.TTL)
		m[0].MendDisk()
		s.await("the vote is stored", c.Held)
		c.Unlock()
		s.await("and erased", func() bool { return !m[0].remembers() })
	}
	s.expect("the store is kept", len(m[0].Warnings) == 0)
}

// The newcomer is needed for a majority, and has no view of its own to write yet.
func TestABlankMemberOutlivesASlowFirstCommit(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	b := s.spare()
	b.Pause(2 * s.TTL)
	s.Run(3 * s.TTL)
	s.admin(m[0], membership.Add, b)
}

func TestADeletedDirectoryIsANewStore(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	held, old := s.hold(m[0], "n"), m[1].disk.identity
	m[1].DeleteDirectory()
	s.await("it is swapped in", func() bool {
		return m[1].disk.identity != old && s.View().IsVoter(m[1].disk.identity)
	})
	s.Settle()
	s.expect("the holder is undisturbed", held.Held())
}

func TestAJobsRecordLastsIfOneDiskDoes(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	s.job(m[0].Once("job", 1, 0, true), true)
	s.Run(s.TTL / 8)
	for _, n := range m {
		n.Kill()
	}
	recreate(m[0], m[1])
	m[2].Start()
	s.Settle()
	s.expect("the checks are armed again", s.Reached[RecordsSurvived] && !s.historyLost)
	s.job(m[0].Once("job", 1, 0, true), false)
}
