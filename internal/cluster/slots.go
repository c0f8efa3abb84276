package cluster

import (
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
)

// RunAsSlot makes a new member that of a slot.
// Hosted must read the clock, and report whether the slot is still this process's. Nothing
// leaves the node otherwise. Its ranges of tokens are wide, to outlast an outage of the registry.
func (c *Cluster) RunAsSlot(registryLease time.Duration, hosted func() bool) {
	c.mail.hosted, c.cfg.Reach = hosted, slots.Reach(registryLease)
	c.storage.NeverSlow()
}

// UsesSlots reports whether the cluster's members are slots, which replicas host.
func (c *Cluster) UsesSlots() bool { return len(c.cfg.Seeds) > 0 && slots.At(c.cfg.Seeds[0].Addr) >= 0 }

// UseSlots reports that a listed peer is a replica. A client that has yet to find its
// cluster then looks for the slots instead.
func (c *Cluster) UseSlots() {
	if c.cfg.Store == 0 && c.View().Number == 0 {
		c.cfg.Seeds, c.heartbeats.beatAt = slots.Members(), c.now
	}
}

// SlotHealth says how each slot looks from this node. One whose last session lingers is
// not yet serving, since only its present process can say that this session has left.
func (c *Cluster) SlotHealth() (health [slots.Count]slots.Health) {
	for i, seed := range c.cfg.Seeds {
		there, answers := c.peers.At(seed.Addr)
		if seed.ID == c.cfg.ID {
			there.Process, answers = c.cfg.Process, true
		}
		present, earlier := false, false
		for _, s := range c.View().Sessions {
			present = present || s.Incarnation == there.Incarnation
			earlier = earlier || s.Incarnation != there.Incarnation && s.Node == seed.ID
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
