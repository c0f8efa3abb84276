package locks

import alg "github.com/peerlock/peerlock/algorithms"

// A hold is wanted once another call waits for it. The queue sees this node's waiters, the algorithm
// reports those of other nodes, and a semaphore's holders are weighed by whoever finds no room.

// OnWanted calls wanted once, as soon as a call that has been granted is wanted. It must not call the Table.
func (t *Table) OnWanted(c *Call, wanted func()) {
	c.onWanted = wanted
	switch {
	case t.allWanted:
		c.want()
	case c.Parts == nil:
		t.watchCall(c)
	default:
		for p := range c.Parts.open.All() {
			t.watchCall(&p.Call)
		}
	}
}

func (t *Table) watchCall(c *Call) {
	if c.wanted {
		c.want()
	} else if c.holds() && c.Kind != permit {
		t.watch(c.queue)
	}
}

// watch makes sure that the queue hears if another node waits for its holders.
func (t *Table) watch(q *queue) {
	if c := &q.held; !c.watched {
		c.watched = true
		if t.declared(q) && !c.wanted {
			t.mutex.Watch(q.request(c), false)
		}
	}
}

// WantAll makes every hold wanted, now or later.
func (t *Table) WantAll() {
	t.allWanted, t.keeper.ended = true, true
	for q := range t.queues.All() {
		q.wantHolders()
		t.stopKeeping(q)
	}
}

// Wanted reports that another node waits for a request that has won, or if that is not sure, lately did.
func (t *Table) Wanted(r alg.Request, sure bool) {
	q := t.queues.Get(r.Name)
	if q == nil || !t.declared(q) {
		return
	}
	for _, c := range q.claims() {
		if c.state == won && c.stamp == r.Stamp {
			c.wanted = c.wanted || sure
			q.notify()
			t.noteRival(q)
		}
	}
}

// notify marks the holders of a lock or a role, if anybody waits for them.
func (q *queue) notify() {
	waiters := q.batch.Len() + q.waiting.Len()
	if q.held.shared {
		waiters = int(q.writers)
	}
	if q.kind != Semaphore && (waiters > 0 || q.held.wanted) {
		q.wantHolders()
	}
}

func (q *queue) wantHolders() {
	if q.told {
		return
	}
	q.told = true
	for c := range q.holders.All() {
		if c.Kind != permit || c.weight > 0 { // or else it is itself waiting for room
			c.want()
		}
	}
}

func (c *Call) want() {
	c.wanted = true
	if whole := c.whole(); whole.onWanted != nil {
		tell := whole.onWanted
		whole.onWanted = nil
		tell()
	}
}
