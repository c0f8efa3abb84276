package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// ErrRemoved is why a member stops once the cluster has removed it.
var ErrRemoved = errors.New("this member was removed from the cluster; " +
	"to add it again, start it with an empty data directory")

// views is a node's place in the series of views. This file installs and spreads the views
// that have been chosen, and choose.go chooses the next.
type views struct {
	c *Cluster

	current          *view.View
	forClients       *view.View // current, without any client's session
	voters           peer.Voters
	membersChangedAt peer.Time
	membersSaved     func() bool // nil if they came from the store

	paxos *paxos.Participant[view.View]
	// founder is set on a member whose store has never had a vote, and on a voter that finds
	// a majority of its view's stores lost.
	founder *membership.Founder
	removed []string // the members that a founding may leave out

	restarted       bool      // this process started from its disk, and no view has noted that yet
	quorumSince     peer.Time // when it last found no majority answering
	majorityWasDown bool      // as of the last review
	quarantine      membership.Quarantine
}

// enrolled reports whether this member's store has had a vote in some view.
func (vs *views) enrolled() bool { return vs.c.cfg.Store != 0 && (vs.founder == nil || vs.c.IsVoter()) }

// storedMembers returns the version of the members once this voter has them on disk, and otherwise 0.
func (vs *views) storedMembers() uint64 {
	if !vs.c.IsVoter() || vs.membersSaved != nil && !vs.membersSaved() {
		return 0
	}
	return vs.current.MembersVersion
}

// announce installs a chosen view and tells those whom it concerns. Whoever misses this
// hears of it with their next heartbeat.
func (vs *views) announce(next *view.View) {
	prev := vs.current
	vs.install(next)
	if vs.current != next {
		return
	}
	told := make(map[peer.Incarnation]bool)
	tell := func(p peer.Process) {
		if !told[p.Incarnation] {
			told[p.Incarnation] = true
			vs.sendTo(p)
		}
	}
	for _, m := range slices.Concat(prev.Members, next.Members) {
		if member, ok := vs.c.peers.With(m.Store); ok {
			tell(member.Process)
		}
	}
	for _, s := range next.Sessions {
		if concerns(s, prev, next) {
			tell(s.Process())
		}
	}
	for _, s := range prev.Sessions {
		if !next.Has(s.ID) {
			tell(s.Process())
		}
	}
}

// concerns reports whether the change from prev to next matters to one of next's sessions.
func concerns(s view.Session, prev, next *view.View) bool {
	concernsAll := next.ClientVersion == next.Number
	rankChanged := s.ID == next.Leader && next.Outranked != prev.Outranked
	return concernsAll || s.Joined == next.Number || s.Evicting || rankChanged
}

// sendTo sends a member's view to another process.
func (vs *views) sendTo(to peer.Process) {
	if c := vs.c; to.Incarnation != c.cfg.Incarnation && c.cfg.Store != 0 && vs.current.Number > 0 {
		c.mail.sendTo(to.Incarnation, wire.Envelope{News: vs.copyFor(to)})
	}
}

// copyFor returns as much of the view as a process may have.
func (vs *views) copyFor(p peer.Process) *view.View {
	if p.Store != 0 {
		return vs.current
	}
	return vs.forClients.With(vs.current, p.Incarnation)
}

// trusts reports whether the view in an envelope may be installed. It must be a member's. A
// node's first must also name its store, or come from a peer that it was told of, or summon it.
func (vs *views) trusts(e *wire.Envelope) bool {
	c := vs.c
	switch {
	case e.From.Store == 0:
		return false
	case vs.current.Number > 0, e.News.IsVoter(c.cfg.Store):
		return true
	case e.Pong != nil && c.facts().Expects(e.Pong.Node, e.Pong.Addr):
		return true
	default:
		return e.Summons && vs.founder != nil && e.News.Valid() && vs.founder.Summoned(c.facts(), e.News)
	}
}

// install hands a chosen view to each part. Views may be skipped.
func (vs *views) install(v *view.View) {
	c, prev := vs.c, vs.current
	if v.Number <= prev.Number || !v.Valid() || !v.MayFollow(prev, catalog.Seats) {
		return
	}
	if _, err := c.cfg.Settings.Merge(v.Settings); err != nil {
		c.stop(fmt.Errorf("the cluster refuses this node: %w", err))
		return
	}
	vs.adopt(v)
	// A removed member stores its removal, so that it never starts again.
	var saved func() bool
	if removed := vs.enrolled() && v.Confirmed() && v.Member(c.cfg.ID) == nil; c.IsVoter() || removed {
		saved = c.storage.SaveView(v)
	}
	if v.MembersVersion != prev.MembersVersion {
		c.leases.ChangeVoters(c.now, v)
		vs.membersChangedAt, vs.membersSaved, vs.removed = c.now, saved, nil
		c.heartbeats.hurry()
	}
	c.reviewDue = true
	vs.serve(v)
	c.admin.Run(c.facts()) // so that a request which removed this node succeeds before it stops
	if vs.enrolled() && !c.IsVoter() {
		vs.loseVote(v)
	}
	c.receivePostponed()
}

// loseVote follows a view in which a store that once had a vote has none.
func (vs *views) loseVote(v *view.View) {
	switch c := vs.c; {
	case v.Member(c.cfg.ID) != nil:
		c.cfg.Warn(StoreReplaced)
		c.discardStore()
	case v.Confirmed():
		c.stop(ErrRemoved)
	}
}

// adopt hands a view, which may be the stored one, to the parts that choose the next.
func (vs *views) adopt(v *view.View) {
	c := vs.c
	if c.IsVoter() || v.IsVoter(c.cfg.Store) {
		vs.founder = nil
	}
	vs.current, vs.voters, vs.forClients = v, view.Voters(v.Members), v.WithoutClients()
	if self := v.Voter(c.cfg.Store); self != nil && self.NotedProcess == c.cfg.Incarnation {
		vs.restarted = false
	}
	vs.quarantine.Install(c.now, v)
	c.clock.Enter(v)
	c.courier.SetView(v)
	c.fleet.forget()
	c.screen.Watch(vs.voters)
	shortest := c.cfg.TTL
	if c.IsVoter() {
		shortest = min(shortest, c.leases.watch(c.now, v))
		c.requests.Install(v)
	}
	c.tickPeriod = lease.Tick(shortest)
	c.leases.adopt(v, vs.voters)
	vs.paxos.Begin(v.Number+1, vs.voters, c.now+view.Gap, c.tickPeriod)
}

// serve hands a view to the session, its links and the service.
func (vs *views) serve(v *view.View) {
	c := vs.c
	before := c.Session()
	c.session.Install(c.now, v)
	if backend, method := catalog.Lookup(v.Settings); backend == nil || method == nil {
		c.stop(fmt.Errorf("the cluster uses %q and %q, which this release does not have",
			v.Settings.Algorithm, v.Settings.Election))
		return
	}
	if self := c.Session(); self != 0 && self != before {
		c.courier.Begin(self)
		c.heartbeats.refusal = errs.Problem{}
		c.screen.SetServed(true)
	}
	c.courier.Prune(v.Has)
	c.service.Install(v, c.Session())
}

// follow gives up all that the node knew of its cluster, for a view of another history.
func (vs *views) follow(v *view.View) {
	c := vs.c
	c.session.End(c.now)
	c.admin.Follow(v)
	c.requests = membership.Requests{}
	c.mail.takePostponed()
	vs.adopt(&view.View{})
	vs.install(v)
}
