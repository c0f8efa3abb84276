package group

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/journal"
)

// A Ballot orders attempts to choose a view. Naming the process makes it unique
// without the proposer storing anything.
type Ballot struct{ Round, Run uint64 }

func (b Ballot) compare(c Ballot) int {
	return cmp.Or(cmp.Compare(b.Round, c.Round), cmp.Compare(b.Run, c.Run))
}

// A Phase is a step of single-decree Paxos.
type Phase uint8

// The phases.
const (
	Prepare Phase = iota + 1
	Promise
	Accept
	Accepted
	Rejected
)

// A Paxos message is about one instance: the choice of the view with that
// number, by the members of the view before.
type Paxos struct {
	Phase    Phase
	Instance uint64
	Ballot   Ballot // in Rejected, the higher one
	Prior    Ballot // in Promise, that of Value
	Value    *View
}

// An acceptor is a member's say in the next view.
type acceptor struct {
	pledge  pledge
	pledged journal.Ticket
	unsent  []answer // waiting for the disk
}

type answer struct {
	after journal.Ticket
	run   uint64
	msg   *Paxos
}

// maxUnsent bounds the answers that wait on a stalled disk.
const maxUnsent = 4 * MaxMembers

func (g *Group) onPaxos(e *Envelope) {
	p := e.Paxos
	request := p.Phase == Prepare || p.Phase == Accept
	switch next := g.view.Number + 1; {
	case g.cfg.Disk == 0 || e.Disk == 0 || p.Value != nil && (p.Value.Number != p.Instance || !p.Value.sound()):
	case p.Instance < next:
		if request {
			g.tellView(e.Run, e.Disk)
		}
	case p.Instance > next:
		g.postpone(e)
	case g.view.Number > 0 && !g.view.Votes(e.Disk): // only members propose and answer
	case !request:
		g.onVerdict(e.Disk, p)
	case g.Votes() || g.view.Number == 0:
		g.onProposal(e.Run, p)
	}
}

// onProposal never looks at what is proposed. A value that one acceptor may have
// helped to choose must be acceptable to all, or no view could follow.
func (g *Group) onProposal(run uint64, p *Paxos) {
	if p.Ballot.compare(g.pledge.Promised) < 0 {
		g.send(Address{Run: run}, Envelope{Paxos: &Paxos{Phase: Rejected, Instance: p.Instance, Ballot: g.pledge.Promised}})
		return
	}
	if run != g.cfg.Run {
		g.giveWay(p.Ballot)
	}
	next := g.pledge
	next.Instance, next.Promised = p.Instance, p.Ballot
	reply := &Paxos{Phase: Promise, Instance: p.Instance, Ballot: p.Ballot, Prior: next.Accepted, Value: next.Value}
	if p.Phase == Accept {
		if p.Value == nil {
			return
		}
		next.Accepted, next.Value = p.Ballot, p.Value
		reply = &Paxos{Phase: Accepted, Instance: p.Instance, Ballot: p.Ballot}
	}
	if next.Promised != g.pledge.Promised || next.Accepted != g.pledge.Accepted {
		g.pledge, g.pledged = next, store(g, journal.AcceptorKey, &next)
	}
	if len(g.unsent) == maxUnsent {
		g.unsent = g.unsent[1:]
	}
	g.unsent = append(g.unsent, answer{g.pledged, run, reply})
	g.sendStored()
}

// sendStored sends the answers whose pledges have reached the disk.
func (g *Group) sendStored() {
	for len(g.unsent) > 0 && g.journal.Durable(g.unsent[0].after) {
		g.send(Address{Run: g.unsent[0].run}, Envelope{Paxos: g.unsent[0].msg})
		g.unsent = g.unsent[1:]
	}
}
