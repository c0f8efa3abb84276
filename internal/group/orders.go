package group

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An OrderKind is something that an operator can ask for.
type OrderKind uint8

// The orders.
const (
	Add    OrderKind = iota + 1 // a member, or a new address for one
	Remove                      // a member
	Evict                       // a node's sessions
)

// An Order asks the members for a view. Its sender repeats it until it is done.
type Order struct {
	Kind     OrderKind
	ID, Addr string
	Disk     uint64
	// Basis keeps a late copy from undoing what came after. A member change is
	// void unless this is the view's Roll. An eviction spares sessions that joined
	// after this view.
	Basis  uint64
	Serial uint64
}

// An Outcome answers an eviction.
type Outcome struct {
	Serial    uint64
	Remaining bool // some of its sessions are still in the view
}

// An Errand is an order that this node is seeing through.
type Errand struct {
	Order
	done     func(error)
	started  Time
	resendAt Time
	found    bool // an eviction has met a session
}

type receivedOrder struct {
	Order
	expires Time
}

const maxOrders = 256

// connectTime is how long an order waits for a silent node before it is refused.
const connectTime = 2500 * time.Millisecond

type orders struct {
	serials  uint64
	errands  []*Errand
	received []receivedOrder
}

// Order starts an errand, and calls done when it ends.
func (g *Group) Order(kind OrderKind, id, addr string, done func(error)) *Errand {
	g.serials++
	e := &Errand{Order: Order{Kind: kind, ID: id, Addr: addr, Serial: g.serials}, done: done, started: g.now}
	g.errands, g.nextBeat = append(g.errands, e), g.now
	return e
}

// Abandon stops an errand, which may still take effect.
func (g *Group) Abandon(e *Errand) {
	g.errands = slices.DeleteFunc(g.errands, func(other *Errand) bool { return other == e })
}

func (g *Group) finish(e *Errand, err error) {
	g.Abandon(e)
	e.done(err)
}

func (g *Group) runErrands() {
	for _, e := range slices.Clone(g.errands) {
		// Until a majority has answered a ping sent since, the view may be stale.
		if e.Basis == 0 && g.deadline < e.started+hold(g.cfg.TTL) {
			continue
		}
		basis := g.view.Roll
		if e.Kind == Evict {
			basis = cmp.Or(e.Basis, g.view.Number)
		} else if done, obstacle := g.review(e); done {
			if g.view.confirmed() {
				g.finish(e, nil)
			}
			continue
		} else if obstacle != nil {
			// Not on a moment's silence, nor while members may still act on a copy.
			if g.now >= max(e.started+connectTime, e.resendAt+silence(g.cfg.TTL)) && g.Quorum() {
				g.finish(e, obstacle)
			}
			continue
		}
		if c := g.answerer(e.Addr); e.Kind == Add && !g.view.Votes(c.disk) && !g.stillNew(c) {
			if g.now >= e.resendAt {
				e.resendAt = g.now + tick(g.cfg.TTL)
				g.tellView(c.run, c.disk)
				g.ping(Address{Addr: e.Addr})
			}
		} else if e.Basis != basis || g.now >= e.resendAt {
			e.Basis, e.resendAt = basis, g.now+tick(g.cfg.TTL)
			order := e.Order
			g.broadcast(g.view.Members, Envelope{Order: &order})
		}
	}
}

// stillNew reports whether c's word that it was never a member is newer than the last
// change of members. If not, it may have been added and removed behind this node's
// back, and would stop just as it was added again.
func (g *Group) stillNew(c *contact) bool {
	return c.wishedIn >= g.view.Roll || c.wishedIn == 0 && c.askedAt >= g.amnesia
}

// review reports whether a member change is done, or what stands in its way.
func (g *Group) review(e *Errand) (done bool, obstacle error) {
	m := g.view.Member(e.ID)
	if e.Kind == Remove && m == nil || e.Kind == Add && m != nil && m.Addr == e.Addr && m.Disk != 0 {
		return true, nil
	}
	if e.Kind == Add {
		if err := g.vet(e, m); err != nil {
			return false, err
		}
	}
	if e.Kind == Remove && len(g.view.Members) == 1 {
		return false, errors.New("it is the last member; to end the cluster, stop it")
	}
	if members := g.view.apply(e.Order); members != nil && !g.viable(members) {
		return false, errors.New("that would leave no live majority; first bring back or remove the members that are down")
	}
	return false, nil
}

// vet checks the process that is to become the member m, which may be nil, and
// notes its disk.
func (g *Group) vet(e *Errand, m *Member) error {
	if i := slices.IndexFunc(g.view.Members, func(m Member) bool { return m.Addr == e.Addr && m.ID != e.ID }); i >= 0 {
		return fmt.Errorf("%s is the address of the member %q", e.Addr, g.view.Members[i].ID)
	}
	c, settings := g.answerer(e.Addr), g.view.Settings
	switch {
	case m == nil && len(g.view.Members) == MaxMembers:
		return fmt.Errorf("the cluster has its limit of %d members", MaxMembers)
	case c == nil:
		return fmt.Errorf("nothing answers at %s%s; start the member first, with a peer list that includes it", e.Addr, g.noteOn(e.Addr))
	case m != nil && c.disk == m.Disk:
		return nil
	case m != nil && g.Reaches(m.Disk):
		return fmt.Errorf("the ID %q is in use by a live member", e.ID)
	}
	e.Disk = c.disk
	return c.fits(e.ID, &settings)
}

func (g *Group) onOrder(e *Envelope) {
	o := *e.Order
	if !g.Votes() || len(o.ID) > MaxID || len(o.Addr) > maxAddr {
		return
	}
	if e.View < g.view.Notice {
		g.tellView(e.Run, e.Disk)
	}
	if o.Basis > g.view.Number {
		return // it is repeated; an eviction taken now would condemn sessions yet to join
	}
	g.take(o)
	if o.Kind == Evict {
		remaining := slices.ContainsFunc(g.view.Sessions, func(s Session) bool { return o.condemns(&s) })
		g.reply(e, Envelope{Outcome: &Outcome{o.Serial, remaining}})
	}
}

func (g *Group) take(o Order) {
	g.received = slices.DeleteFunc(g.received, func(r receivedOrder) bool { return r.Order == o || r.expires <= g.now })
	if len(g.received) < maxOrders {
		g.received, g.stirred = append(g.received, receivedOrder{o, g.now + silence(g.cfg.TTL)}), true
	}
}

func (o Order) condemns(s *Session) bool {
	return o.Kind == Evict && s.Node == o.ID && s.Joined <= o.Basis
}

func (g *Group) condemned(s *Session) bool {
	return slices.ContainsFunc(g.received, func(r receivedOrder) bool { return r.condemns(s) })
}

func (g *Group) onOutcome(e *Envelope) {
	i := slices.IndexFunc(g.errands, func(er *Errand) bool { return er.Kind == Evict && er.Serial == e.Outcome.Serial })
	if i < 0 {
		return
	}
	switch errand := g.errands[i]; {
	case e.Outcome.Remaining:
		errand.found = true
	case errand.found || g.view.Member(errand.ID) != nil:
		g.finish(errand, nil)
	default:
		g.finish(errand, errors.New("no node has that ID; give a member's, or that of a lock's holder"))
	}
}
