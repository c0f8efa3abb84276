package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// ErrRemoved is why a member stops once the cluster has removed it.
var ErrRemoved = errors.New("this member was removed from the cluster; to add it again, start it with an empty data directory")

// installed is the newest view that the node knows, and what follows from it.
type installed struct {
	view             *view.View
	forClients       *view.View
	voters           peer.Voters
	membersChangedAt peer.Time
}

// propose asks Paxos for the next view, if this member has a say and wants one.
func (n *Node) propose() {
	f := n.facts()
	if n.IsVoter() && f.Quorum() {
		p := membership.Planner{Facts: f, Requests: &n.requests, Expired: n.leases.expired.Proved, Overdue: n.leases.overdue.Proved, Seats: catalog.Seats}
		wanted := func() bool { return n.recorder.Wanted() || p.Wanted() }
		n.paxos.Propose(n.now, paxos.Quorum{Acceptors: f.Voters}, wanted, func() *view.View {
			next := p.Plan()
			n.recorder.Plan(next)
			return next
		})
		return
	}
	if n.mayFound() {
		if first := membership.Found(f); first != nil {
			all := paxos.Quorum{Acceptors: view.Voters(first.Members), Unanimous: true}
			n.paxos.Propose(n.now, all, func() bool { return true }, func() *view.View { return first })
			return
		}
	}
	n.paxos.Withdraw()
}

// mayFound reports whether this member takes part in founding the cluster, for the first
// time or again.
func (n *Node) mayFound() bool {
	f := n.facts()
	return n.founder != nil && (f.View.Number == 0 || f.Lost()) && n.founder.Obstacle(f) == ""
}

// watchLoss prepares for founding the cluster again, once a majority of stores is lost.
func (n *Node) watchLoss() {
	if !n.facts().Lost() {
		return
	}
	if n.Deadline() != 0 {
		n.session.End(n.now) // so that the founding need not wait for it
	}
	if n.IsVoter() && n.founder == nil {
		n.founder = membership.NewFounder(0)
	}
}

// enrolled reports whether this member's store has had a vote in some view.
func (n *Node) enrolled() bool { return n.cfg.Store != 0 && (n.founder == nil || n.IsVoter()) }

func (n *Node) onPaxos(e *wire.Envelope) {
	m, v := e.Paxos, n.View()
	switch {
	case n.cfg.Store == 0 || e.From.Store == 0 || m.Value != nil && (m.Value.Number != m.Instance || !m.Value.Valid()):
	case m.Instance <= v.Number:
		if m.IsRequest() {
			n.sendView(e.From)
		}
	case m.Instance > v.Number+1:
		n.postpone(e)
	case n.IsVoter() && v.IsVoter(e.From.Store) || n.mayFound():
		n.paxos.Receive(n.now, e.From, m)
	}
}

func (n *Node) onAdmin(e *wire.Envelope) {
	if !n.IsVoter() {
		return
	}
	if e.View < n.View().ClientVersion {
		n.sendView(e.From)
	}
	if reply := n.requests.Admin(n.facts(), *e.Admin); reply != nil {
		n.mail.sendTo(e.From.Incarnation, wire.Envelope{AdminReply: reply})
	}
	n.schedule.replan = true
}

// announce installs a chosen view and tells those whom it concerns. Whoever misses this
// hears of it with their next heartbeat.
func (n *Node) announce(next *view.View) {
	prev := n.View()
	if n.install(next); n.View() != next {
		return
	}
	told := make(map[peer.Incarnation]bool)
	tell := func(p peer.Process) {
		if !told[p.Incarnation] {
			told[p.Incarnation] = true
			n.sendView(p)
		}
	}
	for _, m := range slices.Concat(prev.Members, next.Members) {
		if c, ok := n.peers.With(m.Store); ok {
			tell(c.Process)
		}
	}
	for _, s := range next.Sessions {
		if next.ClientVersion == next.Number || s.Joined == next.Number || s.Evicting || s.ID == next.Leader && next.Outranked != prev.Outranked {
			tell(s.Process())
		}
	}
	for _, s := range prev.Sessions {
		if !next.Has(s.ID) {
			tell(s.Process())
		}
	}
}

