package fleet

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A newcomer is a replica's way into a cluster.
type newcomer struct {
	heard   Answer // the last from a member that reaches a majority
	heardAt peer.Time
	// While a slow call is under way, answers tell of renewals that it can't show. So the record is also compared with
	// the answer from before the call. If it is level with either, its next renewal is newer.
	beforeCall Answer
	level      bool
	// elsewhere is the members by an answer that was ahead of the registry, for as long as that stays behind.
	elsewhere Entries
	copied    bool // the last cluster that it saw was renewing another registry

	firstServedAt, servedAt peer.Time // the first and last steps in which its client was served

	vacancy     uint64 // the last version of the members at which it was wanted
	volunteerAt peer.Time
	settled     bool
}

// hear takes the answer of a member that reaches a majority.
func (m *Machine) hear(a Answer, hurried bool) {
	n, w := &m.newcomer, &m.registry
	if a.Generation < w.record.Generation {
		return
	}
	n.heard, n.heardAt = a, m.now
	if a.Generation > w.record.Generation || a.Serial > w.record.Serial {
		n.elsewhere = a.Members
		m.contacts.follow(m.now, w.record, n.elsewhere)
	}
	if n.elsewhere != nil || !m.admitted() {
		w.waited = 0
	}
	if hurried {
		w.readAt, w.delay = min(w.readAt, m.now+soon), 0
	}
}

// recent returns the last answer, or the zero Answer if that came before since.
func (n *newcomer) recent(since peer.Time) Answer {
	if n.heardAt < since {
		return Answer{}
	}
	return n.heard
}

// join admits this replica to the record's generation, once it has seen a renewal that was made after a
// member's recent answer. A copy shows none, not even if it is replaced by a later copy, unless that is only
// seconds old.
func (m *Machine) join(r *Record) {
	n, w := &m.newcomer, &m.registry
	if w.renewedAt == m.now || r.Ended {
		n.elsewhere = nil
	}
	reaches := func(a Answer) bool { return a.Generation == r.Generation && a.Serial <= r.Serial }
	last := n.recent(m.now - m.timeout())
	newer := reaches(last) && last.Serial < r.Serial || n.level && w.brokenAt < m.now
	n.level = reaches(last) || reaches(n.beforeCall)
	if m.admitted() || newer && w.renewedAt == m.now && m.Refusal() == nil {
		m.adopt(r)
	}
	if me := m.member; me != nil && w.renewedAt == m.now {
		me.hurryAt = never // another member has done it
	}
}

func (m *Machine) adopt(r *Record) {
	anew := m.joined == nil || m.joined.Generation != r.Generation
	if anew {
		m.facts.Client = Outlook{View: new(view.View)} // what it showed was of another generation
	}
	if anew || !m.joined.Members.sameIDs(r.Members) {
		m.env.Follow(r.Generation, r.Members.seeds())
	}
	m.joined, m.newcomer.copied = r, false
}

// Settled reports whether a deploy may go on to stop another replica. That is once this one is a member or
// is not needed as one. It stays so.
func (m *Machine) Settled() bool { return m.newcomer.settled }

func (m *Machine) settle() {
	n, o := &m.newcomer, m.facts.Client
	if !o.Serving {
		return
	}
	if n.servedAt == 0 {
		n.firstServedAt = m.now
	}
	n.servedAt = m.now
	isMember := m.member != nil && m.votes() && m.facts.Member.View.Confirmed() && !m.facts.Member.Recalling
	isSpare := m.member == nil && len(o.View.Members) >= Size
	whole := o.Down == 0 && o.View.Confirmed() || m.due(n.firstServedAt+2*settleTime)
	n.settled = n.settled || m.cfg.Self.Addr == "" || whole && (isMember || isSpare)
}

// onCopy reports whether the members renew another registry, and have left this one alone for too long to be
// merely ahead of it.
func (m *Machine) onCopy() bool {
	w := &m.registry
	return m.clusterAnswers() && m.newcomer.elsewhere != nil && w.seenAt-w.stoodSince >= m.cfg.Lease/3
}

// clusterAnswers reports whether a majority of the record's cluster has been heard of lately.
func (m *Machine) clusterAnswers() bool {
	return m.now-m.newcomer.heardAt < max(m.cfg.Lease/2, creditStep)
}

// noteElsewhere returns the record of a copy with the members as they are now, if that is news. Replicas that
// start later can then find the cluster, though all whom the copy lists are gone.
func (n *newcomer) noteElsewhere(r *Record) *Record {
	n.copied = true
	if r.Elsewhere.sameIDs(n.elsewhere) && r.Waited == 0 {
		return nil
	}
	next := *r
	next.Elsewhere, next.Waited = slices.Clone(n.elsewhere), 0
	return &next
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
		n.vacancy = o.View.MembersVersion
		n.volunteerAt = max(n.volunteerAt, m.now+m.dice.stagger(m.registry.replicas()))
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
