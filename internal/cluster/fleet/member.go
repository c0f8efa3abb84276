package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A member is the one that this replica runs, from the write that lists it until it is stopped.
type member struct {
	Entry      // as last sent
	generation uint64
	listedAt   peer.Time
	started    bool // its first write has been acknowledged

	// These make up its right.
	sentAt    peer.Time     // its last write that was acknowledged
	ttl       time.Duration // the shortest that it has stated in that write or since
	backers   []string      // all that it has named in that write or since
	permitted Right

	renewing  bool      // the write under way is its own
	vouchedAt peer.Time // for any other
	hurryAt   peer.Time // when to renew early for a newcomer

	majorityAt peer.Time // when it last reached a majority; never while it does
	aloneAt    peer.Time // when it last tried to go on alone
	heldBackAt peer.Time // when it last named itself the survivor after a stall
	aloneFrom  uint64    // the version of the members that the write under way would have it leave, or 0
	changeAt   peer.Time // when it may next ask for a change
	version    uint64    // of the members
	versionAt  peer.Time
}

// graceEnd is the latest that its backers can keep its right going without another write.
func (me *member) graceEnd() peer.Time { return me.sentAt + trusted(span(me.Lease, me.Grace)) }

// enlist returns r with a new member of this replica, which may be added at that version of the members.
func (m *Machine) enlist(r *Record, version uint64) *Record {
	m.member = &member{
		Entry: Entry{
			ID: fmt.Sprintf("member-%012x", m.dice.draw()), Host: m.cfg.Self, Version: version,
			Lease: m.cfg.Lease, Grace: m.cfg.Grace,
		},
		generation: r.Generation, listedAt: m.now,
		sentAt: longAgo, vouchedAt: longAgo, hurryAt: never, aloneAt: longAgo, heldBackAt: longAgo,
	}
	m.facts.Member = Outlook{View: new(view.View)}
	return m.member.send(m.renewal(r))
}

// ceiling is above every token so far, as far as the member's view and its clock can tell.
func (f *Facts) ceiling() int64 { return max(f.Member.View.Ceiling, view.CeilingAt(f.Unix)) }

// renewal returns the record with which this member would follow r.
func (m *Machine) renewal(r *Record) *Record {
	me, v := m.member, m.facts.Member.View
	next := *r
	next.Serial, next.Renewer = max(r.Serial, me.Renewed)+1, me.ID
	next.Waited, next.Elsewhere = 0, nil
	next.Ceiling = max(r.Ceiling, m.facts.ceiling())
	m.trim(&next)
	m.cfg.complete(&next, v)

	own := me.Entry
	own.Renewed, own.Backers, own.TTL = next.Serial, nil, max(m.cfg.TTL, m.facts.Member.AskedTTL)
	for _, e := range slices.Concat(next.Members, next.Former) {
		if e.ID != me.ID && !m.contacts.stopped(e) {
			own.Backers = append(own.Backers, e.ID)
		}
	}
	if v.Number == 0 {
		own.TTL = max(own.TTL, r.Members.longestTTL())
	} else {
		next.Replicas = len(v.Sessions)
	}
	for i := range v.Sessions {
		own.TTL = max(own.TTL, v.Sessions[i].TTL)
	}
	if listed := next.Members.Find(me.ID); listed != nil {
		*listed = own
	} else {
		next.Members = append(next.Members, own)
	}
	return &next
}

// trim takes off the list those that a confirmed view has left behind. Each stays a backer until it has
// stopped, or the registry has kept its removal for a lease.
func (m *Machine) trim(r *Record) {
	v, listed, former := m.facts.Member.View, r.Members, r.Former
	r.Members, r.Former = nil, nil
	for _, e := range former {
		kept := m.now - max(m.contacts.find(e.ID).formerSince, m.registry.brokenAt)
		if !m.contacts.stopped(e) && kept < m.cfg.Lease {
			r.Former = append(r.Former, e)
		}
	}
	for _, e := range listed {
		leftBehind := v.Confirmed() && e.Version < v.MembersVersion && v.Member(e.ID) == nil
		if !leftBehind {
			r.Members = append(r.Members, e)
		} else if !m.contacts.stopped(e) {
			r.Former = append(r.Former, e)
		}
	}
	if v.Confirmed() {
		r.Version = max(r.Version, v.MembersVersion)
	}
	stale := m.member.aloneAt == m.now // it may have gone alone since the facts were taken
	regained := r.Survivor == m.member.ID && v.Confirmed() && m.facts.Member.Quorum() && !stale
	if regained || r.Members.Find(r.Survivor) == nil {
		r.Survivor = ""
	}
}

// complete lists the voters of v that a registry has forgotten, until each writes its own entry again.
func (c *Config) complete(r *Record, v *view.View) {
	if v.MembersVersion < r.Version {
		return
	}
	for _, voter := range v.Members {
		if host, _ := HostAt(voter.Addr); r.Members.Find(voter.ID) == nil {
			e := Entry{ID: voter.ID, Host: host, Lease: c.Lease, Grace: c.Grace, TTL: c.TTL}
			r.Members = append(slices.Clip(r.Members), e)
		}
	}
}

