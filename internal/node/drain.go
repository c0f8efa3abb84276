package node

import "github.com/peerlock/peerlock/internal/base/errs"

// Drain refuses new work with reason, and closes the node once every hold has been released.
func (n *Node) Drain(reason error) {
	if !n.draining && n.Stopped() == nil {
		n.draining = true
		n.Service.Drain(reason)
	}
}

func (n *Node) reviewDrain() {
	if n.draining && n.Service.Idle() {
		n.Close(errs.ErrClosed)
	}
}
