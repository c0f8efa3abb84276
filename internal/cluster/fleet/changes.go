package fleet

import (
	"slices"

	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

// changeMembers asks for the change that is due, until it is made. A request counts only at the version of the
// members that it names, so of those that several members make at once, one wins.
func (m *Machine) changeMembers() {
	me, o := m.member, m.facts.Member
	if me == nil || !me.started || !o.Quorum() || !o.View.Confirmed() {
		return
	}
	req := membership.AdminRequest{Kind: membership.Remove, Version: me.version}
	if m.votes() {
		req.ID = m.unfitVoter()
	}
	switch {
	case !m.votes() && me.version == me.Version:
		req.Kind, req.ID, req.Addr = membership.Add, me.ID, me.Host.MemberAddr()
	case !m.votes():
		return
	case req.ID != "":
	case m.exit.begun && m.mayStepDown():
		req.ID = me.ID
	case m.volunteerOverdue():
		req.Kind = membership.Void
	default:
		return
	}
	if m.due(me.changeAt) {
		me.changeAt = m.now + soon
		m.due(me.changeAt)
		m.env.Change(req)
	}
}

// unfitVoter returns one that should be removed, or "". The dead go before others are added, since a fourth
// member would make the majority larger.
func (m *Machine) unfitVoter() string {
	v, w := m.facts.Member.View, &m.registry
	for _, voter := range v.Members {
		c := m.contacts.find(voter.ID)
		if voter.ID == m.member.ID {
			continue
		}
		// One that has lost the registry, while this one has not, goes before its right does.
		patience := max(c.Lease*3/5, 16*w.latency)
		lapsing := c.Lease != 0 && w.seenAt >= max(c.renewedAt, w.brokenAt)+patience
		if lapsing || c.downSince != never && m.due(c.downSince+missTime(m.cfg.TTL)) {
			return voter.ID
		}
	}
	voters := w.record.voters(v)
	if len(voters) <= Size {
		return ""
	}
	return slices.MaxFunc(voters, func(a, b Entry) int { return voters.on(a.Host) - voters.on(b.Host) }).ID
}

// volunteerOverdue reports whether one that is listed has had its time. It stays on the list, where it keeps
// other volunteers away, until the version of the members changes.
func (m *Machine) volunteerOverdue() bool {
	e := m.registry.record.applicant(m.member.version)
	return e != nil && (m.contacts.stopped(*e) || m.due(m.contacts.find(e.ID).listedAt+lease.Silence(m.cfg.TTL)))
}
