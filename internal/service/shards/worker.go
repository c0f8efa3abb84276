package shards

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/service/directory"
)

// A Host runs a worker's function. Its methods must not call this package.
type Host interface {
	// Start runs the function for a shard. The host calls [Worker.Finish] when it has returned.
	Start(shard int, token int64)

	// Stop tells the function to return. The shard is held until it has, unless it is lost.
	Stop(shard int, reason error)

	// Lost says that the hold has ended under the function.
	Lost(shard int, reason error)

	// Overrun says that the function still runs a TTL after Stop.
	Overrun(shard int)

	// Disagreed says that the worker has come to know of another count in its group.
	Disagreed(t Tally)

	// Left says that the worker will start nothing more.
	Left(reason error)
}

// A Worker is one call of Run.
type Worker struct {
	shards *Shards
	host   Host
	group  Group
	label  string
	left   error // why it takes no more shards
	due    compact.Element[*Worker]

	// These belong to one session.
	offerID   directory.ID
	offer     Offer
	orders    *subscription
	order     Order
	tallyID   directory.ID
	tallied   Tally
	planner   planner
	interlock interlock

	byNumber compact.Table[int, shard]
	inPhase  [phases]compact.List[*shard]
}

// Leave tells the worker's functions to stop, and has the others take its shards as those return.
func (w *Worker) Leave(reason error) {
	if w.left == nil {
		w.left = reason
		w.host.Left(reason)
		w.schedule()
	}
}

// Finish follows the return of a shard's function, and reports whether nothing had told it to.
func (w *Worker) Finish(shard int) (early bool) { return w.byNumber.Get(shard).finish() }

// Tally returns the worker's figures.
func (w *Worker) Tally() Tally {
	return Tally{
		Group: w.group, ID: w.shards.cfg.ID, Admitted: w.order.Admitted, Other: w.order.Other,
		Share: len(w.offer.Share), Owned: w.inPhase[running].Len(), Stuck: w.inPhase[stuck].Len(),
	}
}

func (w *Worker) schedule() { w.shards.dueWorkers.Push(&w.due) }

func (w *Worker) offering() bool { return w.orders != nil }

// review takes the worker's next steps.
func (w *Worker) review() {
	if w.left == nil {
		if w.shards.board.inSession() {
			w.serve()
		}
		w.planner.review() // even without a session, so as to hear if this node can't lock at all
	} else {
		w.withdraw()
	}
	// Another count must stay out until the last function has returned.
	if w.byNumber.Len() > 0 {
		return
	}
	if !w.order.Admitted { // nor is one that has withdrawn
		w.interlock.leave()
	}
	if w.left != nil {
		w.shards.board.Withdraw(w.tallyID)
		w.shards.forget(w)
	}
}

// serve follows the worker's order, and keeps its offer true.
func (w *Worker) serve() {
	ss := w.shards
	if !w.offering() {
		w.offer = Offer{Count: w.group.Count, Since: ss.cfg.Clock()}
		w.offerID = ss.board.Publish(offersKey(w.group.Name), &Entry{Offer: copyOf(w.offer)})
		w.orders = ss.board.subscribe(ordersKey(w.offerID), func(directory.Entry[Entry], bool) { w.schedule() }, nil)
		w.publishTally()
	}
	w.takeOrder()
	var share Share
	inside := w.order.Admitted && w.interlock.enter()
	if inside {
		share = w.order.Share
	}
	hung := w.hung()
	if inside != w.offer.Ready || !slices.Equal(share, w.offer.Share) || !slices.Equal(hung, w.offer.Hung) {
		w.offer.Ready, w.offer.Hung = inside, hung
		w.setShare(share)
		ss.board.Revise(w.offerID, &Entry{Offer: copyOf(w.offer)})
	}
}

func (w *Worker) hung() (shards Share) {
	for s := range w.inPhase[stuck].All() {
		if !s.lock.holds() {
			shards = append(shards, uint16(s.number))
		}
	}
	return shards
}

func copyOf[T any](v T) *T { return &v }

// takeOrder takes the latest planner's latest order. With none in sight, the last one stands.
func (w *Worker) takeOrder() {
	entries := slices.Collect(w.shards.board.Entries(w.orders.key))
	if len(entries) == 0 {
		return
	}
	last, next := w.order, *slices.MaxFunc(entries, func(a, b directory.Entry[Entry]) int {
		return cmp.Or(cmp.Compare(a.Value.Order.Term, b.Value.Order.Term), cmp.Compare(a.ID.Serial, b.ID.Serial))
	}).Value.Order
	w.order = next
	if news := next.Other != last.Other || next.Admitted != last.Admitted; news && next.Other != 0 {
		w.host.Disagreed(w.Tally())
	}
}

// setShare leaves each shard that comes or goes to be reviewed.
func (w *Worker) setShare(share Share) {
	w.offer.Share = share
	listed := share.set(w.group.Count)
	for s := range w.byNumber.All() {
		if s.inShare != listed.has(uint16(s.number)) {
			s.inShare = !s.inShare
			s.schedule()
		}
	}
	for _, number := range share {
		if listed.has(number) && w.byNumber.Get(int(number)) == nil {
			s := w.byNumber.Add(int(number))
			s.worker, s.number, s.inShare, s.place.Value, s.due.Value = w, int(number), true, s, s
			s.enter(idle)
			s.schedule()
		}
	}
}

// withdraw takes the worker out of its group, for good or until the next session.
func (w *Worker) withdraw() {
	if w.offering() {
		w.shards.board.Withdraw(w.offerID)
		w.shards.board.unsubscribe(w.orders)
		w.setShare(nil)
	}
	w.planner.stop()
	w.orders, w.order = nil, Order{}
}

// endSession gives up the waits too, which could otherwise be granted in the next session, outside the interlock.
func (w *Worker) endSession() {
	w.withdraw()
	w.interlock.leave()
	for s := range w.inPhase[idle].All() {
		w.drop(&s.lock)
	}
	w.tallyID = directory.ID{}
	w.schedule()
}

// tick does what waits for time to pass.
func (w *Worker) tick() {
	for _, p := range [...]phase{pausing, stopping} {
		for _, s := range slices.Collect(w.inPhase[p].All()) {
			s.tick()
		}
	}
	if w.offering() && (w.planner.due() || !slices.Equal(w.hung(), w.offer.Hung)) {
		w.schedule()
	}
	w.publishTally()
}

// publishTally runs at each tick and not at each change, so that a burst of moves costs few messages.
func (w *Worker) publishTally() {
	board := w.shards.board
	switch t := w.Tally(); {
	case !board.inSession():
	case w.tallyID == directory.ID{}:
		w.tallyID, w.tallied = board.Publish(talliesKey, &Entry{Tally: copyOf(t)}), t
	case t != w.tallied:
		board.Revise(w.tallyID, &Entry{Tally: copyOf(t)})
		w.tallied = t
	}
}
