package node

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A heartbeat is what this node tells the members in its pings, and what they answer.
type heartbeat struct {
	candidate, storeFailing bool
	advertised              string // a replica's address

	sent    request // by the last round of pings; a change calls for another at once
	refusal string  // the last reason that a member gave why the session can't join
}

// Stand tells the cluster whether this node wants to lead.
func (n *Node) Stand(candidate bool) { n.heartbeat.candidate = candidate }

// Advertise makes this client a replica that others reach at addr, which may be named the
// leader even when it does not stand.
func (n *Node) Advertise(addr string) { n.heartbeat.advertised = addr }

type request struct {
	session alg.Session
	membership.SessionRequest
	lowIn uint64 // the view whose range runs low, so that one which does from its first step is news too
}

func (n *Node) request() request {
	h := &n.heartbeat
	r := request{session: n.session.ID(), SessionRequest: membership.SessionRequest{Join: n.session.MayJoin() && !n.standsAside() && n.facts().Doubt() == "", ClockLow: n.clock.Low(), Status: h.sent.Status}}
	if status := (view.Status{Version: r.Status.Version, Candidate: h.candidate, StoreFailing: h.storeFailing, Flapping: n.storage.Probation(n.now) > 0, Replica: h.advertised != ""}); status != r.Status || n.Service.Office.Label() != h.sent.Label {
		r.Status = status
		r.Status.Version++
	}
	if r.ClockLow {
		r.lowIn = n.View().Number
	}
	r.Won, r.Resigned = n.Service.Office.Claims()
	r.Addr, r.Label = h.advertised, n.Service.Office.Label()
	return r
}

// pingAll pings each member over the connection that it is heard on, and each address at
// which no voter is known to answer.
func (n *Node) pingAll() {
	n.heartbeat.sent = n.request()
	addrs := n.facts().Addresses(n.Session() != 0, n.admin.Newcomers())
	if n.peers.Watch(addrs) {
		n.host.Keep(addrs)
	}
	for _, s := range n.current.voters {
		if c, ok := n.peers.With(s); ok {
			n.ping(wire.Address{Incarnation: c.Incarnation})
		}
	}
	for _, addr := range addrs {
		if c, _ := n.peers.At(addr); !n.View().IsVoter(c.Store) {
			n.ping(wire.Address{Addr: addr})
		}
	}
}

func (n *Node) ping(to wire.Address) {
	r := n.heartbeat.sent
	if r.session != n.session.ID() { // it has just ended, and the next round of pings is due
		return
	}
	n.mail.send(to, wire.Envelope{Ping: &wire.Ping{
		Session: r.session, Node: n.cfg.ID, TTL: n.cfg.TTL, SentAt: n.now, Addr: to.Addr, Hears: n.peers.Reachable(to.Incarnation),
		Joined: n.Session() != 0, WantsViews: n.admin.Busy() || len(n.mail.future) > 0, Request: r.SessionRequest,
		Missing: n.lookout().missing(), Idle: n.session.Idle(n.now), Unix: n.cfg.Unix + n.now,
	}})
}

// heard records a ping or pong. A voter is heard as often as it is asked, and others at
// their own pace.
func (n *Node) heard(e *wire.Envelope, id string, ttl time.Duration, mutual bool) *membership.Report {
	if n.View().IsVoter(e.From.Store) {
		ttl = 0
	}
	report := n.peers.Heard(e.From, id, n.now+lease.Silence(max(ttl, n.cfg.TTL)), mutual)
	report.Cluster = e.Cluster
	return report
}

func (n *Node) onPing(e *wire.Envelope) {
	p, from, v := e.Ping, e.From.Incarnation, n.View()
	crowded := n.peers.Len() > 2*view.MaxSessions && !n.peers.Knows(from)
	if n.cfg.Store == 0 || p.TTL < view.MinTTL || p.TTL > view.MaxTTL || len(p.Node) > view.MaxID || p.Session != 0 && !view.Owns(from, p.Session) || crowded {
		return
	}
	r := n.heard(e, p.Node, p.TTL, p.Hears)
	r.StoreFailing, r.Unix = p.Request.Status.StoreFailing, p.Unix-n.now
	pong := &wire.Pong{
		Session: p.Session, SentAt: p.SentAt, Addr: p.Addr,
		Node: n.cfg.ID, MembersVersion: v.MembersVersion, StoreFailing: n.heartbeat.storeFailing, Unix: n.cfg.Unix + n.now,
	}
	pong.Sightings, pong.Holdup = n.lookout().sightings(p.Missing), n.Service.Report()
	s := v.Session(p.Session)
	if n.founder != nil {
		n.founder.Heard(from, p.TTL, p.Idle)
	}
	if !n.enrolled() { // a store that has been removed is never added again
		pong.Bootstrap = n.cfg.Bootstrap()
	} else if n.IsVoter() && p.Session != 0 && (s == nil || !s.Evicting) {
		pong.Promised, pong.Refusal = n.renew(e)
	}
	reply := wire.Envelope{Pong: pong}
	concerned := e.View < v.ClientVersion || p.Session == v.Leader && s != nil || p.Joined != (s != nil) || s != nil && s.Evicting || p.Request.ClockLow || p.WantsViews || p.Idle
	if e.View < v.Number && (e.From.Store != 0 || concerned) {
		reply.News = n.viewFor(e.From)
	}
	n.mail.sendTo(from, reply)
	if v.IsVoter(e.From.Store) && !n.peers.Reachable(from) {
		n.ping(wire.Address{Incarnation: from}) // it has just come back
	}
}

