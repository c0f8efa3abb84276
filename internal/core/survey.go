package core

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
)

// A Holder is a lock that some node held during a survey.
type Holder struct {
	Name, ID string
	Token    int64
	Since    group.Time // by this node's clock
	Shared   bool
}

// A Survey asks every session what it holds. It goes through a member, the hub,
// because a client knows of no other clients.
type Survey struct {
	name    string
	done    func([]Holder)
	id      alg.Stamp
	hub     alg.Session
	holders []Holder
}

// A gathering is a hub's part in a survey.
type gathering struct {
	id      alg.Stamp
	awaited map[alg.Session]bool
}

type surveys struct {
	serial    int64
	surveying []*Survey
	gathering []gathering
}

// Survey lists the holders of a name, or of all if it is empty, in no order. It waits
// for a silent session until its lease has ended.
func (m *Machine) Survey(name string, done func([]Holder)) *Survey {
	s := &Survey{name: name, done: done}
	m.surveying = append(m.surveying, s)
	m.reviewSurveys()
	return s
}

// CancelSurvey stops waiting for a survey.
func (m *Machine) CancelSurvey(s *Survey) {
	m.surveying = slices.DeleteFunc(m.surveying, func(other *Survey) bool { return other == s })
}

// Holdings lists up to limit of this node's locks.
func (m *Machine) Holdings(limit int) (holders []Holder) {
	for l := range m.lines.All() {
		for c := l.holders.head; c != nil; c = c.next {
			if len(holders) == limit {
				return holders
			}
			holders = append(holders, Holder{c.Name, m.cfg.ID, c.clock, c.at, c.Shared})
		}
	}
	return holders
}

// reviewSurveys starts again those that have lost their hub or their session, and
// stops waiting for the dead.
func (m *Machine) reviewSurveys() {
	v, self := m.Group.View(), m.Group.Session()
	for _, s := range m.surveying {
		if self != 0 && (s.id.Session != self || !v.Has(s.hub)) {
			m.serial++
			s.id, s.hub, s.holders = alg.Stamp{Time: m.serial, Session: self}, m.pickHub(), nil
			m.send(s.hub, alg.Message{Kind: alg.Survey, Request: alg.Request{Name: s.name, Stamp: s.id}})
		}
	}
	for _, g := range m.gathering {
		maps.DeleteFunc(g.awaited, func(s alg.Session, _ bool) bool { return !v.Has(s) })
	}
	m.finishGatherings()
}

func (m *Machine) pickHub() (hub alg.Session) {
	if m.cfg.Disk != 0 {
		return m.Group.Session()
	}
	for _, p := range m.Group.View().Peers().Voters {
		if p.Session != 0 && (hub == 0 || m.Group.Reaches(p.Disk)) {
			hub = p.Session
		}
	}
	return hub
}

func (m *Machine) deliverToSurvey(from alg.Session, msg alg.Message) {
	mine := slices.IndexFunc(m.surveying, func(s *Survey) bool { return s.id == msg.Stamp })
	gathered := slices.IndexFunc(m.gathering, func(g gathering) bool { return g.id == msg.Stamp })
	switch {
	case msg.Kind == alg.Survey && msg.Stamp.Session == from && gathered < 0:
		m.gather(msg.Request)
	case msg.Kind == alg.List:
		m.list(from, msg.Request)
	case msg.Kind == alg.Listing && mine >= 0 && msg.Holding != nil:
		s, h := m.surveying[mine], msg.Holding
		s.holders = append(s.holders, Holder{msg.Name, h.ID, h.Token, m.Group.Now() - h.Age, msg.Shared})
	case msg.Kind == alg.Listing && gathered >= 0 && msg.Stamp.Session != m.Group.Session():
		m.send(msg.Stamp.Session, msg)
	case msg.Kind == alg.Listed && gathered >= 0:
		delete(m.gathering[gathered].awaited, from)
		m.finishGatherings()
	case msg.Kind == alg.Surveyed && mine >= 0 && from == m.surveying[mine].hub:
		s := m.surveying[mine]
		m.CancelSurvey(s)
		s.done(s.holders)
	}
}

// list answers a hub.
func (m *Machine) list(hub alg.Session, r alg.Request) {
	tell := func(l *line) {
		for c := l.holders.head; c != nil; c = c.next {
			m.send(hub, alg.Message{
				Kind: alg.Listing, Request: alg.Request{Name: c.Name, Stamp: r.Stamp, Shared: c.Shared},
				Holding: &alg.Holding{ID: m.cfg.ID, Token: c.clock, Age: m.Group.Now() - c.at},
			})
		}
	}
	if r.Name == "" {
		m.chores.add(m.lines.Walk(tell))
	} else if l := m.lines.Get(r.Name); l != nil {
		tell(l)
	}
	m.chores.then(func() { m.send(hub, alg.Message{Kind: alg.Listed, Request: r}) })
}

func (m *Machine) gather(r alg.Request) {
	g := gathering{r.Stamp, make(map[alg.Session]bool)}
	for _, s := range m.Group.View().Sessions {
		g.awaited[s.ID] = true
		m.send(s.ID, alg.Message{Kind: alg.List, Request: r})
	}
	m.gathering = append(m.gathering, g)
}

func (m *Machine) finishGatherings() {
	m.gathering = slices.DeleteFunc(m.gathering, func(g gathering) bool {
		if len(g.awaited) == 0 {
			m.send(g.id.Session, alg.Message{Kind: alg.Surveyed, Request: alg.Request{Stamp: g.id}})
		}
		return len(g.awaited) == 0
	})
}
