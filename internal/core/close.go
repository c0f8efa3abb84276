package core

import "github.com/peerlock/peerlock/internal/group"

// Close ends every call and lock with reason, and starts to leave the cluster.
func (m *Machine) Close(reason error) {
	if m.stopped != nil {
		return
	}
	m.stopped, m.closeBy, m.leaderStale = reason, m.Group.WithinTTL(m.Group.Now()), true
	for l := range m.lines.All() {
		for c := l.holders.head; c != nil; c = c.next {
			c.Caller.Failed(reason)
		}
	}
	m.bar(reason)
}

// Abort is Close for a Machine that can no longer be trusted. It runs no more
// protocol, so the others wait for its lease to run out.
func (m *Machine) Abort(reason error) {
	m.mutex, m.stopped, m.finished = nil, nil, true
	defer m.host.LeaderChanged(Leader{})
	m.Close(reason)
}

// Stopped returns why the node is closing, or nil.
func (m *Machine) Stopped() error { return m.stopped }

// Closed reports whether the node has finished closing. The host should store
// what is left to store, and need take no more steps.
func (m *Machine) Closed() bool { return m.finished }

// reviewClose keeps the lease until the holders have unlocked and the leader's
// work has returned, because leaving lets the others go on at once.
func (m *Machine) reviewClose() {
	if m.stopped == nil || m.finished {
		return
	}
	g := m.Group
	if !m.left && (m.held == 0 && m.working == 0 || g.Session() == 0 || g.Now() >= m.closeBy) {
		m.left, m.closeBy = true, g.Now()+2*group.Heartbeat(m.cfg.TTL)
		g.Leave()
	}
	// It stays to help choose the view that drops it. With no majority there will
	// be none, and the others wait for its lease to run out.
	m.finished = !g.Quorum() || m.left && (g.Gone() || g.Now() >= m.closeBy)
}
