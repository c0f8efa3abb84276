package cluster

import (
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// Receive handles an envelope, and may keep what it points to.
func (c *Cluster) Receive(e *wire.Envelope) {
	if verdict := c.screen.Check(e); verdict != nil {
		c.turnAway(e, verdict)
		return
	}
	if e.News != nil && c.views.trusts(e) {
		c.views.install(e.News)
	}
	c.route(e)
}

func (c *Cluster) route(e *wire.Envelope) {
	switch {
	case c.mail.deaf:
	case e.Ping != nil:
		c.heartbeats.onPing(e)
	case e.Pong != nil:
		c.heartbeats.onPong(e)
	case e.Paxos != nil:
		c.views.onPaxos(e)
	case e.Cluster == 0: // nothing else makes sense from a node that knows of no cluster
	case e.Data != nil:
		c.onData(e)
	case e.Expiry != nil:
		c.onExpiry(e)
	case e.Admin != nil:
		c.onAdmin(e)
	case e.AdminReply != nil:
		c.admin.Receive(c.View(), e.AdminReply)
	case e.Datagram != nil:
		c.onDatagram(e)
	case e.Leave != 0:
		c.heartbeats.onLeave(e)
	}
}

// turnAway carries out the verdict on an envelope that has not passed the screen.
func (c *Cluster) turnAway(e *wire.Envelope, v *screen.Verdict) {
	if v.Warning != "" {
		c.cfg.Warn(v.Warning)
	}
	if v.Reply != nil {
		c.mail.sendTo(e.From.Incarnation, *v.Reply)
	}
	if v.Evict {
		evict := membership.AdminRequest{Kind: membership.EvictAll, ID: c.cfg.ID, Version: v.Distrust.Number}
		c.Admin(evict, func(error) {})
	}
	if v.Distrust != nil {
		c.discardStore()
	}
	if v.Follow != nil {
		c.views.follow(v.Follow)
	}
	switch {
	case v.Refusal == "":
	case e.Ping != nil && c.cfg.Store != 0:
		pong := &wire.Pong{Addr: e.Ping.Addr, Node: c.cfg.ID, Refusal: v.Refusal}
		c.mail.sendTo(e.From.Incarnation, wire.Envelope{News: c.views.copyFor(e.From), Pong: pong})
	case e.Pong != nil:
		c.peers.SetTrouble(e.Pong.Addr, v.Refusal)
	}
}

// stamp fills in what an envelope says about its sender.
func (c *Cluster) stamp(e *wire.Envelope) {
	v := c.View()
	e.From, e.Cluster, e.View, e.Floor = c.cfg.Process, v.Cluster, v.Number, v.Floor
	e.CommitsAtStart, e.Commits = c.storage.Commits()
}

// postpone keeps an envelope until a newer view arrives, and asks for that view.
func (c *Cluster) postpone(e *wire.Envelope) {
	first := c.mail.postpone(e)
	if first && e.From.Store != 0 {
		c.heartbeats.ping(wire.Address{Incarnation: e.From.Incarnation})
	}
}

// receivePostponed follows a new view.
func (c *Cluster) receivePostponed() {
	future := c.mail.takePostponed()
	for i := range future {
		if e := &future[i]; e.Cluster == c.View().Cluster {
			c.route(e)
		}
	}
}

// Dialled reports an attempt to connect to addr, and what went wrong, if anything.
func (c *Cluster) Dialled(addr, trouble string) {
	c.peers.SetTrouble(addr, trouble)
	if trouble == "" {
		c.heartbeats.ping(wire.Address{Addr: addr})
	}
}

// Connected reports a new connection to a process.
func (c *Cluster) Connected(p peer.Incarnation) { c.courier.Reconnected(p) }

// Disconnected reports that a process has no connection left.
func (c *Cluster) Disconnected(p peer.Incarnation) {
	c.peers.Lost(p)
	c.reviewDue = true
}
