package fleet

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/view"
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

// applicant returns the entry that may yet be added to the members of that version, or nil.
func (r *Record) applicant(version uint64) *Entry {
	if i := slices.IndexFunc(r.Members, func(e Entry) bool { return e.Version >= version }); i >= 0 {
		return &r.Members[i]
	}
	return nil
}

// voters returns the entries of a view's members.
func (r *Record) voters(v *view.View) Entries {
	return slices.DeleteFunc(slices.Clone(r.Members), func(e Entry) bool { return v.Member(e.ID) == nil })
}

// on counts the entries on a host's machine.
func (es Entries) on(h Host) (count int) {
	for _, e := range es {
		if e.Host.Machine == h.Machine {
			count++
		}
	}
	return count
}

// wanted reports whether the members would be better with one on this replica: because they are too few, or
// because two of them share a machine and this one is on another. At each new vacancy it draws when to volunteer.
func (m *Machine) wanted() bool {
	o := m.facts.Client
	if m.cfg.Self.Addr == "" || !m.facts.Reachable || m.facts.Running || m.exit.begun {
		return false
	}
	if o.Down != 0 || !o.View.Confirmed() {
		return false
	}
	voters := m.registry.record.voters(o.View)
	crowded := slices.ContainsFunc(voters, func(e Entry) bool { return voters.on(e.Host) > 1 })
	if len(o.View.Members) > Size || len(o.View.Members) == Size && (!crowded || voters.on(m.cfg.Self) > 0) {
		return false
	}
	if n := &m.newcomer; n.vacancy != o.View.MembersVersion {
		n.vacancy, n.volunteerAt = o.View.MembersVersion, max(n.volunteerAt, m.now+m.dice.stagger(m.registry.replicas()))
		if voters.on(m.cfg.Self) > 0 && m.registry.replicas() > 2*len(o.View.Members)+1 {
			n.volunteerAt += 2 * soon // a replica on another machine comes first
		}
		m.registry.readAt = n.volunteerAt
	}
	return true
}

// volunteer returns the record that lists a member of this replica, if one is wanted and no other has come first.
func (m *Machine) volunteer() *Record {
	w, version := &m.registry, m.facts.Client.View.MembersVersion
	if !m.wanted() || !w.watched(m.newcomer.volunteerAt) || !w.justRead(m.now) {
		return nil
	}
	if w.record.applicant(version) != nil || w.record.Version > version {
		return nil
	}
	return m.enlist(w.record, version)
}
