package cluster

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// heartbeats is the exchange of pings and pongs between every node and the members. A ping
// renews the sender's lease, and repeats all that it wants of the next view, so nothing else
// has to be sent again when an envelope is lost. This file has the side that pings, and
// pongs.go the members' side.
type heartbeats struct {
	c *Cluster

	beatAt     peer.Time    // when the next round of pings is due
	sent       wishes       // by the last round; a change calls for another at once
	refusal    errs.Problem // the last reason that a member gave why the session can't join
	advertised string       // a replica's address
	warning    string       // that this member's pongs carry

	remainders *view.Remainders // as of the last round
}

// wishes is what a session wants of the next view.
type wishes struct {
	session alg.Session
	membership.SessionRequest
	lowIn uint64 // the view whose range runs low, so that one which does from its first step is news too

	storedMembers uint64 // a change of them waits for this voter's remainders, so those go out at once
}

// Advertise makes this client a replica that others reach at addr, which may be named the
// leader even when it does not stand.
func (c *Cluster) Advertise(addr string) { c.heartbeats.advertised = addr }

// hurry makes a round of pings due.
func (h *heartbeats) hurry() { h.beatAt = h.c.now }

// beatIfDue renews the lease, and forgets those who no longer renew theirs.
func (h *heartbeats) beatIfDue() {
	c := h.c
	if c.now < h.beatAt && h.wishes() == h.sent {
		return
	}
	h.beatAt = c.now + lease.Heartbeat(c.cfg.TTL)
	c.peers.Sweep()
	c.leases.Forget(c.now, c.View().Has)
	c.requests.Forget(h.remembers)
	h.pingAll()
}

func (h *heartbeats) wishes() wishes {
	c, candidacy := h.c, h.c.service.Candidacy()
	status := view.Status{
		Version: h.sent.Status.Version, Candidate: candidacy.Standing, StoreFailing: c.storeFailing,
		Flapping: c.storage.Probation(c.now) > 0, Replica: h.advertised != "",
	}
	if status != h.sent.Status || candidacy.Label != h.sent.Label {
		status.Version++
	}
	w := wishes{session: c.session.ID(), SessionRequest: membership.SessionRequest{
		Join:     c.session.MayJoin() && !h.standsAside() && c.facts().Doubt() == "",
		ClockLow: c.clock.Low(), Status: status, Addr: h.advertised,
		Won: candidacy.Won, Resigned: candidacy.Resigned, Label: candidacy.Label,
	}}
	w.storedMembers = c.views.storedMembers()
	if w.ClockLow {
		w.lowIn = c.View().Number
	}
	return w
}

// standsAside reports whether this member's session should not join yet. Unless it can be
// outvoted, each session that dies holds names up for a TTL. So a member that is flapping
// leaves the work to the steady ones, if there are any. It still votes and renews leases.
func (h *heartbeats) standsAside() bool {
	c := h.c
	if c.storage.Probation(c.now) == 0 {
		return false
	}
	backend, _ := catalog.Lookup(c.View().Settings)
	return backend != nil && !backend.Majorities && slices.ContainsFunc(c.View().Sessions, func(s view.Session) bool {
		return s.Store != 0 && !s.Status.Flapping && c.peers.Reachable(s.Incarnation)
	})
}

// pingAll pings each member over the connection that it is heard on, and each address at
// which no voter is known to answer.
func (h *heartbeats) pingAll() {
	c := h.c
	h.sent, h.remainders = h.wishes(), nil
	if version := h.sent.storedMembers; version != 0 {
		h.remainders = &view.Remainders{MembersVersion: version, Sessions: c.leases.Remainders(c.now)}
	}
	addrs := c.facts().Addresses(c.Session() != 0, c.admin.Newcomers())
	if c.peers.Watch(addrs) {
		c.mail.network.Keep(addrs)
	}
	for _, s := range c.views.voters {
		if voter, ok := c.peers.With(s); ok {
			h.ping(wire.Address{Incarnation: voter.Incarnation})
		}
	}
	for _, addr := range addrs {
		if there, _ := c.peers.At(addr); !c.View().IsVoter(there.Store) {
			h.ping(wire.Address{Addr: addr})
		}
	}
}

