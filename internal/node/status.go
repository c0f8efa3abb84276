package node

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

// Ready reports whether this node can take locks, and the next member may be restarted.
func (n *Node) Ready() bool { return n.Healthy() && !n.Service.Stuck() && !n.Service.Recalling() }

// Unready says why Ready is false, or returns "".
func (n *Node) Unready() string {
	switch problem := n.Problem(); {
	case problem != "":
		return problem
	case n.Service.Recalling():
		return "this member has restarted, and is learning from the others which votes it gave"
	case n.Service.Stuck():
		h, _ := n.Service.Holdup("")
		return cmp.Or(h.String(), "names have only just begun to be granted again")
	}
	return ""
}

// Outlook returns the cluster as the node's replica must see it. A node that is closing is not served.
func (n *Node) Outlook() fleet.Outlook {
	o := n.Fleet().Outlook()
	o.Serving, o.Recalling = o.Serving && n.Stopped() == nil, n.Service.Recalling()
	return o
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
	held, waiting, votes := n.Service.Counts()
	return Counts{Held: held, Waiting: waiting, Votes: votes, Posted: n.Posted()}
}
