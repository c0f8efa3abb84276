package node

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/courier"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func (n *Node) newCourier() *courier.Courier {
	return courier.New(courier.Config{
		Node: &n.cfg.Config, PacketSize: n.cfg.PacketSize, Peers: n.peers, Clock: &n.clock, ViewFor: n.viewFor,
		Send:    func(via peer.Incarnation, d *wire.Data) { n.mail.sendTo(via, wire.Envelope{Data: d}) },
		Deliver: func(from alg.Session, m wire.Message) { n.Service.Deliver(from, &m) },
		Stuck:   n.evictStuck, Trace: n.cfg.Trace,
	})
}

// evictStuck keeps the queue to a live session from growing for ever.
func (n *Node) evictStuck(id alg.Session) {
	if s := n.View().Session(id); n.IsVoter() {
		n.requests.Admin(n.facts(), membership.AdminRequest{Kind: membership.Evict, ID: s.Node, Version: s.Joined})
	}
}

func (n *Node) onData(e *wire.Envelope) {
	d := e.Data
	if d.To != n.cfg.Incarnation {
		n.relay(e)
		return
	}
	if d.News != nil && n.cfg.Store == 0 && n.View().Number > 0 {
		n.install(d.News)
	}
	if d.View > n.View().Number {
		n.postpone(e)
	} else {
		n.Courier.Receive(e.From, d)
	}
}

// relay passes a packet on, and so vouches for its sender.
func (n *Node) relay(e *wire.Envelope) {
	d := e.Data
	if d.Relayed || n.cfg.Store == 0 || e.Cluster != n.View().Cluster || !view.Owns(e.From.Incarnation, d.Packet.From) || d.News != nil && !n.View().IsVoter(e.From.Store) {
		return
	}
	if _, ok := encodedSize(e); ok {
		d.Relayed = true
		n.mail.sendTo(d.To, wire.Envelope{Data: d})
	}
}
