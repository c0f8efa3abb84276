package cluster

import (
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// announceEnd tells the members of a session that has ended, until a view drops it.
func (h *heartbeats) announceEnd() {
	c := h.c
	if s, tellAt := c.session.Ended(); c.View().Has(s) && c.now >= tellAt {
		c.mail.broadcast(c.views.voters, wire.Envelope{Leave: s})
	}
}

// Leave ends the session at once, tells the members, and starts no other.
func (c *Cluster) Leave() {
	c.mail.broadcast(c.views.voters, wire.Envelope{Leave: c.session.ID()})
	if c.Session() != 0 && c.views.enrolled() {
		c.storage.SaveDeparture(c.Session())
	}
	c.session.Leave(c.now)
}

// Dropped reports whether the view is without the last session to have ended.
func (c *Cluster) Dropped() bool {
	ended, _ := c.session.Ended()
	return !c.View().Has(ended)
}

// onLeave takes word that a session has ended, and tells the sender once a view has dropped it.
func (h *heartbeats) onLeave(e *wire.Envelope) {
	c := h.c
	if h.remembers(e.Leave) {
		c.requests.Leave(c.View(), e.From, e.Leave)
		c.reviewDue = true
	}
	if !c.View().Has(e.Leave) && e.View < c.View().Number {
		c.views.sendTo(e.From)
	}
}
