// Package bully is Garcia-Molina's election. A process sends ELECTION to all
// above it. Each answers OK and does the same. The one that nobody answers sends
// COORDINATOR to all.
//
// # Departures from the textbook
//
//   - Nobody waits for an OK, since the view says whether a higher member is alive. So COORDINATOR
//     can come first.
//   - A process challenges at most once, or a late ELECTION would set off the whole exchange again.
package bully

import alg "github.com/peerlock/peerlock/algorithms"

// Method describes the election.
var Method = alg.ElectionMethod{Name: "bully", New: New}

type process struct {
	alg.Assembly
	started bool
}

// New returns one process's part in an election.
func New(a alg.Assembly) alg.Elector { return &process{Assembly: a} }

func (p *process) Start() {
	if p.started {
		return
	}
	p.started = true
	self := []int{p.Self()}
	outranked := false
	for higher := p.Self() + 1; higher < p.Size(); higher++ {
		alive := p.Send(higher, alg.Message{Kind: alg.Election, Candidates: self})
		outranked = outranked || alive
	}
	if outranked {
		return
	}
	for lower := range p.Self() {
		p.Send(lower, alg.Message{Kind: alg.Coordinator, Candidates: self})
	}
	p.Decide(p.Self())
}

func (p *process) Receive(from int, m alg.Message) {
	switch m.Kind {
	case alg.Election:
		p.Send(from, alg.Message{Kind: alg.Answer})
		p.Start()
	case alg.Coordinator:
		p.Decide(from)
	}
}
