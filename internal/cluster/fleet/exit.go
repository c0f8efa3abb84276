package fleet

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// An exit is a replica's way out of the cluster.
type exit struct {
	begun   bool
	begunAt peer.Time

	stopped   *member // the last that it ran
	stoppedAt peer.Time
}

// Leave starts to hand the member's place to the others. The client must have left.
func (m *Machine) Leave() { m.exit.begun, m.exit.begunAt = true, m.now }

// Left reports whether the replica may exit.
func (m *Machine) Left() bool {
	x := &m.exit
	if !x.begun || m.member != nil || m.facts.Running {
		return false
	}
	telling := slices.ContainsFunc(m.contacts, func(c *contact) bool {
		return c.farewell != "" || c.busy && c.question.Farewell != ""
	})
	return (!telling || m.now >= x.stoppedAt+settleTime) && (!m.owesWrite() || m.now >= x.stoppedAt+m.timeout())
}

// leave stops a member that can't be taken out of the view: the last one, or one without a majority.
func (m *Machine) leave() {
	x, me := &m.exit, m.member
	if x.begun && me != nil && me.started {
		v := m.facts.Member.View
		last := len(v.Members) == 1 && m.votes() && v.Confirmed() && !slices.ContainsFunc(v.Sessions, me.awaited)
		stranded := me.majorityAt != never && m.due(me.majorityAt+2*settleTime)
		if last || stranded || m.due(x.begunAt+m.cfg.TTL) {
			m.stopMember()
		}
	}
	if x.begun {
		m.due(x.stoppedAt + settleTime)
		m.due(x.stoppedAt + m.timeout())
	}
}

// awaited reports whether a session is that of another replica, which will either take over or leave.
func (me *member) awaited(s view.Session) bool {
	return s.Status.Replica || s.Store != 0 && s.Node != me.ID
}

// mayStepDown reports whether a member that is leaving should be removed now. If it is one of two, it first
// gives any other replica a moment to become the third.
func (m *Machine) mayStepDown() bool {
	v, replicas := m.facts.Member.View, 0
	for i := range v.Sessions {
		if v.Sessions[i].Status.Replica {
			replicas++
		}
	}
	spare := replicas >= len(v.Members)
	return len(v.Members) >= Size || len(v.Members) > 1 && (!spare || m.due(m.member.versionAt+settleTime))
}

// owesWrite reports whether the record lists as running a member of this replica that stopped with its vote.
func (m *Machine) owesWrite() bool {
	me, r := m.exit.stopped, m.registry.record
	if me == nil || r.Generation != me.generation || m.facts.Member.View.Member(me.ID) == nil {
		return false
	}
	e := r.Members.Find(me.ID)
	return e != nil && !e.Stopped
}

// lastWrite returns the record that says that the member has stopped. The last member knows every token and
// every session that is left, so the next generation need wait for nothing else.
func (m *Machine) lastWrite() *Record {
	if m.facts.Running || !m.owesWrite() {
		return nil
	}
	r, v := m.registry.record, m.facts.Member.View
	if len(v.Members) > 1 || !v.Confirmed() {
		m.noteStopped(m.exit.stopped.ID)
		next := *m.contacts.withStopped(r)
		m.cfg.complete(&next, v)
		next.Ceiling = max(r.Ceiling, v.Ceiling)
		if next.rightsEnd("") == 0 {
			return m.registry.end(m.now, &next, m.contacts)
		}
		return &next
	}
	var owed time.Duration
	for _, s := range v.Sessions {
		if s.Store == 0 {
			owed = max(owed, s.TTL)
		}
	}
	return r.end(v.Ceiling, owed)
}
