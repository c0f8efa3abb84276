package locks

// A tally counts a table's calls.
type tally struct {
	held, waiting int // users' calls
	queued        int // the calls in all queues, parts included
	tries         int // the tries that do not hold yet, parts included
}

// add puts a queued call into the totals, or takes it out.
func (t *tally) add(c *Call, n int) {
	t.queued += n
	holds := c.holds()
	if c.Try && !holds {
		t.tries += n
	}
	if !c.Try && !c.Shared {
		c.queue.writers += int32(n)
	}
	switch {
	case c.whole() != c || c.Kind == Group:
	case holds:
		t.held += n
	default:
		t.waiting += n
	}
}

// addWaitingParts does the same for a call with parts, which is in no queue. It may wait although all its tries hold.
func (t *tally) addWaitingParts(c *Call, n int) {
	t.waiting += n
	if c.Try {
		t.tries += n
	}
}
