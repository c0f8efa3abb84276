// Package census finds out which sessions may hold or await one name, and with what weight,
// without asking them all. So a silent session that has nothing to do with the name delays nothing.
//
// It asks the name's witnesses, and needs answers from a quorum. Under Lin and Centralized the
// witnesses are the name's coordinators and the quorum is a majority, as for a grant. A coordinator
// answers only when it could grant the name, so what keeps it from granting a held name twice also
// keeps it from leaving a holder out. Under the other algorithms every member answers for itself.
//
// It guarantees that a request which holds throughout a census is counted, with no less than its
// weight. A witness may not have heard of a release yet, so it may count more. Only a session itself
// knows what it holds, and [Census.Confirm] asks it.
//
// It assumes that messages arrive once and in order, each after the view in which it was sent.
package census

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

// Config is a Bureau's inputs and effects.
type Config struct {
	// Witnesses returns whom to ask about a name, and how many must answer.
	Witnesses func(name string) (sessions []alg.Session, quorum int)
	// Shares is this node's answer as a witness, sorted by session, if it can give one now.
	Shares func(name string) (shares []alg.Share, known bool)
	// Weigh returns the weight that this node's callers hold of the name that r asks about.
	Weigh func(r alg.Request) uint16

	Send func(to alg.Session, m control.Message)
}

// A Bureau is one node's part in every census, as asker and as witness.
type Bureau struct {
	cfg  Config
	view *view.View
	self alg.Session // 0 without a session

	serial   int64
	censuses compact.Table[int64, *Census] // by serial
	witness
}

// A Census is one standing question. Its witnesses answer again whenever the answer changes.
type Census struct {
	bureau  *Bureau
	name    string
	changed func()

	serial    int64
	witnesses []alg.Session
	quorum    int
	answers   map[alg.Session][]alg.Share // the latest of each witness

	asked     map[alg.Session]bool   // to confirm their weights
	confirmed map[alg.Session]uint16 // what those have answered
}

// New returns a bureau that has no session yet.
func New(cfg Config) *Bureau { return &Bureau{cfg: cfg} }

// Start begins a census, which lasts until it is stopped or the session ends. The node must have
// a session. Changed follows each answer, and may stop any census.
func (b *Bureau) Start(name string, changed func()) *Census {
	c := &Census{bureau: b, name: name, changed: changed}
	c.ask()
	return c
}

// ask puts the question under a new serial, so that no answer to an earlier one counts.
func (c *Census) ask() {
	b := c.bureau
	b.serial++
	c.serial, c.answers, c.asked, c.confirmed = b.serial, make(map[alg.Session][]alg.Share), nil, nil
	c.witnesses, c.quorum = b.cfg.Witnesses(c.name)
	*b.censuses.Add(c.serial) = c
	c.tellWitnesses(control.Count)
}

// Stop ends the census, unless it has ended.
func (c *Census) Stop() {
	if b := c.bureau; b.censuses.Get(c.serial) != nil {
		b.censuses.Delete(c.serial)
		c.tellWitnesses(control.StopCounting)
	}
}

func (c *Census) tellWitnesses(kind control.Kind) {
	for _, w := range c.witnesses {
		c.bureau.cfg.Send(w, c.message(kind))
	}
}

func (c *Census) message(kind control.Kind) control.Message {
	stamp := alg.Stamp{Time: c.serial, Session: c.bureau.self}
	return control.Message{Kind: kind, Request: alg.Request{Name: c.name, Stamp: stamp}}
}

// Shares returns the other sessions that may hold or await the name, in order, each with the most
// that it may weigh. It reports false until a quorum has answered.
//
// Any quorum gives a true bound on a session, so each has the lowest that some quorum gives. A
// witness that falls silent with an old answer is then outvoted. If three witnesses say 0, 2 and 5, any two
// must be believed at their higher word, and the best two give 2.
func (c *Census) Shares() (shares []alg.Share, known bool) {
	if len(c.answers) < c.quorum || len(c.answers) == 0 {
		return nil, false
	}
	weights := make(map[alg.Session][]uint16)
	for _, w := range c.witnesses {
		for _, s := range c.answers[w] {
			weights[s.Session] = append(weights[s.Session], s.Weight)
		}
	}
	delete(weights, c.bureau.self)
	spare := len(c.answers) - c.quorum // how many answers can be left out
	for _, s := range slices.Sorted(maps.Keys(weights)) {
		listed := weights[s]
		if len(listed) <= spare {
			continue
		}
		slices.Sort(listed)
		weight := listed[len(listed)-1-spare]
		if confirmed, ok := c.confirmed[s]; ok {
			weight = min(weight, confirmed)
		}
		shares = append(shares, alg.Share{Session: s, Weight: weight})
	}
	return shares, true
}

