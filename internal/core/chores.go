package core

// defaultStride is as much work as one packet brings.
const defaultStride = 256

// chores is a queue of work that grows with the number of names. Done in one step,
// a handover of a million would take seconds, and cost every node its lease.
//
// Each call of a chore does one piece, and reports whether there are more.
type chores []func() (more bool)

func (c *chores) add(chore func() (more bool)) { *c = append(*c, chore) }

// then runs fn once all that is queued has been done.
func (c *chores) then(fn func()) {
	c.add(func() bool {
		fn()
		return false
	})
}

// do does up to limit pieces, in order, and returns what is left of the limit.
func (c *chores) do(limit int) int {
	for ; limit > 0 && len(*c) > 0; limit-- {
		if more := (*c)[0](); !more {
			(*c)[0], *c = nil, (*c)[1:]
		}
	}
	return limit
}

// Behind reports whether the last step left work over, so that another is due at
// once.
func (m *Machine) Behind() bool { return len(m.epochChores)+len(m.chores) > 0 || m.sweeping }

// sweep erases unused votes, but not while the coordinator is still finding out
// which are in use.
func (m *Machine) sweep(limit int) {
	m.sweeping = m.mutex != nil && m.undeclared == nil && len(m.epochChores) == 0 && m.ledger.Sweep(limit)
}
