package node

import (
	"cmp"
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// Now returns the time of the latest step.
func (n *Node) Now() peer.Time { return n.now }

// View returns the newest view known.
func (n *Node) View() *view.View { return n.current.view }

// Session returns this node's session, or 0 if it is not in the view.
func (n *Node) Session() alg.Session { return n.session.Joined() }

// Deadline returns when the session ends unless it is renewed, or 0.
func (n *Node) Deadline() peer.Time { return n.session.Deadline() }

// Clock reads the Lamport clock.
func (n *Node) Clock() int64 { return n.clock.Now() }

// StoreID returns the ID of this member's store, which changes if the store is discarded.
func (n *Node) StoreID() peer.StoreID { return n.cfg.Store }

// IsVoter reports whether this node is a member with a vote.
func (n *Node) IsVoter() bool { return n.current.voters.Has(n.cfg.Store) }

// Reaches reports whether the member with that store is answering.
func (n *Node) Reaches(s peer.StoreID) bool { return n.peers.Reaches(s) }

// Quorum reports whether a majority of members is answering.
func (n *Node) Quorum() bool { return n.facts().Quorum() }

// Ready reports whether this node can take locks, and the next member may be restarted.
func (n *Node) Ready() bool {
	return n.Session() != 0 && n.facts().Healthy() && !n.Service.Stuck() && !n.Service.Handover.Recalling()
}

// Problem says why this node has no majority or has not been admitted, or returns "".
func (n *Node) Problem() string {
	if n.Session() == 0 && n.standsAside() {
		return fmt.Sprintf("this member has crashed repeatedly, so it takes no locks until it has stayed up for another %v; it still votes", n.storage.Probation(n.now).Round(time.Millisecond))
	}
	return n.facts().Problem(n.Session() != 0, n.heartbeat.refusal, n.founder)
}

// Unready says why Ready is false, or returns "".
func (n *Node) Unready() string {
	switch problem := n.Problem(); {
	case problem == "" && n.Service.Handover.Recalling():
		return "this member has restarted, and is learning from the others which votes it gave"
	case problem != "" || !n.Service.Stuck():
		return problem
	}
	h, _ := n.Service.Holdup("")
	return cmp.Or(h.String(), "names have only just begun to be granted again")
}

// Stopped returns why the node is closing, or nil.
func (n *Node) Stopped() error { return n.shutdown.reason }

// Counts is the sizes of a node's state.
type Counts struct {
	Held, Waiting int    // calls
	Votes         int    // records in the ledger
	Posted        uint64 // messages to other nodes so far
}

// Counts returns the node's counts.
func (n *Node) Counts() Counts {
	held, waiting := n.Service.Locks.Counts()
	return Counts{held, waiting, n.ledger.Len(), n.Courier.Posted()}
}

// Silent lists the sessions that this member has not renewed of late, in order.
func (n *Node) Silent() []lease.Note { return n.leases.Notes(n.now) }

// Addr returns where others reach this node, or "" if they don't.
func (n *Node) Addr() string {
	if m := n.View().Member(n.cfg.ID); m != nil {
		return m.Addr
	}
	return n.heartbeat.advertised
}
