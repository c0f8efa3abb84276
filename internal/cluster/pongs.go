package cluster

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// These bound what strangers can make a member remember.
const (
	maxContacts = 2 * view.MaxSessions
	maxPromises = 4 * view.MaxSessions
)

// onPing answers a ping, as only a member does.
func (h *heartbeats) onPing(e *wire.Envelope) {
	c, p, from, v := h.c, e.Ping, e.From.Incarnation, h.c.View()
	crowded := c.peers.Len() > maxContacts && !c.peers.Knows(from)
	if c.cfg.Store == 0 || !validPing(e) || crowded {
		return
	}
	r := h.heard(e, p.Node, p.TTL, p.Hears)
	if p.SentAt >= r.PingedAt {
		r.PingedAt, r.Unix = p.SentAt, p.Unix-c.now
		r.StoreFailing, r.Restarted = p.Request.Status.StoreFailing, p.Restarted
	}
	if v.IsVoter(e.From.Store) {
		c.views.quarantine.Heard(c.now, p.Quarantine)
		c.reviewDue = c.reviewDue || p.Restarted // an attempt that is under way must not count on it
	}
	// They may come just before the view that they are about.
	if told := p.Remainders; told != nil && told.MembersVersion >= v.MembersVersion {
		first := r.Remainders == nil || r.Remainders.MembersVersion != told.MembersVersion
		r.Remainders, r.RemaindersAt, c.reviewDue = told, c.now, c.reviewDue || first
		c.fleet.told(e.From.Store)
	}
	if c.views.founder != nil {
		c.views.founder.Heard(from, p.TTL, p.Idle)
	}
	pong := &wire.Pong{
		Session: p.Session, SentAt: p.SentAt, Addr: p.Addr,
		Node: c.cfg.ID, MembersVersion: v.MembersVersion, StoreFailing: c.storeFailing, Unix: c.cfg.Unix + c.now,
		Sightings: c.lookout().sightings(p.Missing), Bulletin: c.service.Bulletin(),
		Restarted: c.views.restarted, FoundingWait: c.views.foundingWait(), Warning: h.warning,
	}
	if !c.views.enrolled() { // a store that has been removed is never added again
		pong.Bootstrap = c.cfg.Bootstrap()
	} else if c.IsVoter() && mayRenew(e, v) {
		promised, refusal := h.renew(e)
		pong.Promised, pong.Refusal, pong.Cause = promised, refusal.Text, refusal.Cause
	}
	reply := wire.Envelope{Pong: pong}
	if needsView(e, v) {
		reply.News = c.views.copyFor(e.From)
	}
	c.mail.sendTo(from, reply)
	if v.IsVoter(e.From.Store) && !c.peers.Reachable(from) {
		h.ping(wire.Address{Incarnation: from}) // it has just come back
	}
}

func validPing(e *wire.Envelope) bool {
	p := e.Ping
	ownSession := p.Session == 0 || view.Owns(e.From.Incarnation, p.Session)
	return ownSession && view.MinTTL <= p.TTL && p.TTL <= view.MaxTTL && len(p.Node) <= view.MaxID
}

// mayRenew reports whether v lets the sender of a ping be renewed. A quarantine outlasts the locks and terms
// that the members have forgotten only because it renews nobody who goes by such a history. One whose
// view is older is sent this one with the promise, and takes it up first.
func mayRenew(e *wire.Envelope, v *view.View) bool {
	p := e.Ping
	forgotten := missesQuarantine(p, v) && e.View >= v.Number
	return p.Session != 0 && !evicting(v, p.Session) && !forgotten
}

func missesQuarantine(p *wire.Ping, v *view.View) bool {
	return v.Quarantine != 0 && p.LastQuarantine != v.LastQuarantine
}

func evicting(v *view.View, id alg.Session) bool {
	s := v.Session(id)
	return s != nil && s.Evicting
}

// needsView reports whether the sender of a ping lacks v, and should be sent it. A member gets
// every view. A client gets only those that matter to it, so that its traffic does not grow
// with the comings and goings of other clients.
func needsView(e *wire.Envelope, v *view.View) bool {
	p := e.Ping
	listed := v.Has(p.Session)
	switch {
	case e.View >= v.Number:
		return false
	case e.From.Store != 0, e.View < v.ClientVersion, missesQuarantine(p, v):
		return true
	case p.Joined != listed, evicting(v, p.Session): // it has been admitted, dropped or barred
		return true
	case listed && p.Session == v.Leader: // it may be outranked
		return true
	default:
		return p.Request.ClockLow || p.WantsViews || p.Idle
	}
}

// renew promises a session its TTL from now, and notes what it asks for.
func (h *heartbeats) renew(e *wire.Envelope) (promised bool, refusal errs.Problem) {
	c, p := h.c, e.Ping
	if c.leases.Len() >= maxPromises && !h.remembers(p.Session) {
		return false, errs.Problem{Text: membership.TooMany}
	}
	if !c.fleet.mayRenew(p.Session, p.TTL) {
		return false, errs.Problem{Text: noRight}
	}
	c.leases.Renew(c.now, lease.Lease{Session: p.Session, TTL: p.TTL})
	if e.Cluster == 0 {
		return true, errs.Problem{}
	}
	s := view.Session{ID: p.Session, Incarnation: e.From.Incarnation, Node: p.Node, Store: e.From.Store, TTL: p.TTL}
	news, refused := c.requests.Session(c.View(), s, e.View, p.Request)
	c.reviewDue = c.reviewDue || news
	if refused != "" {
		refusal = membership.ExplainRefusal(c.View(), s, refused, c.peers.Reachable)
	}
	return true, refusal
}

// remembers reports whether a session has a promise from this member, or is in the view.
func (h *heartbeats) remembers(s alg.Session) bool {
	return h.c.leases.Remembers(s) || h.c.View().Has(s)
}
