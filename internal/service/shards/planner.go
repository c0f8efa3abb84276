package shards

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/service/directory"
)

// A planner is one worker's bid to deal its group's shards, which lasts no longer than its session.
//
// It waits for two locks in turn. With the first it is the deputy, which only follows the offers. With the
// second it plans, and gives up the first. So a planner's successor knows the workers, and what the planner owned.
type planner struct {
	worker        *Worker
	deputy, chief *request

	offers   *subscription // nil until it is the deputy
	workers  compact.Table[directory.ID, remote]
	left     Share // of the last worker to go
	outdated bool  // the workers have changed since the last plan

	// When all the members restart, every offer goes, and each comes back as its worker hears of that.
	// The planner can tell by its own, and then gives the others time.
	blinded  bool
	resumeAt peer.Time
}

// A remote is one worker as the planner knows it.
type remote struct {
	id    directory.ID
	offer *Offer

	order *Order // the last that this planner gave it, or nil
	entry directory.ID
	fresh int // the New of its hand
}

// due reports whether to plan now. A plan waits for all the offers, since it would otherwise deal the
// shards that are free to the wrong workers, which would then have to give them up.
func (p *planner) due() bool {
	return p.outdated && p.chief.holds() && p.offers.caughtUp && p.workers.Len() > 0 &&
		!p.blinded && p.worker.shards.cfg.Now() >= p.resumeAt
}

// review takes the planner's next step.
func (p *planner) review() {
	w := p.worker
	switch {
	case p.chief.holds():
		w.drop(&p.deputy)
		if p.due() {
			p.outdated = false
			p.plan()
		}
	case p.chief != nil:
	case p.deputy == nil:
		p.deputy = w.askGroup(deputyLock, false)
	case p.deputy.holds():
		p.offers = w.shards.board.subscribe(offersKey(w.group.Name), p.note, w.schedule)
		p.chief = w.askGroup(chiefLock, false)
	}
}

// stop withdraws the orders, which workers go on obeying until the next planner's come.
func (p *planner) stop() {
	w := p.worker
	w.shards.board.unsubscribe(p.offers)
	for r := range p.workers.All() {
		w.shards.board.Withdraw(r.entry)
	}
	w.drop(&p.chief)
	w.drop(&p.deputy)
	*p = planner{worker: w}
}

// note follows a change of an offer. The share in it matters only until the planner has given its own.
func (p *planner) note(e directory.Entry[Entry], there bool) {
	if cfg := &p.worker.shards.cfg; e.ID == p.worker.offerID && (!there || p.blinded) {
		p.blinded, p.resumeAt = !there, cfg.Now()+lease.Heartbeat(cfg.TTL)
	}
	switch r := p.workers.Get(e.ID); {
	case !there:
		p.left = r.share()
		p.worker.shards.board.Withdraw(r.entry)
		p.workers.Delete(e.ID)
	case r == nil:
		*p.workers.Add(e.ID) = remote{id: e.ID, offer: e.Value.Offer}
	case r.offer.Ready == e.Value.Offer.Ready && slices.Equal(r.offer.Hung, e.Value.Offer.Hung):
		r.offer = e.Value.Offer
		return
	default:
		r.offer = e.Value.Offer
	}
	p.outdated = true
	p.worker.schedule()
}

func (r *remote) share() Share {
	if r.order == nil {
		return r.offer.Share
	}
	return r.order.Share
}

// takes reports whether a worker is to have a share. It gets one only once it is inside the interlock,
// so that no shard idles while it enters.
func (r *remote) takes(count int) bool { return r.offer.Ready && r.offer.Count == count }

func (p *planner) plan() {
	workers := slices.SortedFunc(p.workers.All(), func(a, b *remote) int {
		return cmp.Or(
			cmp.Compare(a.offer.Since, b.offer.Since),
			cmp.Compare(a.id.Publisher, b.id.Publisher), cmp.Compare(a.id.Serial, b.id.Serial),
		)
	})
	count, other := counts(workers)
	takers := slices.DeleteFunc(slices.Clone(workers), func(r *remote) bool { return !r.takes(count) })
	hands := Plan(count, presentHands(count, takers), p.left)
	for _, r := range workers {
		order := &Order{Term: p.chief.token, Admitted: true, Other: other}
		switch {
		case r.takes(count):
			order.Share, r.fresh, hands = hands[0].Share, hands[0].New, hands[1:]
		case r.offer.Count != count:
			order.Admitted, order.Other = false, count
		}
		p.give(r, order)
	}
}

// counts returns the count in force, and another that a worker has, or 0. The count stays while any
// worker is inside the interlock with it, and is otherwise the oldest worker's.
func counts(workers []*remote) (inForce, other int) {
	first := max(slices.IndexFunc(workers, func(r *remote) bool { return r.offer.Ready }), 0)
	inForce = workers[first].offer.Count
	if i := slices.IndexFunc(workers, func(r *remote) bool { return r.offer.Count != inForce }); i >= 0 {
		other = workers[i].offer.Count
	}
	return inForce, other
}

// presentHands returns what each worker has. One that the planner has only now come to see keeps the
// share in its offer, even if that has been dealt to others meanwhile, since it has the locks.
func presentHands(count int, workers []*remote) (hands []Hand) {
	var unseen Share
	for _, r := range workers {
		if r.order == nil {
			unseen = append(unseen, r.offer.Share...)
		}
	}
	kept := unseen.set(count)
	for _, r := range workers {
		share := r.share()
		if r.order != nil && len(unseen) > 0 {
			share = slices.DeleteFunc(slices.Clone(share), kept.has)
		}
		hands = append(hands, Hand{Share: share, New: r.fresh, Hung: r.offer.Hung})
	}
	return hands
}

// give publishes an order, unless it says the same as the last.
func (p *planner) give(r *remote, o *Order) {
	board := p.worker.shards.board
	switch last := r.order; {
	case last == nil:
		r.entry = board.Publish(ordersKey(r.id), &Entry{Order: o})
	case last.Admitted != o.Admitted || last.Other != o.Other || !slices.Equal(last.Share, o.Share):
		board.Revise(r.entry, &Entry{Order: o})
	}
	r.order = o
}