func (h *heartbeats) ping(to wire.Address) {
	c := h.c
	if h.sent.session != c.session.ID() { // it has just ended, and the next round of pings is due
		return
	}
	c.mail.send(to, wire.Envelope{Ping: &wire.Ping{
		Session: h.sent.session, Node: c.cfg.ID, TTL: c.cfg.TTL, SentAt: c.now, Unix: c.cfg.Unix + c.now,
		Addr: to.Addr, Hears: c.peers.Reachable(to.Incarnation), Missing: c.lookout().missing(),
		Joined: c.Session() != 0, Idle: c.session.Idle(c.now), Request: h.sent.SessionRequest,
		WantsViews: c.admin.Busy() || len(c.mail.future) > 0 || c.View().Doubted, Remainders: h.remainders,
		Restarted: c.views.restarted, Quarantine: c.views.quarantine.Age(c.now),
		LastQuarantine: c.View().LastQuarantine,
	}})
}

// heard records a ping or pong. A voter is heard as often as it is asked, and others at
// their own pace.
func (h *heartbeats) heard(e *wire.Envelope, id string, ttl time.Duration, mutual bool) *membership.Profile {
	c := h.c
	if c.View().IsVoter(e.From.Store) {
		ttl = 0
	}
	profile := c.peers.Heard(e.From, id, c.now+lease.Silence(max(ttl, c.cfg.TTL)), mutual)
	profile.Cluster = e.Cluster
	return profile
}

func (h *heartbeats) onPong(e *wire.Envelope) {
	c, p, from := h.c, e.Pong, e.From
	if p.Refusal != "" {
		h.refusal = errs.Problem{Cause: p.Cause, Text: p.Refusal}
	}
	if screenedOut := p.Session == 0 && p.Refusal != ""; screenedOut || from.Store == 0 {
		return
	}
	wasReachable := c.peers.Reachable(from.Incarnation)
	r := h.heard(e, p.Node, 0, true)
	if p.SentAt >= r.AskedAt && p.SentAt <= c.now {
		r.Bootstrap, r.View, r.AskedAt = p.Bootstrap, e.View, p.SentAt
		r.StoreFailing, r.Unix = p.StoreFailing, p.Unix-c.now
		r.Restarted, r.FoundingWait, r.Warning = p.Restarted, p.FoundingWait, p.Warning
	}
	if c.peers.Answered(p.Addr, from.Incarnation) || p.Restarted {
		c.reviewDue = true
	}
	h.summon(from, p)
	if !c.View().IsVoter(from.Store) {
		return
	}
	c.lookout().seek(p.Sightings)
	c.service.HeardBulletin(from.Incarnation, p.Bulletin, p.Sightings)
	if !wasReachable {
		h.ping(wire.Address{Incarnation: from.Incarnation}) // so that it knows it is heard
	}
	// A promise counts only towards a member list as new as that of whoever gave it.
	if p.Promised && p.MembersVersion <= c.View().Number {
		extended := c.session.Promised(c.now, p.Session, from.Store, p.SentAt, c.views.voters)
		c.reviewDue = c.reviewDue || extended && c.admin.Busy()
	}
}

// summon sends the view to a member that is blank, or has an old list of members, and so may not
// know to ask this one for it.
func (h *heartbeats) summon(from peer.Process, p *wire.Pong) {
	c, v := h.c, h.c.View()
	m := v.Member(p.Node)
	listed := m != nil && (m.Addr == p.Addr || m.Store == from.Store)
	if listed && p.MembersVersion < v.MembersVersion && c.cfg.Store != 0 {
		c.mail.sendTo(from.Incarnation, wire.Envelope{News: v, Summons: true})
	}
}
