package node

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A shutdown first waits for the holders to unlock, and then for a view that drops the
// session.
type shutdown struct {
	reason   error     // nil while the node runs
	deadline peer.Time // of the current wait
	left     bool
	finished bool
}

// Close ends every call and lock with reason, and starts to leave the cluster.
func (n *Node) Close(reason error) {
	if n.shutdown.reason == nil {
		n.shutdown.reason, n.shutdown.deadline = reason, n.now+lease.Within(n.cfg.TTL)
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

// readyToLeave starts to retire as a coordinator once the holders are done, or when
// there is little time left for it. Without a majority it waits for no answers, so that
// it stores its departure before it exits.
func (n *Node) readyToLeave() bool {
	held, _ := n.Service.Locks.Counts()
	idle := held == 0 && !n.Service.Office.Working()
	return (idle || n.now >= n.shutdown.deadline-lease.Heartbeat(n.cfg.TTL)) && (n.Service.Handover.Retire() || !n.facts().Quorum()) && idle
}

// reviewShutdown keeps the lease until the holders have unlocked and the leader's work
// has returned, because leaving lets the others go on at once.
func (n *Node) reviewShutdown() {
	s := &n.shutdown
	if s.reason == nil || s.finished {
		return
	}
	if !s.left && (n.Session() == 0 || n.now >= s.deadline || n.readyToLeave()) {
		s.left, s.deadline = true, n.now+2*lease.Heartbeat(n.cfg.TTL)
		n.mail.broadcast(n.current.voters, wire.Envelope{Leave: n.session.ID()})
		if n.Session() != 0 && n.enrolled() {
			n.storage.SaveDeparture(n.Session())
		}
		n.session.Leave(n.now)
	}
	// It stays to help choose the view that drops it. With no majority there will be
	// none, and the others wait for its lease to run out.
	ended, _ := n.session.Ended()
	s.finished = !n.facts().Quorum() && !n.awaitsSlots() || s.left && (!n.View().Has(ended) || n.now >= s.deadline)
}
