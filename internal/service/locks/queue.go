package locks

import (
	"iter"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

type claimState uint8

const (
	unused    claimState = iota
	unstamped            // it needs a tick of the clock before it can be asked for
	asked                // known to the algorithm
	won
)

// A claim is a request to the algorithm, on behalf of a list of calls.
type claim struct {
	stamp       alg.Stamp
	state       claimState
	shared, try bool
	weight      uint16
	wanted      bool // it has won, and another node waits for it
	watched     bool // the algorithm has been asked to find that out
}

// A queue is this node's calls for one name. However many there are, the cluster sees
// at most four requests: for those that hold, for those that come next here, and for
// the tries of each mode. Each new one waits behind those of other nodes.
type queue struct {
	key        string
	generation uint64 // of the last Mutex that it was declared to

	holders compact.List[*Call]
	held    claim
	batch   compact.List[*Call] // the next writer, or the next readers
	next    claim
	waiting compact.List[*Call]
	writers int32 // exclusive calls in the lists above that are not tries
	kind    Kind
	told    bool     // all the holders are marked as wanted
	account *account // if it is a semaphore's second name

	repeated bool // the name was taken again soon after an Unlock, and no rival has shown since
	fresh    bool // a hold has ended since the keeper's last sweep
	listed   bool // by the keeper

	seen       *Holder // on another node, when that was last asked
	writerSeen int64   // the stamp of the last shared try that a writer refused
	tries      [2]tries
	probes     []probe
}

// tries are the TryLocks or the TryRLocks of one name. They wait behind nobody here.
type tries struct {
	calls compact.List[*Call]
	claim
	curious bool // a waiter wants to know who would refuse them
}

func (q *queue) triesOf(shared bool) *tries {
	if shared {
		return &q.tries[1]
	}
	return &q.tries[0]
}

func (q *queue) claims() [4]*claim {
	return [...]*claim{&q.held, &q.next, &q.tries[0].claim, &q.tries[1].claim}
}

// pending returns the claims that have not been granted.
func (q *queue) pending() [3]*claim {
	return [...]*claim{&q.next, &q.tries[0].claim, &q.tries[1].claim}
}

// waiters visits the calls that do not hold yet.
func (q *queue) waiters() iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for _, list := range [...]*compact.List[*Call]{&q.batch, &q.waiting, &q.tries[0].calls, &q.tries[1].calls} {
			for c := range list.All() {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// putClocksBack is for calls that began in another cluster, whose clock may have been ahead of
// this one's. Otherwise no answer would ever seem to come after them.
func (q *queue) putClocksBack(now int64) {
	if q.writerSeen > now {
		q.writerSeen = 0
	}
	for c := range q.waiters() {
		c.clock = min(c.clock, now)
	}
}

func (q *queue) request(c *claim) alg.Request {
	return alg.Request{Name: q.key, Stamp: c.stamp, Shared: c.shared, Try: c.try, Weight: c.weight}
}

// review brings a queue's claims into step with its calls.
func (t *Table) review(q *queue) {
	if q.batch.Len() == 0 {
		t.release(q, &q.next)
		if q.waiting.Len() > 0 {
			q.formBatch()
			t.schedule(q)
		}
	}
	t.reviewTries(q, false)
	t.reviewTries(q, true)
	if q.kept() {
		t.keepOrRelease(q)
	}
	q.notify()
	if q.account != nil {
		t.lighten(q)
	}
	if q.idle() {
		t.queues.Delete(q.key)
	}
}

// formBatch makes a claim for the first waiter, and if that is a reader, for the readers right behind it.
func (q *queue) formBatch() {
	first := q.waiting.Front()
	q.next = claim{state: unstamped, shared: first.Shared, weight: first.claims}
	q.batch.Push(&first.place)
	for first.Shared && q.waiting.Len() > 0 && q.waiting.Front().Shared {
		q.batch.Push(&q.waiting.Front().place)
	}
}

// reviewTries keeps a claim for the tries of one mode while there are any, or a waiter is curious.
func (t *Table) reviewTries(q *queue, shared bool) {
	ts := q.triesOf(shared)
	ts.curious = ts.curious && q.batch.Len() > 0
	if ts.calls.Len() == 0 && !ts.curious {
		t.release(q, &ts.claim)
	} else if ts.state == unused {
		ts.claim = claim{state: unstamped, shared: shared, try: true}
		t.schedule(q)
	}
}

// idle reports whether the queue has no claim, and so no call.
func (q *queue) idle() bool {
	return q.held.state == unused && q.next.state == unused &&
		q.tries[0].state == unused && q.tries[1].state == unused
}

func (t *Table) release(q *queue, c *claim) {
	if c.state >= asked && t.declared(q) {
		t.mutex.Release(q.request(c))
	}
	*c = claim{}
}

// serve gives a queue's claims their stamps and tokens. It reports false if the view's
// clock range ran out first.
func (t *Table) serve(q *queue) bool {
	if q.kept() && !t.keeper.reusable(q) {
		t.review(q)
	}
	for _, c := range q.pending() {
		ok := true
		switch {
		case c.state == won:
			ok = t.enter(q, c)
		case c.state == unstamped && t.keeper.reusable(q):
			ok = t.reuse(q, c)
		case c.state == unstamped:
			ok = t.ask(q, c)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (t *Table) ask(q *queue, c *claim) bool {
	time, ok := t.cfg.Clock.Tick()
	if !ok {
		return false
	}
	c.state, c.stamp = asked, alg.Stamp{Time: time, Session: t.cfg.Session()}
	t.mutex.Acquire(q.request(c))
	if c.try && q.kind == Semaphore { // the turn may be this node's own
		t.Probe(c.stamp.Session, q.request(c))
	}
	return true
}

func (t *Table) enter(q *queue, c *claim) bool {
	token, ok := q.kind.token(t.cfg.Clock)
	if ok {
		t.grant(q, c, token)
	}
	return ok
}

// Enter reports that a request has won.
func (t *Table) Enter(r alg.Request) {
	q := t.queues.Get(r.Name)
	if q == nil || !t.declared(q) {
		return
	}
	for _, c := range q.pending() {
		if c.state == asked && c.stamp == r.Stamp {
			c.state = won
			t.schedule(q)
		}
	}
}

// grant takes the fencing token from the Lamport clock. It is above every earlier
// conflicting holder's, because news of that holder's release led here, or else a
// view that dropped it lifted the clock.
func (t *Table) grant(q *queue, c *claim, token int64) {
	calls := &q.batch
	if c.try {
		calls = &q.triesOf(c.shared).calls
	}
	q.tries[0].curious, q.tries[1].curious, q.seen, q.writerSeen = false, false, nil, 0
	if calls.Len() == 0 { // the claim was only a question
		t.review(q)
		return
	}
	for first := true; calls.Len() > 0 && (first || c.shared); first = false {
		call := calls.Front()
		t.calls.add(call, -1)
		q.holders.Push(&call.place)
		t.calls.add(call, +1)
		call.clock, call.at = token, t.now
		call.Caller.Granted(token)
	}
	// Readers that join others come under the claim of those, so that a census finds each under one claim
	// for as long as it holds. Only a new weight needs the new claim. Calls that reuse a kept claim
	// come under it too, and their own was never asked for, so its release sends nothing.
	if q.held.state == unused || c.weight > 0 {
		q.held, *c = *c, q.held
	} else if q.held.wanted { // by a writer that may have given up since
		q.held.wanted, q.held.watched = false, true
		t.mutex.Watch(q.request(&q.held), true)
	}
	q.told = false
	t.release(q, c)
	t.nowBusy(q)
	t.review(q)
}
