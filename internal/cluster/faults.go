package cluster

// Faults breaks a node for package peerlocktest, in ways that its network can't: a lone member talks only to
// itself, and a lease takes time to run out. Its methods must be called from a step's event.
type Faults struct{ Of *Cluster }

// SetDeaf has the node act on no envelope's message, not even its own, or else act on them again.
func (f Faults) SetDeaf(deaf bool) {
	f.Of.mail.deaf = deaf
	f.Of.heartbeats.hurry()
}

// EndSession does now what the end of the lease would do, after the node had heard nobody for that long.
func (f Faults) EndSession() {
	c := f.Of
	c.session.End(c.now)
	for _, s := range c.views.voters {
		if voter, heard := c.peers.With(s); heard {
			c.peers.Lost(voter.Incarnation)
		}
	}
}
