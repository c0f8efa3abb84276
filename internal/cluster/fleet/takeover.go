package fleet

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// survive returns the write of a member that reaches no majority, if one is due: to go on alone, or to end
// the generation, for which it stops the member first.
func (m *Machine) survive() *Record {
	me, w := m.member, &m.registry
	missedAt := max(me.majorityAt, me.aloneAt) + missTime(m.cfg.TTL)
	if me.version == 0 || !w.watched(max(missedAt, me.heldBackAt+putBackTime)) {
		return nil
	}
	r := m.renewal(w.record)
	if m.mayGoAlone(r) {
		r.Survivor, me.aloneFrom = me.ID, me.version
		return me.send(r)
	}
	r = m.contacts.withStopped(r)
	if wait := r.rightsEnd(me.ID); wait > 0 && !w.watched(max(w.stoodSince, me.vouchedAt)+wait) {
		return nil
	}
	m.stopMember()
	return w.end(m.now, r, m.contacts)
}

// end returns what follows r, once every right is over. Each right rested on a write or on vouches, so tokens are
// below the ceiling of one of those, and what time has added to it. Any more would put the next generation's tokens
// ahead of the clock, and a later one that has only the clock would start below them.
func (w *watch) end(now peer.Time, r *Record, cs contacts) *Record {
	ceiling := max(r.Ceiling, view.CeilingAfter(w.record.Ceiling, w.waited))
	limit := w.record.rightsEnd("")
	for _, c := range cs {
		ceiling = max(ceiling, c.inQuestion.grown(now, limit), c.inAnswer.grown(now, limit))
	}
	owed := slices.Concat(r.Members, r.Former, r.Elsewhere).longestTTL()
	return r.end(view.CeilingAfter(ceiling, owed), owed)
}

// mayGoAlone reports whether the member is one of two, and the list has no third that may still be in a
// majority. The other may have gone alone by a write that the registry has lost, so there must have been no
// break since they were last in touch.
func (m *Machine) mayGoAlone(r *Record) bool {
	me, v := m.member, m.facts.Member.View
	third := func(e Entry) bool { return v.Member(e.ID) == nil && e.Version < v.MembersVersion }
	pair := len(v.Members) == 2 && m.votes() && r.Version <= v.MembersVersion && !slices.ContainsFunc(r.Members, third)
	unbroken := m.registry.brokenAt <= me.lastInTouch(m.cfg.TTL)
	first := r.Survivor == "" || r.Survivor == me.ID
	return pair && unbroken && first && m.now < m.right().Until
}

// mayHaveMissedAClaim reports whether the member has just named itself the survivor, after a stall in which the
// registry may have lost the other's claim. It then gives the other time to put that back, and claims again.
func (m *Machine) mayHaveMissedAClaim() bool {
	w := &m.registry
	return w.record.Survivor != m.member.ID && w.lastStall(m.now) > m.member.lastInTouch(m.cfg.TTL)
}

// lastInTouch returns a time at which the other of two members had not gone alone.
func (me *member) lastInTouch(ttl time.Duration) peer.Time {
	return max(me.majorityAt-lease.Silence(ttl), me.listedAt)
}

// waitOut returns the write of a replica that is neither served nor a member, if one is due.
func (m *Machine) waitOut() *Record {
	w, n := &m.registry, &m.newcomer
	switch {
	case m.onCopy():
		return n.noteElsewhere(w.record)
	case !w.justRead(m.now):
		return nil
	}
	proved := m.contacts.withStopped(w.record)
	known := *proved
	known.Elsewhere = proved.Elsewhere.with(n.elsewhere)
	if m.admitted() {
		m.cfg.complete(&known, m.facts.Client.View)
	}
	switch wait := known.rightsEnd(""); {
	case wait == 0:
		return w.end(m.now, &known, m.contacts)
	case m.clusterAnswers() && !m.admitted(): // or else this is no copy, and the members have lost the registry
		return nil
	case w.waitedFor(wait):
		if m.joined == nil {
			m.env.NewSecret() // for all that it can tell, the record is a copy
		}
		return w.end(m.now, &known, m.contacts)
	case proved != w.record:
		return &known // without the members that the registry has forgotten, a stranger could think all had stopped
	}
	return w.credit()
}

// waitedFor reports whether the serial has stood that long, and this replica has watched the last of it.
func (w *watch) waitedFor(wait time.Duration) bool {
	return w.watched(max(w.seenAt+wait-w.waited, w.steadySince+putBackTime))
}

// credit returns the record with the time that this replica has waited, if that adds enough or
// corrects it.
func (w *watch) credit() *Record {
	if !w.doubted && w.waited-w.record.Waited < max(creditStep, 8*w.latency) {
		return nil
	}
	next := *w.record
	next.Waited = w.waited
	return &next
}

// found returns the write of a replica that waits to found the next generation, if one is due.
func (m *Machine) found() *Record {
	w := &m.registry
	r, owed := w.record, w.record.Owed
	if r.Generation == 0 {
		owed = max(owed, m.cfg.FirstWait)
	}
	if !w.justRead(m.now) || m.facts.Running {
		return nil
	}
	// A break may have cost the registry a founding, so it counts like a registry that is found empty.
	ripeAt := max(w.stoodSince+putBackTime, w.brokenAt+m.cfg.FirstWait)
	brandNew := r.Generation == 0 && owed == 0 // on a test's network, which has had no cluster
	if !brandNew && (!w.waitedFor(owed) || !w.watched(ripeAt)) {
		return w.credit()
	}
	if m.newcomer.copied {
		m.env.NewSecret()
	}
	// The low bits keep two registries from starting the same generation.
	generation := max(r.Generation>>16+1, uint64(max(m.facts.Unix.Milliseconds(), 0)))<<16 | m.dice.draw()>>32
	return m.enlist(&Record{
		Generation: generation, Settings: r.Settings.Or(m.cfg.Settings).Or(m.cfg.Defaults),
		Ceiling: r.Ceiling, Replicas: r.Replicas,
	}, 0)
}
