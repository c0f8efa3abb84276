package locks

// blocked returns the plain call that a waiting call is held up at, or nil.
func (c *Call) blocked() *Call {
	if c.Parts != nil && c.Kind == Plain {
		for p := range c.Parts.open.All() {
			if c = &p.Call; !c.holds() {
				break
			}
		}
	}
	if c.queue == nil || c.holds() {
		return nil
	}
	return c
}

// FindBlocker starts to find out who holds what c waits for. It asks as a TryLock does, so it
// involves no node but those that have to do with the name.
func (t *Table) FindBlocker(c *Call) {
	if c = c.blocked(); c != nil && c.queue.holders.Len() == 0 {
		c.queue.triesOf(false).curious = true
		t.review(c.queue)
	}
}

// Blocker returns the name that c waits for, and one that holds it or did when that was last
// asked. The holder's token is 0 if none is known.
func (t *Table) Blocker(c *Call) Holder {
	switch b := c.blocked(); {
	case b == nil:
		return Holder{Name: c.Name, Kind: c.Kind}
	case b.queue.holders.Len() > 0:
		return b.queue.holders.Front().describe(t.cfg.ID)
	case b.queue.seen != nil:
		return *b.queue.seen
	default:
		return Holder{Name: b.Name, Kind: b.Kind}
	}
}