// renew promises a session its TTL from now, and notes what it asks for.
func (n *Node) renew(e *wire.Envelope) (promised bool, refusal string) {
	p := e.Ping
	if n.leases.Len() >= 4*view.MaxSessions && !n.remembers(p.Session) {
		return false, membership.TooMany
	}
	n.leases.Renew(n.now, lease.Lease{Session: p.Session, TTL: p.TTL})
	if e.Cluster == 0 {
		return true, ""
	}
	s := view.Session{ID: p.Session, Incarnation: e.From.Incarnation, Node: p.Node, Store: e.From.Store, TTL: p.TTL}
	news, refusal := n.requests.Session(n.View(), s, e.View, p.Request)
	n.schedule.replan = n.schedule.replan || news
	if refusal != "" {
		refusal = membership.ExplainRefusal(n.View(), s, refusal, n.peers.Reachable)
	}
	return true, refusal
}

func (n *Node) remembers(s alg.Session) bool { return n.leases.Remembers(s) || n.View().Has(s) }

func (n *Node) onPong(e *wire.Envelope) {
	p, from := e.Pong, e.From
	if p.Refusal != "" {
		n.heartbeat.refusal = p.Refusal
	}
	if p.Session == 0 && p.Refusal != "" || from.Store == 0 {
		return
	}
	wasReachable := n.peers.Reachable(from.Incarnation)
	r := n.heard(e, p.Node, 0, true)
	r.Bootstrap, r.View, r.AskedAt, r.StoreFailing, r.Unix = p.Bootstrap, e.View, p.SentAt, p.StoreFailing, p.Unix-n.now
	if n.peers.Answered(p.Addr, from.Incarnation) {
		n.schedule.replan = true
	}
	// A member that is blank, or has an old list of members, may not know to ask this node.
	if m := n.View().Member(p.Node); p.MembersVersion < n.View().MembersVersion && n.cfg.Store != 0 && m != nil && (m.Addr == p.Addr || m.Store == from.Store) {
		n.mail.sendTo(from.Incarnation, wire.Envelope{News: n.View(), Claim: true})
	}
	if !n.View().IsVoter(from.Store) {
		return
	}
	n.lookout().seek(p.Sightings)
	n.Service.NoteHoldup(from.Incarnation, p)
	if !wasReachable {
		n.ping(wire.Address{Incarnation: from.Incarnation}) // so that it knows it is heard
	}
	// A promise counts only towards a member list as new as that of whoever gave it.
	if p.Promised && p.MembersVersion <= n.View().Number && n.session.Promised(n.now, p.Session, from.Store, p.SentAt, n.current.voters) && n.admin.Busy() {
		n.schedule.replan = true
	}
}

// announceEnd tells the members of a session that has ended, until a view drops it.
func (n *Node) announceEnd() {
	if s, tellAt := n.session.Ended(); n.View().Has(s) && n.now >= tellAt {
		n.mail.broadcast(n.current.voters, wire.Envelope{Leave: s})
	}
}

func (n *Node) onLeave(e *wire.Envelope) {
	if n.remembers(e.Leave) {
		n.requests.Leave(n.View(), e.From, e.Leave)
		n.schedule.replan = true
	}
	if !n.View().Has(e.Leave) && e.View < n.View().Number {
		n.sendView(e.From)
	}
}

// Dialled reports an attempt to connect to addr, and what went wrong, if anything.
func (n *Node) Dialled(addr, trouble string) {
	if n.peers.SetTrouble(addr, trouble); trouble == "" {
		n.ping(wire.Address{Addr: addr})
	}
}

// Connected reports a new connection to a process.
func (n *Node) Connected(p peer.Incarnation) { n.Courier.Reconnected(p) }

// Disconnected reports that a process has no connection left.
func (n *Node) Disconnected(p peer.Incarnation) {
	n.peers.Lost(p)
	n.schedule.replan = true
}

// standsAside reports whether this member's session should not join yet. Unless it can be
// outvoted, each session that dies holds names up for a TTL. So a member that is flapping
// leaves the work to the steady ones, if there are any. It still votes and renews leases.
func (n *Node) standsAside() bool {
	if n.storage.Probation(n.now) == 0 {
		return false
	}
	backend, _ := catalog.Lookup(n.View().Settings)
	return backend != nil && !backend.Majorities && slices.ContainsFunc(n.View().Sessions, func(s view.Session) bool {
		return s.Store != 0 && !s.Status.Flapping && n.peers.Reachable(s.Incarnation)
	})
}
