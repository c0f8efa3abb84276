package locks

import (
	"math/bits"

	"github.com/peerlock/peerlock/internal/base/errs"
)

// Permits returns the parts of a call for a semaphore, with 0 < weight ≤ size ≤ MaxParts.
func Permits(size, weight int) *Parts { return &Parts{plan: &permits{size: size, weight: weight}} }

// permits is a semaphore: a lock for each permit, behind a lock that is a turnstile.
//
// Counting at the coordinators would be unsafe under Lin, where no one of them sees every holder.
// With a lock for each, the weights in use can't exceed the largest size that anyone has named. Only
// the turnstile's holder takes permits, so a heavy waiter gathers its share with nobody overtaking it.
//
// It tries as many permits as it needs, and two more for each that is busy. So the cost follows
// how full the semaphore is, and not its size. It goes on waiting for the busy ones, so that
// it gets whichever is released first.
type permits struct {
	size, weight int

	turnstile   *part
	first       int // the permit that it tried first
	tried, busy int
	taken       []*part
	lingering   bool // it has had the turnstile since the last tick
}

// The turnstile is quiet until its holder finds no room, so that a try fails only for want of room.
func (s *permits) begin(ps *Parts) {
	*s = permits{size: s.size, weight: s.weight}
	s.turnstile = ps.add(0, Call{Name: ps.call.Name, Kind: Semaphore, Try: ps.call.Try, quiet: true})
}

func (s *permits) decided(ps *Parts, p *part) {
	switch {
	case p == s.turnstile && p.holds():
		// Tokens rise in even steps, which this spreads evenly over the permits.
		first, _ := bits.Mul64(uint64(p.clock/tokenCycle)*0x9e3779b97f4a7c15, uint64(s.size))
		s.first = int(first)
		s.try(ps, s.weight)
	case p == s.turnstile:
		ps.fail(errs.ErrLocked)
	case p.holds():
		if s.taken = append(s.taken, p); len(s.taken) == s.weight {
			ps.grant(s.taken, s.turnstile.clock) // grants come in the order of the turnstile
		}
	default:
		s.refused(ps, p)
	}
}

// refused follows a busy permit. Nobody else can take one now, so all that are found busy
// were held at once, when this call passed the turnstile.
func (s *permits) refused(ps *Parts, p *part) {
	ps.drop(p)
	s.busy++
	full := s.busy > s.size-s.weight
	if full && ps.call.Try {
		s.refuseTries()
		ps.fail(errs.ErrLocked)
		return
	}
	if full && s.turnstile.quiet {
		s.turnstile.quiet = false
		ps.table.nowBusy(s.turnstile.queue)
	}
	if !ps.call.Try {
		s.ask(ps, p.number, false)
	}
	s.try(ps, 2)
}

// refuseTries fails this node's tries that were at the turnstile when this call passed it, and
// had no room then either. Otherwise each would look at every permit in turn, while more pile up.
func (s *permits) refuseTries() {
	for c := range s.turnstile.queue.triesOf(false).calls.All() {
		if c.clock >= s.turnstile.clock {
			return
		}
		ps := c.whole().Parts
		if other := ps.plan.(*permits); s.busy > max(s.size, other.size)-other.weight {
			ps.fail(errs.ErrLocked)
		}
	}
}

// review gets past permits whose holders are silent, and so neither refuse nor release them.
func (s *permits) review(ps *Parts) {
	if s.lingering {
		s.try(ps, s.size)
	}
	s.lingering = s.tried > 0
}

func (s *permits) try(ps *Parts, more int) {
	for ; more > 0 && s.tried < s.size; more-- {
		s.ask(ps, (s.first+s.tried)%s.size, true)
		s.tried++
	}
}

func (s *permits) ask(ps *Parts, number int, try bool) {
	ps.add(number, Call{Name: string([]byte{byte(number >> 8), byte(number)}) + ps.call.Name, Kind: permit, Try: try})
}
