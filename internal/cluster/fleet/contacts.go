package fleet

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A Question goes to the host of a listed member.
type Question struct {
	Member string
	Host   Host

	// From is the asker's member, which wants to be vouched for. An asker without one names the Generation that
	// it seeks, and any member of that may answer.
	From       string
	Generation uint64

	Farewell string // a member of the asker's that has stopped for good
	Hurry    bool   // the asker waits to see a renewal

	Ceiling int64 // what the asker's member would write in a renewal now
}

// An Answer is zero if it comes from a stranger.
type Answer struct {
	Stopped bool // the member that was asked about has, for good

	// Serving says that the process runs a member which reaches a majority. If that is the one that was asked
	// about, this is its vouching. The rest is the record as that member knows it.
	Serving            bool
	Generation, Serial uint64
	Members            Entries

	Ceiling int64 // as in a Question
}

// A contact is what this replica knows of a member, besides its entry.
type contact struct {
	Entry
	listed      bool // in the last record, or by the members that a copy's replica follows
	listedAt    peer.Time
	renewedAt   peer.Time // when its entry last showed that its right was extended
	formerSince peer.Time
	downSince   peer.Time // never while it answers this replica's member

	gone         bool // it is known to have stopped
	vouchedUntil peer.Time
	err          error // of the last question

	// Both are kept: a member that joins in an outage is asked by nobody, one that can't dial out gets no answer, and
	// a question may be older than it seems.
	inQuestion, inAnswer datedCeiling

	busy           bool
	question       Question
	askedAt, askAt peer.Time
	asked          int
	farewell       string // that it has yet to be sent
}

// A datedCeiling is the last that a contact has told, and when that was true.
type datedCeiling struct {
	ceiling int64
	at      peer.Time
}

// grown returns how far it can have come by now, if rights last for at most limit.
func (d datedCeiling) grown(now peer.Time, limit time.Duration) int64 {
	return view.CeilingAfter(d.ceiling, min(now-d.at, limit))
}

func (c *contact) setDown(now peer.Time, down bool) {
	switch {
	case !down:
		c.downSince = never
	case c.downSince == never:
		c.downSince, c.askAt, c.asked = now, now+soon, 0 // it may be possible to prove it dead
	}
}

type contacts []*contact

// find returns a contact that has never vouched if it knows of none.
func (cs contacts) find(id string) *contact {
	if i := slices.IndexFunc(cs, func(c *contact) bool { return c.ID == id }); i >= 0 {
		return cs[i]
	}
	return &contact{formerSince: never, downSince: never}
}

func (cs *contacts) add(now peer.Time, id string) *contact {
	c := cs.find(id)
	if c.ID == "" {
		c.ID, c.listedAt, c.renewedAt = id, now, now
		*cs = append(*cs, c)
	}
	return c
}

func (cs contacts) stopped(e Entry) bool { return e.Stopped || cs.find(e.ID).gone }

// withStopped returns r, or a copy in which more members are marked as stopped.
func (cs contacts) withStopped(r *Record) *Record {
	next := *r
	next.Members = slices.Clone(r.Members)
	news := false
	for i, e := range r.Members {
		if !e.Stopped && cs.stopped(e) {
			next.Members[i].Stopped, news = true, true
		}
	}
	if !news {
		return r
	}
	return &next
}

// follow takes the entries of a record, and any others that are to be asked.
func (cs *contacts) follow(now peer.Time, r *Record, more Entries) {
	for _, c := range *cs {
		c.listed = false
	}
	for _, e := range slices.Concat(more, r.Elsewhere, r.Former, r.Members) {
		c := cs.add(now, e.ID)
		if e.Acknowledged != c.Acknowledged {
			c.renewedAt = now
		}
		c.Entry, c.listed = e, true
	}
	for _, e := range r.Former {
		c := cs.find(e.ID)
		c.formerSince = min(c.formerSince, now)
	}
}

