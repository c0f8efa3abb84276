// Package locks turns one node's calls into requests to a lock algorithm, and the
// algorithm's grants into fencing tokens.
//
// It guarantees that the node's callers exclude each other, that a call which has ended
// leaves no request behind, and that a TryLock fails only if the name was held during
// the call. It assumes that the algorithm lets no two conflicting requests enter.
//
// A call waits in its name's queue (queue.go), which makes a claim to the algorithm on its
// behalf. Tries are in trylock.go, telling holders of waiters in wanted.go, and claims that outlast
// their calls in kept.go. A call for several names (all.go) or for a semaphore (semaphore.go) is made
// of plain calls, its parts (parts.go).
package locks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/control"
)

var errTooMany = fmt.Errorf("peerlock: this node already holds or waits for its limit of %d locks", alg.MaxRequests)

// A Clock is a Lamport clock, which can run out for a while.
type Clock interface {
	Now() int64
	Tick() (int64, bool)
}

// Config is a Table's identity, inputs and effects.
type Config struct {
	ID     string
	Member bool
	TTL    time.Duration

	Clock   Clock
	Session func() alg.Session
	// Problem says what keeps the node from taking locks, or returns "".
	Problem func() string
	Send    func(to alg.Session, m control.Message)

	// Census starts a census of a key, and Lightened says that what the node holds of one may have fallen.
	Census    func(key string, changed func()) Census
	Lightened func(key string)
}

// A Table is all of one node's calls.
type Table struct {
	cfg    Config
	now    peer.Time
	queues compact.Table[string, queue]
	ready  []*queue // those that may need a tick of the clock
	closed error    // why no call can succeed any more
	barred error    // why none can in this cluster
	tasks  compact.Tasks

	draining  error // why only nested calls can
	allWanted bool  // the node is shutting down

	mutex      alg.Mutex // nil without a session
	generation uint64    // numbers the Mutexes

	calls        tally
	nextTrySweep peer.Time
	probes       uint64 // how many have had to wait

	due        []*Parts // the calls with parts that have something to act on
	tokenless  []*Parts // those that wait for a tick of the clock
	unfinished compact.Table[*Parts, *Parts]
	semaphores compact.Table[*Parts, *Call]
	revoked    []revocation
	keeper     keeper
}

// New returns a table with no calls.
func New(cfg Config) *Table { return &Table{cfg: cfg} }

// Advance tells the time.
func (t *Table) Advance(now peer.Time) { t.now = now }

// Counts returns how many calls hold a lock, and how many wait.
func (t *Table) Counts() (held, waiting int) { return t.calls.held, t.calls.waiting }

// Warning returns how long Lose may take: twice what was measured with a million locks.
func (t *Table) Warning() time.Duration { return time.Duration(t.calls.queued) * time.Microsecond }

// Lock starts a call.
func (t *Table) Lock(c *Call) {
	switch {
	case t.closed != nil || t.barred != nil:
		c.Caller.Failed(cmp.Or(t.closed, t.barred))
	case t.draining != nil && c.drains():
		c.Caller.Failed(t.draining)
	case t.calls.queued >= alg.MaxRequests:
		c.Caller.Failed(errTooMany)
	case c.Parts != nil:
		c.at = t.now
		c.Parts.start(t, c)
	default:
		t.enqueue(c)
	}
}

func (t *Table) enqueue(c *Call) {
	key := Key(c.Kind, c.Name)
	q := t.queues.Get(key)
	if q == nil {
		q = t.queues.Add(key)
		q.key, q.kind, q.generation = key, c.Kind, t.generation
		if c.Kind == permit {
			q.account = new(account)
		}
	} else if c.Try && q.refuses(c.Shared) {
		c.Caller.Failed(errs.ErrLocked)
		return
	}
	c.queue, c.place.Value, c.clock, c.at = q, c, t.cfg.Clock.Now(), t.now
	if c.Try {
		q.triesOf(c.Shared).calls.Push(&c.place)
	} else {
		q.waiting.Push(&c.place)
	}
	t.calls.add(c, +1)
	t.keeper.noteCall(t.now, q, c)
	t.review(q)
}

// join makes c a holder under the claim that q has already won.
func (t *Table) join(q *queue, c *Call) {
	c.queue, c.place.Value, c.at = q, c, t.now
	q.holders.Push(&c.place)
	t.calls.add(c, +1)
}

// Unlock ends a call, whether it holds the lock or waits. It does nothing to one
// that has ended.
func (t *Table) Unlock(c *Call) {
	if q := c.queue; q != nil {
		if c.holds() {
			t.keeper.noteUnlock(t.now, q, c)
		}
		t.forget(c)
		t.review(q)
	} else if c.Parts != nil && c.Parts.table != nil {
		c.Parts.end()
		c.Parts.dropAll()
	}
}

