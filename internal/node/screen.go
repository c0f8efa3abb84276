package node

import (
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// turnAway carries out the verdict on an envelope that has not passed the screen.
func (n *Node) turnAway(e *wire.Envelope, v *screen.Verdict) {
	if v.Warning != "" {
		n.cfg.Warn(v.Warning)
	}
	if v.Reply != nil {
		n.mail.sendTo(e.From.Incarnation, *v.Reply)
	}
	if v.Evict {
		n.Admin(membership.AdminRequest{Kind: membership.EvictAll, ID: n.cfg.ID, Version: v.Distrust.Number}, func(error) {})
	}
	if v.Distrust != nil {
		n.discardStore()
	}
	if v.Follow != nil {
		n.follow(v.Follow)
	}
	switch {
	case v.Refusal == "":
	case e.Ping != nil && n.cfg.Store != 0:
		n.mail.sendTo(e.From.Incarnation, wire.Envelope{News: n.viewFor(e.From), Pong: &wire.Pong{Addr: e.Ping.Addr, Node: n.cfg.ID, Refusal: v.Refusal}})
	case e.Pong != nil:
		n.peers.SetTrouble(e.Pong.Addr, v.Refusal)
	}
}

// follow gives up all that the node knew of its cluster, for a view of another history.
func (n *Node) follow(v *view.View) {
	n.session.End(n.now)
	n.admin.Follow(v)
	n.requests = membership.Requests{}
	n.mail.takePostponed()
	n.adopt(&view.View{})
	n.install(v)
}
