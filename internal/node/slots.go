package node

import "time"

// RunAsSlot makes a new member that of a slot, which stores no votes and never leads.
func (n *Node) RunAsSlot(registryLease time.Duration, hosted func() bool) {
	n.Cluster.RunAsSlot(registryLease, hosted)
	n.Service.RunAsSlot()
}

// awaitsSlots reports whether a closing client stays although it has no majority. Slots
// that move at once are back in a moment, and would then wait out its lease.
func (n *Node) awaitsSlots() bool { return n.StoreID() == 0 && n.UsesSlots() }
