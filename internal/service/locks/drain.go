package locks

import "slices"

// Drain fails every call that waits, now or later, unless it is nested. The holds stay as they are.
func (t *Table) Drain(reason error) {
	t.draining = reason
	for ps := range t.unfinished.All() {
		if t.refuses((*ps).call) {
			(*ps).fail(reason)
		}
	}
	for q := range t.queues.All() {
		for _, c := range slices.Collect(q.waiters()) {
			if t.refuses(c) {
				t.Fail(c, reason)
			}
		}
	}
}

// refuses reports whether a call must fail because the table drains. Parts go with their whole.
func (t *Table) refuses(c *Call) bool { return t.draining != nil && !c.Nested && c.whole() == c }