func (t *Table) forget(c *Call) {
	t.calls.add(c, -1)
	if a := c.queue.account; a != nil {
		a.forget(c)
	}
	c.place.Remove()
	c.queue = nil
}

// Fail ends a call that waits.
func (t *Table) Fail(c *Call, err error) {
	t.Unlock(c)
	c.Caller.Failed(err)
}

// schedule leaves the rest to Work, so that an algorithm is never re-entered.
func (t *Table) schedule(q *queue) {
	if t.declared(q) {
		t.ready = append(t.ready, q)
	}
}

// Work makes the requests and grants that are due, and does up to budget pieces of long
// work. It returns what is left of the budget.
func (t *Table) Work(budget int) int {
	budget = t.tasks.Run(budget)
	t.expireTries()
	t.sweepKept()
	if len(t.revoked) > 0 {
		t.releaseRevoked()
	}
	for _, ps := range t.tokenless {
		ps.stir()
	}
	t.tokenless = nil
	t.runParts()
	served := 0
	for ; served < len(t.ready) && t.serve(t.ready[served]); served++ {
		t.runParts()
	}
	if served == len(t.ready) {
		t.ready = emptied(t.ready)
	} else {
		t.ready = t.ready[served:]
	}
	return budget
}

// emptied keeps a short list's room for the next step, and lets go of a long one's.
func emptied[T any](list []*T) []*T {
	const short = 64
	if cap(list) > short {
		return nil
	}
	clear(list)
	return list[:0]
}

// Remembered returns how many queues and calls with parts take room.
func (t *Table) Remembered() int { return t.queues.Len() + t.unfinished.Len() + t.semaphores.Len() }

// Behind reports whether long work is left.
func (t *Table) Behind() bool { return t.tasks.Pending() || len(t.due) > 0 }

// declared reports whether there is a Mutex, and it knows of q's claims. Until then
// the queue waits, and a claim that ends is simply never declared.
func (t *Table) declared(q *queue) bool { return t.mutex != nil && q.generation == t.generation }

// Declare switches to a new Mutex, and returns a task that tells it what this session
// holds and wants.
func (t *Table) Declare(mutex alg.Mutex) compact.Task {
	t.mutex, t.ready = mutex, nil
	t.generation++
	return t.queues.Walk(func(q *queue) {
		q.generation = t.generation
		q.putClocksBack(t.cfg.Clock.Now())
		for _, c := range q.claims() {
			switch c.state {
			case asked:
				mutex.Acquire(q.request(c))
			case won:
				mutex.Resume(q.request(c))
				if c.watched && !c.wanted {
					mutex.Watch(q.request(c), false)
				}
			}
		}
		t.schedule(q)
	})
}

// Lose follows the end of a session. Waiters ask again under the next. Every holder
// must hear before the others can be granted, so tidying up waits.
func (t *Table) Lose() {
	t.mutex, t.ready, t.tasks = nil, nil, compact.Tasks{}
	for q := range t.queues.All() {
		for q.holders.Len() > 0 {
			c := q.holders.Front()
			t.forget(c)
			c.Caller.Failed(errs.ErrLost)
		}
		q.held = claim{}
		for _, c := range q.pending() {
			c.state, c.wanted = min(c.state, unstamped), false
		}
	}
	t.tasks.Add(t.queues.Walk(t.review))
}

// Close ends every call. A lock still keeps others out until it is unlocked.
func (t *Table) Close(reason error) {
	for q := range t.queues.All() {
		for c := range q.holders.All() {
			c.Caller.Failed(reason)
		}
	}
	t.closed = reason
	t.WantAll()
	t.failWaiters(reason, everyCall)
}

// Abort is Close with no more calls to the algorithm.
func (t *Table) Abort(reason error) {
	t.mutex = nil
	t.Close(reason)
}

// Bar fails every call that waits, now or later, until a nil reason lifts it.
func (t *Table) Bar(reason error) {
	t.barred = reason
	if reason != nil {
		t.failWaiters(reason, everyCall)
	}
}

func everyCall(*Call) bool { return true }

// failWaiters fails the waiting calls that match.
func (t *Table) failWaiters(reason error, match func(*Call) bool) {
	for ps := range t.unfinished.All() {
		if match((*ps).call) {
			(*ps).fail(reason)
		}
	}
	for q := range t.queues.All() {
		for _, c := range slices.Collect(q.waiters()) {
			if match(c) {
				t.Fail(c, reason)
			}
		}
	}
}
