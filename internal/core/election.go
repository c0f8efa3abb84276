package core

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
)

// An election runs for one electorate. Any change to that, such as a crash in
// mid-election, starts a new one.
type election struct {
	electorate uint64
	electors   []group.Elector
	self       int
	elector    alg.Elector // nil if this node takes no part
	winner     alg.Session
}

func (m *Machine) followElectorate(method *alg.ElectionMethod) {
	m.leaderStale = true
	v := m.Group.View()
	if m.electorate == v.Electorate {
		return
	}
	m.election = election{electorate: v.Electorate, electors: v.Electors()}
	if m.self = m.rankOf(m.Group.Session()); m.self >= 0 {
		m.elector = method.New((*assembly)(m))
		m.elector.Start()
	}
}

func (e *election) rankOf(s alg.Session) int {
	return slices.IndexFunc(e.electors, func(el group.Elector) bool { return el.Session == s && s != 0 })
}

func (m *Machine) deliverToElector(from alg.Session, view uint64, msg alg.Message) {
	absent := func(c int) bool { return c < 0 || c >= len(m.electors) || m.electors[c].Session == 0 }
	sane := (len(msg.Candidates) > 0 || msg.Kind == alg.Answer) &&
		len(msg.Candidates) <= len(m.electors)+1 && !slices.ContainsFunc(msg.Candidates, absent)
	if rank := m.rankOf(from); m.elector != nil && view >= m.electorate && rank >= 0 && sane {
		m.elector.Receive(rank, msg)
	}
}

// assembly is a Machine as an election sees it.
type assembly Machine

func (a *assembly) Self() int { return a.self }
func (a *assembly) Size() int { return len(a.electors) }

func (a *assembly) Send(to int, msg alg.Message) bool {
	s := a.electors[to].Session
	if s != 0 {
		(*Machine)(a).send(s, msg)
	}
	return s != 0
}

func (a *assembly) Decide(winner int) {
	a.winner, a.leaderStale = a.electors[winner].Session, true
}
