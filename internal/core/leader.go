package core

import "github.com/peerlock/peerlock/internal/group"

// A Leader is a term and who has it. The zero value means that this node knows of
// none.
type Leader struct {
	ID, Addr string
	Term     int64
	Self     bool
}

// leadership follows the view's leader, and steps down when that is this node and
// an election has chosen another.
type leadership struct {
	election
	leader      Leader
	leaderStale bool

	working  int64 // the term whose work is running here
	deposed  int64 // the last term that this node has given up
	resignBy group.Time
}

// BeginWork notes that the leader's work is running, and that no other leader
// should start until EndWork. The last LeaderChanged must have named this node.
func (m *Machine) BeginWork() { m.working = m.leader.Term }

// StepDown ends the term whose work is running. The next begins at EndWork, or
// after a TTL.
func (m *Machine) StepDown() { m.depose(m.working) }

// EndWork notes that the leader's work has returned, which ends its term.
func (m *Machine) EndWork() {
	m.StepDown()
	m.working = 0
}

func (m *Machine) depose(term int64) {
	if term > m.deposed {
		m.deposed, m.resignBy, m.leaderStale = term, m.Group.WithinTTL(m.Group.Now()), true
	}
}

func (m *Machine) reviewLeader() {
	if m.leaderStale || m.leader.Term != 0 && m.Group.Session() == 0 {
		m.leaderStale = false
		if l := m.currentLeader(); l != m.leader {
			m.leader = l
			m.host.LeaderChanged(l)
		}
	}
	if m.resignBy != 0 && (m.working != m.deposed || m.Group.Now() >= m.resignBy) {
		m.resignBy = 0
		m.Group.Resign(m.deposed)
	}
}

func (m *Machine) currentLeader() Leader {
	v, self := m.Group.View(), m.Group.Session()
	if self == 0 || m.stopped != nil {
		return Leader{}
	}
	if m.winner == self && (v.Leader != self || v.Term == m.deposed) {
		m.Group.Claim()
	}
	if v.Leader == self && m.winner != 0 && m.winner != self {
		m.depose(v.Term)
	}
	// A leader whose member has since started a new session is as good as dead.
	rank := m.rankOf(v.Leader)
	if rank < 0 || v.Term == m.deposed {
		return Leader{}
	}
	id := m.electors[rank].ID
	return Leader{ID: id, Addr: v.Member(id).Addr, Term: v.Term, Self: v.Leader == self}
}
