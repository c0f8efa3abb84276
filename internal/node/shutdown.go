package node

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A shutdown first waits for the holders to unlock, and then for a view that drops the
// session.
type shutdown struct {
	ttl      time.Duration
	reason   error     // nil while the node runs
	deadline peer.Time // of the current wait
	left     bool
	finished bool
}

// Close ends every call and lock with reason, and starts to leave the cluster.
func (n *Node) Close(reason error) {
	if s := &n.shutdown; s.reason == nil {
		s.reason, s.deadline = reason, n.Now()+lease.Within(s.ttl)
		n.Service.Close(reason)
	}
}

// stop closes a node that has no place in the cluster.
func (n *Node) stop(reason error) { n.Close(fmt.Errorf("%w: %w", errs.ErrClosed, reason)) }

// Abort is Close for a node that can no longer be trusted. It runs no more protocol, so
// the others wait for its lease to run out.
func (n *Node) Abort(reason error) {
	n.shutdown = shutdown{reason: reason, finished: true}
	n.Service.Abort(reason)
}

// reviewShutdown keeps the lease until the holders have unlocked and the leader's work
// has returned, because leaving lets the others go on at once.
func (n *Node) reviewShutdown() {
	s := &n.shutdown
	if s.reason == nil || s.finished {
		return
	}
	if !s.left && n.prepareToLeave() {
		s.left, s.deadline = true, n.Now()+2*lease.Heartbeat(s.ttl)
		n.Leave()
	}
	// It stays to help choose the view that drops it. With no majority there will be
	// none, and the others wait for its lease to run out. But the members of a fleet change so
	// often that a client may only be waiting to connect to the new ones.
	awaitsMembers := n.StoreID() == 0 && n.Fleet().Used()
	hopeless := !n.Quorum() && !awaitsMembers
	s.finished = hopeless || s.left && (n.Dropped() || n.Now() >= s.deadline)
}

// prepareToLeave starts to retire as a coordinator once the holders are done, or when there is
// little time left for it, and reports whether to leave now. Without a majority it waits for no
// answers, so that it stores its departure before it exits.
func (n *Node) prepareToLeave() (ready bool) {
	s := &n.shutdown
	if n.Session() == 0 || n.Now() >= s.deadline {
		return true
	}
	idle := n.Service.Idle()
	if lastHeartbeat := n.Now() >= s.deadline-lease.Heartbeat(s.ttl); !idle && !lastHeartbeat {
		return false
	}
	retired := n.Service.Retire()
	return idle && (retired || !n.Quorum())
}
