package cluster

import (
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// Admin asks the members for a change, and calls done when it is made or refused.
func (c *Cluster) Admin(req membership.AdminRequest, done func(error)) (cancel func()) {
	c.heartbeats.hurry()
	return c.admin.Start(c.now, req, done)
}

// ListClients asks the members for their clients.
func (c *Cluster) ListClients(done func([]view.Client)) (cancel func()) {
	c.heartbeats.hurry()
	return c.admin.ListClients(c.now, done)
}

func (c *Cluster) onAdmin(e *wire.Envelope) {
	c.views.noteRemoval(e.Admin)
	if !c.IsVoter() {
		return
	}
	if e.View < c.View().ClientVersion {
		c.views.sendTo(e.From)
	}
	if reply := c.requests.Admin(c.facts(), *e.Admin); reply != nil {
		c.mail.sendTo(e.From.Incarnation, wire.Envelope{AdminReply: reply})
	}
	c.reviewDue = true
}
