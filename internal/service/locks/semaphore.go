package locks

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
)

// A semaphore is two names. The first is a lock, its turnstile. On the second, every node that has
// permits holds one shared claim, whose weight is at least their number.
//
// A node's weight rises only during its turn at the turnstile, by a new claim that must win. It falls
// at any time. So whoever has the turn can take a census of the second name, and be sure that the
// others hold no more than that until the turn ends. It enters if its own size leaves room beside
// them, and otherwise keeps the turn until it does, so that nobody overtakes a heavy caller.
//
// The coordinators know the weights, so a silent node keeps only its own permits. But under Lin no one
// of them sees every holder, which is why they can't do the counting themselves.

// A Census is who has a claim on a name, as package census finds out.
type Census interface {
	// Shares returns the most that each other session may hold, once that is known.
	Shares() (shares []alg.Share, known bool)
	// Confirm asks those sessions themselves, and returns the weight that they have owned to so far.
	Confirm(try bool) (weight int)
	Stop()
}

// Permits returns the parts of a call for a semaphore, with 0 < weight ≤ size ≤ MaxParts.
func Permits(size, weight int) *Parts { return &Parts{plan: &permits{size: size, weight: weight}} }

// permits is the plan of one call for a semaphore.
type permits struct {
	size, weight int
	turnstile    *part

	// These are set during the call's turn.
	share  *part // its claim on the second name
	census Census
	probes uint64 // the serial of the last probe that came before the census began
}

// An account is this node's permits of one semaphore. It is part of the second name's queue.
type account struct {
	held int    // by the calls that have been granted
	turn *Parts // the call that is waiting for room, if one here has the turn
}

func (s *permits) begin(ps *Parts) {
	s.turnstile = ps.add(Call{Name: ps.call.Name, Kind: Semaphore, Try: ps.call.Try})
}

func (s *permits) decided(ps *Parts, p *part) {
	switch {
	case p != s.turnstile:
		s.review(ps)
	case p.holds():
		s.beginTurn(ps)
	default:
		ps.fail(errs.ErrLocked)
	}
}

// beginTurn claims enough weight for this call and its companions, and counts the others' meanwhile.
func (s *permits) beginTurn(ps *Parts) {
	t, key := ps.table, Key(permit, ps.call.Name)
	weight := t.Weight(key) + s.weight
	for _, other := range s.companions(weight) {
		weight += other.permits().weight
	}
	s.share = ps.add(Call{Name: ps.call.Name, Kind: permit, Shared: true, claims: uint16(weight)})
	if q := s.share.queue; q != nil { // or else the call has failed
		q.account.turn = ps
		s.count(ps)
	}
}

// count starts a census, in place of any earlier one.
func (s *permits) count(ps *Parts) {
	s.stop()
	s.census, s.probes = ps.table.cfg.Census(s.share.queue.key, ps.stir), ps.table.probes
}

// companions returns this node's next calls at the turnstile, as far as they fit beside inUse. One turn
// serves them all. Calls that came after it began wait for the next, behind those of other nodes.
func (s *permits) companions(inUse int) (calls []*Parts) {
	for c := range s.turnstile.queue.waiters() {
		ps := c.whole().Parts
		if ps.state != waiting || !s.predates(c) || !ps.permits().fits(inUse) {
			break
		}
		calls, inUse = append(calls, ps), inUse+ps.permits().weight
	}
	return calls
}

// predates reports whether a call at the turnstile was there when the turn began.
func (s *permits) predates(c *Call) bool { return c.clock < s.turnstile.clock }

func (ps *Parts) permits() *permits { return ps.plan.(*permits) }

func (s *permits) fits(inUse int) bool { return inUse+s.weight <= s.size }

// review follows any news during the turn.
func (s *permits) review(ps *Parts) {
	if s.census == nil {
		return
	}
	shares, known := s.census.Shares()
	if !known {
		return
	}
	others, own := 0, s.share.queue.account.held
	for _, share := range shares {
		others += int(share.Weight)
	}
	switch {
	case !s.fits(others + own):
		if !ps.call.Try {
			s.share.queue.wantHolders()
		}
		// The coordinators may not have heard of a release yet, so a refusal needs the holders' word.
		if inUse := s.census.Confirm(ps.call.Try) + own; !s.fits(inUse) {
			s.refuse(ps, inUse)
		}
	case s.share.holds():
		s.enter(ps, others)
	}
}

