package locks

// Drain fails every call that waits, now or later, unless it is nested. The holds stay as they are.
func (t *Table) Drain(reason error) {
	t.draining = reason
	t.failWaiters(reason, (*Call).drains)
}

// drains reports whether a call must fail while the table drains. Parts go with their whole.
func (c *Call) drains() bool { return !c.Nested && c.whole() == c }