// mayRenew reports whether a write may extend the right, or else begin it again. That must wait, in case the
// record is an old one and a later generation is about to put its own back.
func (m *Machine) mayRenew() bool {
	return m.now < m.right().Until || m.registry.watched(m.registry.steadySince+putBackTime)
}

// renew returns the member's next write, if one is due.
func (m *Machine) renew() *Record {
	me, w := m.member, &m.registry
	next := m.renewal(w.record)
	gap := min(max(renewalGap(me.Lease), 4*w.latency), me.Lease/3)
	periodic := w.justRead(m.now) && m.now >= me.sentAt+gap
	if periodic || w.wentBack || m.due(me.hurryAt) || me.isNews(w.record, next) {
		return me.send(next)
	}
	return nil
}

// isNews reports whether next, which follows r, says more than that the member lives.
func (me *member) isNews(r, next *Record) bool {
	old, own := r.Members.Find(me.ID), next.Members.Find(me.ID)
	sameList := r.Members.sameIDs(next.Members) && r.Former.sameIDs(next.Former) && r.Survivor == next.Survivor
	return !sameList || old.Renewed != me.Renewed || own.TTL > me.ttl || !slices.Equal(own.Backers, me.backers)
}

// send notes that a write is about to leave. From now on the right is within what that states, since it may
// land without an answer.
func (me *member) send(r *Record) *Record {
	me.Entry, me.renewing, me.hurryAt = *r.Members.Find(me.ID), true, never
	me.ttl = min(me.ttl, me.TTL)
	for _, id := range me.Backers {
		if !slices.Contains(me.backers, id) {
			me.backers = append(me.backers, id)
		}
	}
	return r
}

// renewed follows the answer to a write of the member's.
func (m *Machine) renewed(r *Record, acknowledged bool) {
	me := m.member
	aloneFrom := me.aloneFrom
	me.renewing, me.aloneFrom = false, 0
	if !acknowledged {
		if !me.started {
			m.member = nil // if it was listed after all, this replica will say that it has stopped
		}
		return
	}
	me.Acknowledged = me.Renewed
	me.sentAt, me.ttl, me.backers = m.registry.calledAt, me.TTL, slices.Clone(me.Backers)
	switch {
	case !me.started:
		m.start(r)
	case aloneFrom != 0 && m.mayHaveMissedAClaim():
		me.heldBackAt = m.now
	case aloneFrom != 0:
		me.aloneAt = m.now
		m.env.GoAlone(aloneFrom)
	}
}

func (m *Machine) start(r *Record) {
	me := m.member
	others := slices.DeleteFunc(slices.Clone(r.Members), func(e Entry) bool { return e.ID == me.ID })
	s := Start{ID: me.ID, Generation: r.Generation, Settings: r.Settings, Seeds: others.seeds()}
	if len(others) == 0 {
		s.Seeds, s.Floor = r.Members.seeds(), m.registry.record.Ceiling
	}
	me.started, me.majorityAt, me.versionAt = true, m.now, m.now
	m.facts.Member, m.facts.Running = Outlook{View: new(view.View)}, true
	m.env.Start(s)
	m.adopt(r)
	m.permit()
}

// right returns the member's, as it stands.
func (m *Machine) right() Right {
	me := m.member
	backed := me.graceEnd()
	for _, id := range me.backers {
		backed = min(backed, m.contacts.find(id).vouchedUntil)
	}
	return Right{Until: max(me.sentAt+trusted(me.Lease), backed), TTL: me.ttl}
}

func (m *Machine) permit() {
	if me := m.member; me != nil && me.started && m.right() != me.permitted {
		me.permitted = m.right()
		m.env.Permit(me.permitted)
	}
}

// votes reports whether the member is in its own view.
func (m *Machine) votes() bool { return m.facts.Member.View.Member(m.member.ID) != nil }

// followMember takes in the member's outlook, and stops a member that has no future.
func (m *Machine) followMember() {
	me, o := m.member, m.facts.Member
	if me == nil || !me.started {
		return
	}
	if me.version == 0 && o.View.Number > 0 { // its client may have asked too early
		m.env.Follow(me.generation, m.joined.Members.seeds())
	}
	if o.View.MembersVersion != me.version {
		me.version, me.versionAt, me.changeAt = o.View.MembersVersion, m.now, m.now
	}
	if o.Quorum() {
		me.majorityAt = never
	} else {
		me.majorityAt = min(me.majorityAt, m.now)
	}
	for i, voter := range o.View.Members {
		m.contacts.add(m.now, voter.ID).setDown(m.now, o.IsDown(i))
	}
	passedOver := o.View.Confirmed() && me.Version < me.version && !m.votes()
	foundNobody := o.View.Number == 0 && m.due(me.versionAt+callTime(me.Lease))
	if !m.facts.Running || passedOver || foundNobody {
		m.stopMember()
	}
}

// stopMember ends the member's right for good, and tells the others, who then need it as a backer no longer.
func (m *Machine) stopMember() {
	me := m.member
	m.member = nil
	if me == nil || !me.started {
		return
	}
	m.env.Permit(Right{})
	m.env.Stop()
	m.exit.stopped, m.exit.stoppedAt = me, m.now
	m.newcomer.volunteerAt = m.now + settleTime
	for _, c := range m.contacts {
		c.farewell = me.ID
	}
}
