package algorithms

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
)

// A Place is a request in a coordinator's queue.
type Place struct {
	Request
	// Inquired is set once the request has been asked to yield.
	Inquired bool
	told     bool    // for a holder, that it is wanted
	probed   Session // for a TryLock, the last blocker asked about
	entry    *indexEntry
}

// A Queue is a coordinator's state for one name.
type Queue struct {
	Holders []Place // have been granted
	Waiters []Place // in the order in which they will be
	tries   int     // how many Waiters are TryLocks

	holder, waiter [1]Place // room for the slices, while only one session wants the name
}

// Next returns the first waiter, if no holder conflicts with it. Nobody
// overtakes that waiter, so readers don't starve a writer.
func (q *Queue) Next() (Request, bool) {
	if len(q.Waiters) == 0 {
		return Request{}, false
	}
	r := q.Waiters[0].Request
	return r, !slices.ContainsFunc(q.Holders, func(h Place) bool { return h.Conflicts(r) })
}

// Admit makes the first waiter a holder, and returns the Grant to send it.
func (q *Queue) Admit() Message {
	first := q.Waiters[0]
	q.dropWaiter(0)
	wanted := q.wanted(first.Request)
	q.Holders = append(q.Holders, Place{Request: first.Request, told: wanted, entry: first.entry})
	return Message{Kind: Grant, Request: first.Request, Wanted: wanted}
}

func (q *Queue) wanted(holder Request) bool {
	return slices.ContainsFunc(q.Waiters, func(w Place) bool { return w.WaitsFor(holder) })
}

// Notify tells each holder, once, that somebody waits for it.
func (q *Queue) Notify(env Env) {
	writer := slices.ContainsFunc(q.Waiters, func(w Place) bool { return !w.Shared && !w.Try })
	for i := range q.Holders {
		if h := &q.Holders[i]; !h.told && (writer || !h.Shared) && q.wanted(h.Request) {
			h.told = true
			env.Send(h.Stamp.Session, Message{Kind: Wanted, Request: h.Request})
		}
	}
}

// Probe asks about each waiting try whoever is first in its way, and again whenever
// that changes.
func (q *Queue) Probe(env Env) {
	if q.tries == 0 {
		return
	}
	// A reader is held up only by a writer, which may be one that waits ahead of it. Another
	// try is not asked until it holds, since it will soon have won or left.
	var holder, writer Session
	if len(q.Holders) > 0 {
		holder = q.Holders[0].Stamp.Session
	}
	if i := slices.IndexFunc(q.Holders, func(h Place) bool { return !h.Shared }); i >= 0 {
		writer = q.Holders[i].Stamp.Session
	}
	for i := range q.Waiters {
		w, blocker := &q.Waiters[i], holder
		if w.Shared {
			blocker = writer
		}
		if w.Try && w.probed != blocker {
			w.probed = blocker
			env.Probe(blocker, w.Request)
		}
		if writer == 0 && !w.Try && !w.Shared {
			writer = w.Stamp.Session
		}
	}
}

func (q *Queue) addWaiter(i int, p Place) {
	if p.Try {
		q.tries++
	}
	q.Waiters = slices.Insert(q.Waiters, i, p)
}

func (q *Queue) dropWaiter(i int) {
	if q.Waiters[i].Try {
		q.tries--
	}
	q.Waiters = slices.Delete(q.Waiters, i, i+1)
}

// Queues is a coordinator's state for all names. A name that nobody holds or
// wants takes no room. The zero value is empty.
type Queues struct {
	byName    compact.Map[string, *Queue]
	bySession compact.Map[Session, *compact.List[placeKey]]

	// A new name would otherwise allocate a queue at each of its coordinators, which was a
	// fifth of all that a lock allocates.
	spare []*Queue
}

const maxSpare = 128

// Get returns name's queue, or nil if it is empty. It must not be kept past a Remove.
func (qs *Queues) Get(name string) *Queue { return qs.byName.Get(name) }

// Len returns how many names have a queue.
func (qs *Queues) Len() int { return qs.byName.Len() }

// Shares returns the sessions that have a place for name, in order.
func (qs *Queues) Shares(name string) (shares []Share) {
	q := qs.byName.Get(name)
	if q == nil {
		return nil
	}
	for _, places := range [...][]Place{q.Holders, q.Waiters} {
		for _, p := range places {
			shares = append(shares, Share{p.Stamp.Session, p.Weight})
		}
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(cmp.Compare(a.Session, b.Session), cmp.Compare(b.Weight, a.Weight))
	})
	return slices.CompactFunc(shares, func(a, b Share) bool { return a.Session == b.Session })
}

// Lighten gives r's place the weight of r. A request that has won may still wait at some coordinators.
func (qs *Queues) Lighten(r Request) {
	q := qs.byName.Get(r.Name)
	if q == nil {
		return
	}
	for _, places := range [...][]Place{q.Holders, q.Waiters} {
		if i := slices.IndexFunc(places, func(p Place) bool { return p.Same(r) }); i >= 0 {
			places[i].Weight = r.Weight
		}
	}
}

// Hold records r as a holder, and reports whether that is news. If not, r will be notified afresh.
func (qs *Queues) Hold(r Request) (added bool) {
	q := qs.open(r)
	if i := slices.IndexFunc(q.Holders, func(h Place) bool { return h.Same(r) }); i >= 0 {
		q.Holders[i].told = false
		return false
	}
	q.Holders = append(q.Holders, qs.index(r))
	return true
}

// Append queues r behind all waiters.
func (qs *Queues) Append(r Request) {
	q := qs.open(r)
	q.addWaiter(len(q.Waiters), qs.index(r))
}

// Insert queues r by its stamp.
func (qs *Queues) Insert(r Request) {
	q := qs.open(r)
	i, _ := slices.BinarySearchFunc(q.Waiters, r.Stamp, func(w Place, s Stamp) int { return w.Stamp.Compare(s) })
	q.addWaiter(i, qs.index(r))
}

func (qs *Queues) open(r Request) *Queue {
	q := qs.byName.Get(r.Name)
	if q == nil {
		if last := len(qs.spare) - 1; last >= 0 {
			q, qs.spare = qs.spare[last], qs.spare[:last]
		} else {
			q = new(Queue)
		}
		q.Holders, q.Waiters = q.holder[:0], q.waiter[:0]
		qs.byName.Set(r.Name, q)
	}
	return q
}

// Remove forgets r, and reports whether it was there.
func (qs *Queues) Remove(r Request) bool {
	q := qs.byName.Get(r.Name)
	if q == nil {
		return false
	}
	same := func(p Place) bool { return p.Same(r) }
	if i := slices.IndexFunc(q.Holders, same); i >= 0 {
		qs.unindex(q.Holders[i])
		q.Holders = slices.Delete(q.Holders, i, i+1)
	} else if i := slices.IndexFunc(q.Waiters, same); i >= 0 {
		qs.unindex(q.Waiters[i])
		q.dropWaiter(i)
	} else {
		return false
	}
	if len(q.Holders)+len(q.Waiters) == 0 {
		qs.byName.Delete(r.Name)
		*q = Queue{}
		if len(qs.spare) < maxSpare {
			qs.spare = append(qs.spare, q)
		}
	}
	return true
}