// enter grants the call, and then its companions for as long as they fit. Tokens rise in the order
// of the grants, since each is a new tick that is taken before the turnstile is released.
func (s *permits) enter(ps *Parts, others int) {
	t, q := ps.table, s.share.queue
	token, ok := Semaphore.token(t.cfg.Clock)
	if !ok {
		t.tokenless = append(t.tokenless, ps)
		return
	}
	q.account.take(s.share, s.weight)
	companions := s.companions(others + q.account.held) // first, since a grant overwrites the turn's token
	ps.grant([]*part{s.share, s.turnstile}, token)
	for _, other := range companions {
		weight := other.permits().weight
		if q.account.held+weight > int(q.held.weight) { // more than the witnesses know of
			break
		}
		token, ok := Semaphore.token(t.cfg.Clock)
		if !ok {
			break
		}
		share := other.newPart(Call{Name: ps.call.Name, Kind: permit, Shared: true})
		t.join(q, &share.Call)
		q.account.take(share, weight)
		other.grant([]*part{share}, token)
	}
	q.account.turn = nil
	t.review(q)
	ps.drop(s.turnstile)
}

// refuse follows proof that the call had no room when its census began. That fails the tries which were
// waiting by then. A later one may have followed a release, so it takes a new census.
func (s *permits) refuse(ps *Parts, inUse int) {
	q := s.turnstile.queue
	if ps.call.Try {
		// This node's other tries need no turn of their own, while more pile up.
		for c := range q.triesOf(false).calls.All() {
			if other := c.whole().Parts; s.predates(c) && !other.permits().fits(inUse) {
				other.fail(errs.ErrLocked)
			}
		}
		ps.fail(errs.ErrLocked)
		return
	}
	for ; len(q.probes) > 0 && q.probes[0].serial <= s.probes; q.probes = q.probes[1:] {
		ps.table.refuse(q, q.probes[0])
	}
	if len(q.probes) > 0 {
		s.count(ps)
	}
}

func (s *permits) stop() {
	if s.census != nil {
		s.census.Stop()
		s.census = nil
	}
}

func (a *account) take(share *part, weight int) {
	share.weight = uint16(weight)
	a.held += weight
	share.queue.told = false
}

// forget follows the end of a part in the account's queue.
func (a *account) forget(c *Call) {
	a.held -= int(c.weight)
	switch {
	case a.turn == c.whole().Parts:
		a.turn = nil
	case a.turn != nil:
		a.turn.stir()
	}
}

// lighten tells the witnesses that the node holds less than it has claimed. During a turn of its own,
// the rest is about to be used, and nobody else is counting.
func (t *Table) lighten(q *queue) {
	t.cfg.Lightened(q.key)
	if a := q.account; a.turn == nil && a.held > 0 && a.held < int(q.held.weight) {
		q.held.weight = uint16(a.held)
		if m, ok := t.mutex.(alg.Coordinated); ok && t.declared(q) {
			m.Lighten(q.request(&q.held))
		}
	}
}

// Weight returns how many permits this node's callers hold, given the key of a semaphore's second name.
func (t *Table) Weight(key string) int {
	if q := t.queues.Get(key); q != nil && q.account != nil {
		return q.account.held
	}
	return 0
}

// Weigh is Weight for a caller that has the turn and finds no room. Unless that only tries, it waits for them.
func (t *Table) Weigh(r alg.Request) int {
	if q := t.queues.Get(r.Name); q != nil && q.account != nil && !r.Try {
		q.wantHolders()
	}
	return t.Weight(r.Name)
}

// Shares returns this node's own share of a key, if it has a claim on it.
func (t *Table) Shares(key string) []alg.Share {
	if t.queues.Get(key) == nil {
		return nil
	}
	return []alg.Share{{Session: t.cfg.Session(), Weight: uint16(t.Weight(key))}}
}
