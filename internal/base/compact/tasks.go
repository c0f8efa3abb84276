package compact

// A Task does one small piece of work each time it is called, and reports whether any
// is left.
type Task = func() (more bool)

// Tasks spreads long work over short steps. Done in one step, a handover of a million names
// would take seconds, and cost every node its lease. Tasks run in the order given. The zero
// value is empty.
type Tasks struct{ tasks []Task }

// Add queues a task.
func (q *Tasks) Add(t Task) { q.tasks = append(q.tasks, t) }

// Then runs fn once all that is queued has been done.
func (q *Tasks) Then(fn func()) {
	q.Add(func() bool {
		fn()
		return false
	})
}

// Run does up to budget pieces, and returns what is left of the budget.
func (q *Tasks) Run(budget int) int {
	for ; budget > 0 && q.Pending(); budget-- {
		if more := q.tasks[0](); !more {
			q.tasks[0], q.tasks = nil, q.tasks[1:]
		}
	}
	return budget
}

// Pending reports whether work is left.
func (q *Tasks) Pending() bool { return len(q.tasks) > 0 }