// askAround puts the questions that are due: a member's to its backers, and those of a replica that is
// not served to whoever is listed. It forgets the contacts that no longer matter.
func (m *Machine) askAround() {
	me := m.member
	m.contacts = slices.DeleteFunc(m.contacts, func(c *contact) bool {
		needed := me != nil && (slices.Contains(me.backers, c.ID) || m.facts.Member.View.Member(c.ID) != nil)
		return !c.listed && !c.busy && !needed
	})
	for _, c := range m.contacts {
		own := c.Host.Incarnation == m.cfg.Self.Incarnation
		if c.Stopped || own && (me == nil || me.ID != c.ID) {
			m.noteStopped(c.ID)
		}
		if own || c.gone || c.Host.Addr == "" {
			c.farewell = ""
			continue
		}
		curious := me != nil || !m.inCluster() && !m.exit.begun && m.registry.seenAt > m.newcomer.servedAt
		if !c.busy && (c.farewell != "" || curious && m.due(c.askAt)) {
			m.ask(c)
		}
	}
}

func (m *Machine) ask(c *contact) {
	const hurriedQuestions = 4 // so that the replicas of a copy soon cost the cluster no writes
	q := Question{Member: c.ID, Host: c.Host, Farewell: c.farewell, Hurry: !m.admitted() && c.asked < hurriedQuestions}
	if m.member != nil {
		q.From, q.Ceiling = m.member.ID, m.facts.ceiling()
	} else {
		q.Generation = m.registry.record.Generation
	}
	c.busy, c.question, c.askedAt, c.farewell = true, q, m.now, ""
	c.asked++
	m.env.Ask(q, patientCallTime(m.cfg.Lease))
}

// Answered answers [Env.Ask]. If there is no answer but proof that the host is dead, that has Stopped set.
func (m *Machine) Answered(id string, a Answer, err error) {
	c := m.contacts.find(id)
	vouched := a.Serving && !a.Stopped && c.question.From != ""
	gap := renewalGap(m.cfg.Lease)
	if !vouched {
		gap = min(gap, 2*soon<<min(c.asked, 16))
	}
	c.busy, c.err, c.askAt = false, err, c.askedAt+gap
	if vouched {
		c.vouchedUntil = max(c.vouchedUntil, c.askedAt+trusted(m.cfg.Lease))
	}
	if a.Stopped {
		m.noteStopped(id)
	}
	if a.Serving && m.now-c.askedAt <= renewalGap(m.cfg.Lease) { // or else it would grow too far ahead of the clock
		c.inAnswer = datedCeiling{a.Ceiling, c.askedAt}
	}
	if a.Serving {
		m.hear(a, c.question.Hurry)
	}
}

// noteStopped takes word that a member has stopped. It may have ended the generation first. So it counts as
// vouching for ever only if the word comes while the right stands, when it can't have done that.
func (m *Machine) noteStopped(id string) {
	c := m.contacts.find(id)
	if !c.gone && m.member != nil && m.now < m.right().Until {
		c.vouchedUntil = never
	}
	c.gone = true
}

// Answer answers another replica's question.
func (m *Machine) Answer(q Question) (a Answer) {
	me, w := m.member, &m.registry
	meant := me != nil && me.ID == q.Member
	a.Stopped = !meant && q.Host.Incarnation == m.cfg.Self.Incarnation
	if sought := me != nil && me.generation == q.Generation; !meant && !a.Stopped && !sought {
		return a
	}
	if q.Farewell != "" {
		m.noteStopped(q.Farewell)
	}
	if me == nil || !me.started || !m.facts.Member.Quorum() {
		return a
	}
	asker := m.contacts.find(q.From)
	if q.From != "" {
		me.vouchedAt, asker.inQuestion = m.now, datedCeiling{q.Ceiling, m.now}
	}
	if q.From != "" && !asker.listed { // a volunteer, which becomes a backer once it is read
		w.readAt = min(w.readAt, w.seenAt+soon)
	}
	if q.Hurry {
		me.hurryAt = min(me.hurryAt, max(w.renewedAt+hurryGap, m.now+time.Duration(m.dice.draw()%uint64(soon))))
	}
	a.Serving, a.Generation, a.Serial, a.Members = true, w.record.Generation, w.record.Serial, w.record.Members
	a.Ceiling = m.facts.ceiling()
	return a
}
