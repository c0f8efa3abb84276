package cluster

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/courier"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// This file carries the service's messages and datagrams. Either is held back until its
// sender's view is installed.

func (c *Cluster) newCourier() *courier.Courier {
	return courier.New(courier.Config{
		Node: &c.cfg.Config, PacketSize: c.cfg.PacketSize, Peers: c.peers, Clock: &c.clock, ViewFor: c.views.copyFor,
		Send:    func(via peer.Incarnation, d *wire.Data) { c.mail.sendTo(via, wire.Envelope{Data: d}) },
		Deliver: func(from alg.Session, message []byte) { c.service.Deliver(from, message) },
		// Evicting a live session that takes no messages keeps the queue to it from growing for ever.
		Stuck: func(id alg.Session) {
			if s := c.View().Session(id); c.IsVoter() {
				evict := membership.AdminRequest{Kind: membership.Evict, ID: s.Node, Version: s.Joined}
				c.requests.Admin(c.facts(), evict)
			}
		},
	})
}

func (c *Cluster) onData(e *wire.Envelope) {
	d := e.Data
	if d.To != c.cfg.Incarnation {
		if c.cfg.Store != 0 && mayRelay(e, c.View()) {
			d.Relayed = true
			c.mail.sendTo(d.To, wire.Envelope{Data: d})
		}
		return
	}
	if d.News != nil && c.cfg.Store == 0 && c.View().Number > 0 {
		c.views.install(d.News)
	}
	if d.View > c.View().Number {
		c.postpone(e)
	} else {
		c.courier.Receive(e.From, d)
	}
}

// mayRelay reports whether a member with the view v can vouch for a packet by passing it on.
func mayRelay(e *wire.Envelope, v *view.View) bool {
	d := e.Data
	firstHand := !d.Relayed && e.Cluster == v.Cluster && view.Owns(e.From.Incarnation, d.Packet.From)
	if trustedNews := d.News == nil || v.IsVoter(e.From.Store); !firstHand || !trustedNews {
		return false
	}
	_, encodes := encodedSize(e)
	return encodes
}

func (c *Cluster) onDatagram(e *wire.Envelope) {
	if e.View > c.View().Number {
		c.postpone(e)
		return
	}
	c.service.Receive(e.From, e.Datagram)
	c.reviewDue = true
}

// reply brings a client the view as well, which it would not otherwise be told of.
func (c *Cluster) reply(to alg.Session, datagram []byte) {
	s := c.View().Session(to)
	if s == nil {
		return
	}
	e := wire.Envelope{Datagram: datagram}
	if s.Store == 0 {
		e.News = c.views.copyFor(s.Process())
	}
	c.mail.sendTo(s.Incarnation, e)
}
