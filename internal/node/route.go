package node

import (
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// Receive handles an envelope, and may keep what it points to.
func (n *Node) Receive(e *wire.Envelope) {
	if verdict := n.screen.Check(e); verdict != nil {
		if n.mail.hosted() { // or else it has been succeeded, and rightly looks like a disk that went back in time
			n.turnAway(e, verdict)
		}
		return
	}
	if e.News != nil && n.trusts(e) {
		n.install(e.News)
	}
	n.route(e)
}

func (n *Node) route(e *wire.Envelope) {
	switch {
	case e.Ping != nil:
		n.onPing(e)
	case e.Pong != nil:
		n.onPong(e)
	case e.Paxos != nil:
		n.onPaxos(e)
	case e.Cluster == 0:
	case e.Data != nil:
		n.onData(e)
	case e.Expiry != nil:
		n.onExpiry(e)
	case e.Admin != nil:
		n.onAdmin(e)
	case e.AdminReply != nil:
		n.admin.Receive(n.View(), e.AdminReply)
	case e.Jobs != nil:
		n.onJobs(e)
	case e.Leave != 0:
		n.onLeave(e)
	}
}

func (n *Node) stamp(e *wire.Envelope) {
	e.From, e.Cluster, e.View, e.Floor = n.cfg.Process, n.View().Cluster, n.View().Number, n.View().Floor
	e.Found, e.Commits = n.storage.Commits()
}

// postpone keeps an envelope until a newer view arrives, and asks for that view.
func (n *Node) postpone(e *wire.Envelope) {
	if n.mail.postpone(e) && e.From.Store != 0 {
		n.ping(wire.Address{Incarnation: e.From.Incarnation})
	}
}

// receivePostponed follows a new view.
func (n *Node) receivePostponed() {
	future := n.mail.takePostponed()
	for i := range future {
		if e := &future[i]; e.Cluster == n.View().Cluster {
			n.route(e)
		}
	}
}
