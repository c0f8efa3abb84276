package node

import (
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
)

// RunAsSlot makes a new member that of a slot, which stores no votes and never leads.
// Hosted must read the clock, and report whether the slot is still this process's. Nothing
// leaves the node otherwise. Its ranges of tokens are wide, to outlast an outage of the registry.
func (n *Node) RunAsSlot(registryLease time.Duration, hosted func() bool) {
	n.mail.hosted, n.cfg.Reach = hosted, slots.Reach(registryLease)
	n.ledger.KeepWideOnly()
	n.storage.NeverSlow()
	n.Service.Office.Close()
}

// UsesSlots reports whether the cluster's members are slots, which replicas host.
func (n *Node) UsesSlots() bool { return len(n.cfg.Seeds) > 0 && slots.At(n.cfg.Seeds[0].Addr) >= 0 }

// UseSlots reports that a listed peer is a replica. A client that has yet to find its
// cluster then looks for the slots instead.
func (n *Node) UseSlots() {
	if n.cfg.Store == 0 && n.View().Number == 0 {
		n.cfg.Seeds, n.schedule.beat = slots.Members(), n.now
	}
}

// SlotHealth says how each slot looks from this node. One whose last session lingers is
// not yet serving, since only its present process can say that this session has left.
func (n *Node) SlotHealth() (health [slots.Count]slots.Health) {
	for i, seed := range n.cfg.Seeds {
		c, answers := n.peers.At(seed.Addr)
		if seed.ID == n.cfg.ID {
			c.Process, answers = n.cfg.Process, true
		}
		present, earlier := false, false
		for _, s := range n.View().Sessions {
			present = present || s.Incarnation == c.Incarnation
			earlier = earlier || s.Incarnation != c.Incarnation && s.Node == seed.ID
		}
		switch {
		case answers && present && !earlier:
			health[i] = slots.Serving
		case answers:
			health[i] = slots.Answering
		}
	}
	return health
}

// awaitsSlots reports whether a closing client stays although it has no majority. Slots
// that move at once are back in a moment, and would then wait out its lease.
func (n *Node) awaitsSlots() bool { return n.cfg.Store == 0 && n.UsesSlots() }
