package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service"
)

// randomWindUp is how long a leader's work takes to return: now and then more than a lease.
func (w *World) randomWindUp() time.Duration { return w.upTo(pick(w, w.TTL/4, w.TTL/4, 2*w.TTL)) }

// stand cancels the process's call of Lead, if it has one, and makes another if it is to be a candidate.
func (p *process) stand(candidate bool) {
	campaign := p.Service.Campaign()
	if p.candidate {
		campaign.Withdraw(p.lead)
	}
	p.candidate, p.steppedDown = candidate, p.working
	if candidate {
		p.lead = new(service.Candidate)
		campaign.Enter(p.lead)
	}
}

// startWork follows each step, and starts the function of a call of Lead that has won.
func (p *process) startWork() {
	if !p.candidate {
		return
	}
	if term := p.Service.Campaign().Begin(p.lead); term != 0 {
		p.working, p.workingIn = term, p.Session()
		p.w.checkWork(p)
	}
}

// entrenched reports whether p leads, and no election may change that.
func (p *process) entrenched() bool {
	return !p.w.Preemption && p.leader.Self && p.working == p.leader.Term && p.working != p.steppedDown
}

// checkTermEnd checks that a leader at work loses its term only with its session or its vote.
func (k *checker) checkTermEnd(p *process) {
	elector := slices.ContainsFunc(p.View().Electors(), func(e view.Elector) bool { return e.Session == p.Session() })
	if p.entrenched() && p.Session() != 0 && p.Stopped() == nil && (elector || p.node.Client) {
		k.breach(fmt.Errorf("%s was deposed while its work was running", p.node.ID))
	}
}

// rightfulLeader returns the ID of the node that leads once the cluster is at rest. It ranks
// clients by what their processes want, and not by what the view says of them.
func (k *checker) rightfulLeader() (id string) {
	if p := k.world.process(k.view.Leader); p != nil && p.alive() && p.entrenched() {
		return p.node.ID
	}
	memberStands := false
	for _, e := range k.view.Electors() {
		if e.Session != 0 && !k.world.Hosted {
			id, memberStands = e.ID, e.Candidate
		}
	}
	for _, class := range []struct{ stands, replica bool }{{false, true}, {true, false}, {true, true}} {
		for _, n := range k.world.Nodes { // clients' IDs rise in this order
			if !memberStands && n.Client && n.proc != nil && n.proc.candidate == class.stands &&
				(n.Addr != "") == class.replica {
				id = n.ID
			}
		}
	}
	return id
}

// takeRole tells a new process whether it is a replica.
func (p *process) takeRole() {
	if p.node.Client {
		p.Advertise(p.node.Addr)
	}
}

// NewReplica starts a client that has an address, as a replica under a registry does.
func (w *World) NewReplica() *Node {
	n := w.NewClient()
	n.Addr = n.ID + ":7400"
	n.proc.do(n.proc.takeRole)
	return n
}

// campaign keeps a node's processes inside Lead, or returns them to it, while faults last.
func (x *exploration) campaign(n *Node) {
	x.After(x.upTo(x.TTL), func() {
		if !x.rough {
			return
		}
		if n.proc != nil && !n.proc.candidate {
			n.Stand(true)
		}
		x.campaign(n)
	})
}