func (n *Node) sendView(to peer.Process) {
	if to.Incarnation != n.cfg.Incarnation && n.cfg.Store != 0 && n.View().Number > 0 {
		n.mail.sendTo(to.Incarnation, wire.Envelope{News: n.viewFor(to)})
	}
}

func (n *Node) viewFor(p peer.Process) *view.View {
	if p.Store != 0 {
		return n.View()
	}
	return n.current.forClients.With(n.View(), p.Incarnation)
}

// trusts reports whether the sender's view may be adopted. A node's first comes only
// from a peer that it was told of, or from a cluster that names its store or claims it.
func (n *Node) trusts(e *wire.Envelope) bool {
	return e.From.Store != 0 && (n.View().Number > 0 || e.News.IsVoter(n.cfg.Store) || e.Pong != nil && n.facts().Expects(e.Pong.Node, e.Pong.Addr) ||
		e.Claim && n.founder != nil && e.News.Valid() && n.founder.Claimed(n.facts(), e.News))
}

// install hands a chosen view to each part. Views may be skipped.
func (n *Node) install(v *view.View) {
	prev := n.View()
	if v.Number <= prev.Number || !v.Valid() || !v.MayFollow(prev, catalog.Seats) {
		return
	}
	if _, err := n.cfg.Settings.Merge(v.Settings); err != nil {
		n.stop(fmt.Errorf("the cluster refuses this node: %w", err))
		return
	}
	n.adopt(v)
	if n.IsVoter() || n.enrolled() && v.Confirmed() && v.Member(n.cfg.ID) == nil {
		n.storage.SaveView(v) // a removed member stores its removal, so that it never starts again
	}
	if v.MembersVersion != prev.MembersVersion {
		n.leases.BeginGrace(n.now)
		n.current.membersChangedAt, n.schedule.beat = n.now, n.now
	}
	n.schedule.replan = true
	n.serve(v)
	n.recorder.Install(v)
	n.admin.Run(n.facts()) // so that a request which removed this node succeeds before it stops
	switch {
	case !n.enrolled() || n.IsVoter():
	case v.Member(n.cfg.ID) != nil:
		n.cfg.Warn("this member's disk was replaced by another in the meantime, so it starts afresh")
		n.discardStore()
	case v.Confirmed():
		n.stop(ErrRemoved)
	}
	n.receivePostponed()
}

// adopt hands a view, which may be the stored one, to the parts that choose the next.
func (n *Node) adopt(v *view.View) {
	if n.IsVoter() || v.IsVoter(n.cfg.Store) {
		n.founder = nil
	}
	n.current.view, n.current.voters, n.current.forClients = v, view.Voters(v.Members), v.WithoutClients()
	n.clock.Enter(v)
	n.Courier.SetView(v)
	n.screen.Watch(n.current.voters)
	shortest := n.cfg.TTL
	if n.IsVoter() {
		shortest = min(shortest, n.leases.watch(n.now, v))
		n.requests.Install(v)
	}
	n.schedule.period = lease.Tick(shortest)
	n.leases.adopt(v, n.current.voters)
	n.paxos.Begin(v.Number+1, n.current.voters, n.now+view.Gap, n.schedule.period)
}

// serve hands a view to the parts that lock and lead.
func (n *Node) serve(v *view.View) {
	before := n.Session()
	n.session.Install(n.now, v)
	backend, method := catalog.Lookup(v.Settings)
	if backend == nil || method == nil {
		n.stop(fmt.Errorf("the cluster uses %q and %q, which this release does not have", v.Settings.Algorithm, v.Settings.Election))
		return
	}
	if self := n.Session(); self != 0 && self != before {
		n.Courier.Begin(self)
		n.heartbeat.refusal = ""
		n.screen.SetServed(true)
	}
	n.Courier.Prune(v.Has)
	n.Service.Install(v, n.Session(), backend, method)
}
