package leader

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// An election runs among one version of the electors, and is its algorithm's
// [alg.Assembly]. Any change to them, such as a crash in mid-election, starts a new one.
type election struct {
	send     func(alg.Session, alg.Message)
	version  uint64
	electors []view.Elector
	self     int
	elector  alg.Elector // nil if this node takes no part
	winner   alg.Session
}

func (e *election) rankOf(s alg.Session) int {
	return slices.IndexFunc(e.electors, func(el view.Elector) bool { return el.Session == s && s != 0 })
}

// highest returns who must win, or 0 if all are down.
func (e *election) highest() alg.Session {
	for _, el := range slices.Backward(e.electors) {
		if el.Session != 0 {
			return el.Session
		}
	}
	return 0
}

func (e *election) receive(from alg.Session, sentIn uint64, m alg.Message) {
	rank := e.rankOf(from)
	current := e.elector != nil && sentIn >= e.version
	if current && rank >= 0 && e.wellFormed(m) {
		e.elector.Receive(rank, m)
	}
}

// wellFormed reports whether a message names as many candidates as an elector may rely on, all alive.
func (e *election) wellFormed(m alg.Message) bool {
	if len(m.Candidates) == 0 {
		return m.Kind == alg.Answer
	}
	absent := func(c int) bool { return c < 0 || c >= len(e.electors) || e.electors[c].Session == 0 }
	return len(m.Candidates) <= len(e.electors)+1 && !slices.ContainsFunc(m.Candidates, absent)
}

func (e *election) Self() int         { return e.self }
func (e *election) Size() int         { return len(e.electors) }
func (e *election) Decide(winner int) { e.winner = e.electors[winner].Session }

func (e *election) Send(to int, m alg.Message) bool {
	s := e.electors[to].Session
	if s != 0 {
		e.send(s, m)
	}
	return s != 0
}
