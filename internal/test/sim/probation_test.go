package sim

import (
	"fmt"
	"testing"

	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// expectFewJoins ends each process of n that joins. After two crashes, a member that can't be
// outvoted may join once in each probation.
func (s script) expectFewJoins(n *Node, beforeKill func()) {
	const probations = 6
	joins, end := 0, s.Now()+probations*(storage.ProbationTTLs+1)*s.TTL
	for ; s.Until(end-s.Now(), func() bool { return s.Now() < end && n.proc.Session() != 0 }); joins++ {
		beforeKill()
		n.Kill()
		s.Run(s.TTL)
		n.StallDisk(0)
		n.Start()
	}
	s.expect(fmt.Sprint("few joins, and not ", joins), joins >= probations && joins <= 2+probations)
}

func TestAMemberThatCrashesAsSoonAsItIsReadyJoinsSeldom(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	s.drop(func(from, _ *Node, e *wire.Envelope) bool {
		if from == m[2] && e.Ping != nil && e.Ping.Request.Join { // so that no commit after the join lands
			s.After(3*s.DiskDelay, func() { m[2].StallDisk(s.TTL / 2) })
		}
		return false
	})
	s.expectFewJoins(m[2], func() {})
}

func TestAMemberThatIsKilledWhileClosingJoinsSeldom(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	s.expectFewJoins(m[2], func() {
		s.hold(m[2], "x")
		m[2].Close()
		s.Run(s.TTL / 8)
	})
}