// Confirm asks each session of [Census.Shares] for its true weight, unless it has been asked, and
// returns the sum of the answers so far. No weight may rise during such a census, so all that is
// confirmed was held at once, at its start. The sessions hear whether the asker is only trying.
func (c *Census) Confirm(try bool) (weight int) {
	if c.asked == nil {
		c.asked, c.confirmed = make(map[alg.Session]bool), make(map[alg.Session]uint16)
	}
	shares, _ := c.Shares()
	for _, s := range shares {
		weight += int(c.confirmed[s.Session])
		if !c.asked[s.Session] {
			c.asked[s.Session] = true
			c.weigh(s.Session, try)
		}
	}
	return weight
}

// weigh asks one session. Clients can't reach each other, so between those the witnesses pass it on.
func (c *Census) weigh(s alg.Session, try bool) {
	b, m := c.bureau, c.message(control.Weigh)
	m.Try, m.Shares = try, []alg.Share{{Session: s}}
	if b.isMember(b.self) || b.isMember(s) {
		b.cfg.Send(s, m)
		return
	}
	for _, w := range c.witnesses {
		b.cfg.Send(w, m)
	}
}

func (b *Bureau) isMember(id alg.Session) bool {
	s := b.view.Session(id)
	return s != nil && s.Store != 0
}

// Install follows a view that has the node's session. An answer counts only in the epoch in which
// it was asked for, and a witness that has restarted has forgotten the question.
func (b *Bureau) Install(v *view.View, self alg.Session) {
	newEpoch := b.view != nil && b.view.Epoch != v.Epoch
	b.view, b.self = v, self
	for _, entry := range slices.Collect(b.censuses.All()) {
		c := *entry
		if witnesses, _ := b.cfg.Witnesses(c.name); newEpoch || !slices.Equal(witnesses, c.witnesses) {
			c.Stop()
			c.ask()
		}
	}
	b.ReviewAll()
}

// End follows the end of the session, which ends every census.
func (b *Bureau) End() { *b = Bureau{cfg: b.cfg, serial: b.serial} }

// Remembered returns how many censuses and questions take room.
func (b *Bureau) Remembered() int { return b.censuses.Len() + b.subjects.Len() }

// Receive handles a message of a census.
func (b *Bureau) Receive(from alg.Session, m control.Message) {
	switch asker := m.Stamp.Session; {
	case b.self == 0:
	case m.Kind == control.Count && asker == from:
		b.onCount(m.Request)
	case m.Kind == control.StopCounting && asker == from:
		b.onStop(m.Request)
	case m.Kind == control.Counted && asker == b.self:
		b.onCounted(from, m)
	case m.Kind == control.Weigh && len(m.Shares) == 1:
		b.onWeigh(from, m)
	case m.Kind == control.Weighed && len(m.Shares) == 1:
		b.onWeighed(from, m)
	}
}

// onWeigh answers for this session, or passes a client's question on to another client.
func (b *Bureau) onWeigh(from alg.Session, m control.Message) {
	switch target := m.Shares[0].Session; {
	case target == b.self:
		m.Kind, m.Shares = control.Weighed, []alg.Share{{Session: b.self, Weight: b.cfg.Weigh(m.Request)}}
		b.cfg.Send(from, m)
	case from == m.Stamp.Session:
		b.cfg.Send(target, m)
	}
}

func (b *Bureau) onCounted(from alg.Session, m control.Message) {
	if c := b.censuses.Get(m.Stamp.Time); c != nil && slices.Contains((*c).witnesses, from) {
		(*c).answers[from] = m.Shares
		(*c).changed()
	}
}

// onWeighed takes an answer, or passes it back to the client that asked.
func (b *Bureau) onWeighed(from alg.Session, m control.Message) {
	asker, s, c := m.Stamp.Session, m.Shares[0], b.censuses.Get(m.Stamp.Time)
	switch {
	case asker != b.self && from == s.Session:
		b.cfg.Send(asker, m)
	case asker == b.self && c != nil && (*c).asked[s.Session]:
		(*c).confirmed[s.Session] = s.Weight
		(*c).changed()
	}
}
