package locks

import "slices"

// Drain fails every call that waits, now or later, unless it is nested. The holds stay as they are.
func (t *Table) Drain(reason error) {
	t.draining = reason
	for ps := range t.unfinished.All() {
		if (*ps).call.drains() {
			(*ps).fail(reason)
		}
	}
	for q := range t.queues.All() {
		for _, c := range slices.Collect(q.waiters()) {
			if c.drains() {
				t.Fail(c, reason)
			}
		}
	}
}

// drains reports whether a call must fail while the table drains. Parts go with their whole.
func (c *Call) drains() bool { return !c.Nested && c.whole() == c }
