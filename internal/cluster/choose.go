package cluster

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// resume starts Paxos with what the store has promised. The store counts as blank until a view
// names it, which adopt must follow to find out.
func (vs *views) resume(promised storage.Acceptor) {
	c := vs.c
	vs.paxos = paxos.New(paxos.Config[view.View]{
		Self: c.cfg.Incarnation, MaxResend: lease.Heartbeat(c.cfg.TTL), Peers: c.peers,
		Send:      func(to peer.Incarnation, m *wire.Paxos) { c.mail.sendTo(to, wire.Envelope{Paxos: m}) },
		Broadcast: func(to peer.Voters, m *wire.Paxos) { c.mail.broadcast(to, wire.Envelope{Paxos: m}) },
		Save:      c.storage.SaveAcceptor, Chosen: vs.announce,
		Mark: func(next *view.View) *view.View { return c.facts().MarkDoubted(next) },
	}, promised)
	if c.cfg.Store != 0 {
		vs.founder, vs.restarted = membership.NewFounder(c.now), false
	}
}

// turnToPropose reports whether this member has waited for the others long enough.
func (vs *views) turnToPropose() bool {
	turn := vs.paxos.Wake()
	return turn != 0 && vs.c.now >= turn
}

// propose asks Paxos for the next view, if this member has a say and it or its service wants one.
func (vs *views) propose(serviceWants bool) {
	c, f := vs.c, vs.c.facts()
	if down := f.MajorityWasDown(); down != vs.majorityWasDown {
		vs.majorityWasDown = down
		vs.paxos.Abandon() // its value was marked, or left unmarked, by the old facts
	}
	if !f.Quorum() {
		vs.quorumSince = c.now
	} else if c.IsVoter() && !f.Hesitates(vs.quorumSince) {
		planner := vs.planner(f)
		wanted := func() bool { return serviceWants || planner.Wanted() }
		acceptors, unanimous := f.Acceptors()
		vs.paxos.Propose(c.now, paxos.Quorum{Acceptors: acceptors, Unanimous: unanimous}, wanted, func() *view.View {
			next := planner.Plan()
			c.service.Plan(next)
			return next
		})
		return
	}
	if vs.mayFound() {
		if first := membership.Found(f); first != nil {
			all := paxos.Quorum{Acceptors: view.Voters(first.Members), Unanimous: true}
			vs.paxos.Propose(c.now, all, func() bool { return true }, func() *view.View { return first })
			return
		}
	}
	vs.paxos.Withdraw()
}

// mayFound reports whether this member takes part in founding the cluster, for the first
// time or again.
func (vs *views) mayFound() bool {
	f := vs.c.facts()
	return vs.founder != nil && (f.View.Number == 0 || f.Lost()) && vs.founder.Obstacle(f).Text == ""
}

// foundingWait returns how long this member waits to found a cluster, if all the founders are there
// and that wait is not over. Otherwise it returns 0.
func (vs *views) foundingWait() time.Duration {
	f := vs.c.facts()
	if vs.founder == nil || membership.Found(f) == nil {
		return 0
	}
	return vs.founder.Waiting(f)
}

// noteRemoval takes a request to remove a member while most stores are lost. No view can grant it
// then, but the founding need not wait for that member.
func (vs *views) noteRemoval(r *membership.AdminRequest) {
	v := vs.current
	current := r.Kind == membership.Remove && r.Version == v.MembersVersion && v.Member(r.ID) != nil
	if current && !slices.Contains(vs.removed, r.ID) && vs.c.facts().Lost() {
		vs.removed, vs.c.reviewDue = append(vs.removed, r.ID), true
	}
}

// watchLoss prepares for founding the cluster again, once a majority of stores is lost.
func (vs *views) watchLoss() {
	c := vs.c
	if !c.facts().Lost() {
		return
	}
	if c.Deadline() != 0 {
		c.session.End(c.now) // so that the founding need not wait for it
	}
	if c.IsVoter() && vs.founder == nil {
		vs.founder = membership.NewFounder(0)
	}
}

func (vs *views) onPaxos(e *wire.Envelope) {
	c, m, v := vs.c, e.Paxos, vs.current
	validValue := m.Value == nil || m.Value.Number == m.Instance && m.Value.Valid()
	if c.cfg.Store == 0 || e.From.Store == 0 || !validValue {
		return
	}
	switch {
	case m.Instance <= v.Number: // it is decided
		if m.IsRequest() {
			vs.sendTo(e.From)
		}
	case m.Instance > v.Number+1:
		c.postpone(e)
	case c.IsVoter() && v.IsVoter(e.From.Store), vs.mayFound():
		vs.paxos.Receive(c.now, e.From, m)
	}
}

func (vs *views) planner(f membership.Facts) membership.Planner {
	c := vs.c
	return membership.Planner{
		Facts: f, Requests: &c.requests, Quarantine: vs.quarantine, Seats: catalog.Seats,
		Expired: c.leases.expired.Proved, Overdue: c.leases.overdue.Proved,
	}
}
