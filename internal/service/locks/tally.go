package locks

// A tally counts a table's calls.
type tally struct {
	held, waiting int // users' calls
	queued        int // the calls in all queues, parts included
	tries         int // the queued tries that do not hold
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
