package locks

// A Stake is one name as a call holds it or waits for it.
type Stake struct {
	Kind         Kind
	Name         string
	Shared       bool
	Weight, Size int   // of a semaphore's permits; 0 for its turnstile
	Token        int64 // of the hold; or of the turnstile, once a call that waits for permits has that

	// Preemption is set for a leader that gives way to a higher candidate, and for a candidate that may
	// be one. Such a candidate does not wait for such a leader.
	Preemption bool
}

// Key returns what the algorithms know the name by.
func (s Stake) Key() string { return Key(s.Kind, s.Name) }

func (c *Call) stake(token int64) Stake {
	s := Stake{Kind: c.Kind, Name: c.Name, Shared: c.Shared, Token: token}
	if c.Kind == Semaphore {
		p := c.Parts.permits()
		s.Weight, s.Size = p.weight, p.size
	}
	return s
}

// AppendStakes adds all that c asks for, under a token. It reads only what never changes,
// so it may be called outside the steps of c's node.
func (c *Call) AppendStakes(stakes []Stake, token int64) []Stake {
	if c.Parts == nil || c.Kind == Semaphore {
		return append(stakes, c.stake(token))
	}
	for _, name := range c.Parts.plan.(*all).names {
		stakes = append(stakes, Stake{Name: name, Token: token})
	}
	return stakes
}

// Awaits returns what a call that was started waits for now, and adds the names or the
// turnstile that it has taken so far to held. It reports false once the wait is over.
func (c *Call) Awaits(held []Stake) (want Stake, _ []Stake, waiting bool) {
	refused := c.Parts != nil && c.Parts.table == nil // before it had any parts
	switch {
	case c.over() || c.granted() || refused:
		return want, held, false
	case c.Parts == nil:
		return c.stake(0), held, true
	case c.Kind == Semaphore:
		if p := c.Parts.permits().turnstile; p != nil && p.holds() {
			return c.stake(p.clock), append(held, Stake{Kind: Semaphore, Name: c.Name, Token: p.clock}), true
		}
		return c.stake(0), held, true
	}
	for p := range c.Parts.open.All() {
		if p.holds() {
			held = append(held, p.stake(p.clock))
		} else if p.queue != nil {
			return p.stake(0), held, true
		}
	}
	return want, held, true // between two names, it waits for nobody
}

// BehindWriter reports whether a reader that waits is known to have a writer in its way. If not, it
// starts to find out as a TryRLock does, except that this node's later writers don't count.
func (t *Table) BehindWriter(c *Call) bool {
	q := c.queue
	if q.writerSeen > c.clock || !q.next.shared {
		return true
	}
	if q.waiting.Has(&c.place) {
		for ahead := range q.waiting.All() {
			if ahead == c {
				break
			} else if !ahead.Shared {
				return true
			}
		}
	}
	q.triesOf(true).curious = true
	t.review(q)
	return false
}

// ForgetWriter makes [Table.BehindWriter] find out afresh about a reader that waits.
func (c *Call) ForgetWriter() { c.queue.writerSeen = 0 }
