package locks

import (
	"github.com/peerlock/peerlock/internal/base/compact"
)

// List returns a task that visits this node's holders of a name, or else its waiters, of every
// kind. An empty name stands for all. A call for several names is listed under each that it has
// or is waiting for, and a semaphore's call once.
func (t *Table) List(name string, waiters bool, visit func(Holder)) compact.Task {
	return t.walk(name, waiters, func(c *Call) { visit(c.describe(t.cfg.ID)) })
}

func (t *Table) walk(name string, waiters bool, visit func(*Call)) compact.Task {
	var steps compact.Tasks
	inQueue := func(q *queue) {
		calls := q.holders.All()
		if waiters {
			calls = q.waiters()
		}
		for c := range calls {
			if c.Kind.listed() {
				visit(c)
			}
		}
	}
	if name == "" {
		steps.Add(t.queues.Walk(inQueue))
	} else {
		steps.Then(func() {
			for _, kind := range [...]Kind{Plain, Role, Shard} {
				if q := t.queues.Get(Key(kind, name)); q != nil {
					inQueue(q)
				}
			}
		})
	}
	steps.Add(t.semaphores.Walk(func(c **Call) {
		if c := *c; (name == "" || name == c.Name) && waiters != c.granted() {
			visit(c)
		}
	}))
	return func() bool {
		steps.Run(1)
		return steps.Pending()
	}
}

// describe returns what the node with that ID says of the call.
func (c *Call) describe(id string) Holder {
	h := Holder{Name: c.Name, ID: id, Label: c.Label, Kind: c.Kind, Since: c.at, Shared: c.Shared}
	if c.granted() {
		h.Token = c.clock
	}
	if c.Kind == Semaphore && c.Parts != nil {
		h.Weight, h.Size = c.Parts.permits().weight, c.Parts.permits().size
	}
	return h
}

// Sample returns up to limit of this node's locks.
func (t *Table) Sample(limit int) (holders []Holder) {
	add := func(c *Call) bool {
		if h := c.describe(t.cfg.ID); h.Token != 0 && (c.Kind.listed() || c.Parts != nil) {
			holders = append(holders, h)
		}
		return len(holders) < limit
	}
	for c := range t.semaphores.All() {
		if !add(*c) {
			return holders
		}
	}
	for q := range t.queues.All() {
		for c := range q.holders.All() {
			if !add(c) {
				return holders
			}
		}
	}
	return holders
}
