package handover

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/ring"
)

// everyName stands for all names at once. No lock has it.
const everyName = ""

// A tally is which seats of one epoch have reported.
type tally struct {
	seats            []alg.Seat
	granted, carried alg.SeatSet // as in [control.Report]
	ring             *ring.Ring  // nil until a name is looked up
}

func (t *tally) add(author alg.Session, granted, carried bool) {
	seat := alg.SeatOf(t.seats, author)
	if granted {
		t.granted |= seat
	}
	if carried {
		t.carried |= seat
	}
}

// evidence is the reports on a session, sorted by epoch.
type evidence struct {
	running tally
	past    []tally // newest first, with no epoch left out
	whole   bool    // past goes back to when the session joined
}

// evidenceOn sorts the reports on a late session by epoch, unless that has been done since the last arrived.
func (e *epoch) evidenceOn(a *awaited) *evidence {
	if a.evidence != nil {
		return a.evidence
	}
	ev, reports := &evidence{running: tally{seats: e.roster.Seats, ring: e.roster.Ring}}, a.dossier.reports
	for _, r := range reports {
		// The author may have lost its seat since, to a session that knows of the restart too.
		if r.Epoch == e.number && r.Granted && alg.SeatOf(r.Seats, e.self) != 0 {
			ev.running.granted |= alg.SeatOf(r.Seats, r.Author)
		}
		if r.Epoch == e.number && r.Carried {
			ev.running.carried |= alg.SeatOf(r.Seats, r.Author)
		}
	}
	end := e.number
	for a.joined < end {
		i := slices.IndexFunc(reports, func(r *report) bool { return r.Last+1 == end })
		if i < 0 {
			break
		}
		end = reports[i].Epoch
		t := tally{seats: reports[i].Seats}
		for _, r := range reports {
			if r.Epoch <= end && end < r.Next { // its author granted nothing after r.Epoch
				t.add(r.Author, r.Granted || r.Epoch < end, r.Carried && r.Epoch == end)
			}
		}
		ev.past = append(ev.past, t)
	}
	ev.whole, a.evidence = a.joined >= end, ev
	return ev
}

// rulesOut reports whether a late session can hold name only if its dossier lists it.
// The package comment has the argument.
func (e *epoch) rulesOut(a *awaited, name string) bool {
	ev := e.evidenceOn(a)
	if a.forgot && !e.blocks(&ev.running, name) {
		return false
	}
	if !a.earlier || e.carries(&ev.running, name) {
		return true
	}
	for i := range ev.past {
		if !e.blocks(&ev.past[i], name) {
			return false
		}
		if e.carries(&ev.past[i], name) {
			return true
		}
	}
	return ev.whole
}

// accountsFor reports whether a session's dossier lists all that it may hold.
func (e *epoch) accountsFor(a *awaited) bool { return a.dossier != nil && e.rulesOut(a, everyName) }

// blocks reports whether every majority of name's coordinators has one that has reported its grants.
func (e *epoch) blocks(t *tally, name string) bool {
	n := e.coordinators(t)
	return e.includes(t, t.granted, n-n/2, name)
}

// carries reports whether one of name's coordinators has reported the earlier locks.
func (e *epoch) carries(t *tally, name string) bool { return e.includes(t, t.carried, 1, name) }

func (e *epoch) coordinators(t *tally) int { return min(e.coordinated.Coordinators(), len(t.seats)) }

// includes reports whether set has at least need of name's coordinators.
func (e *epoch) includes(t *tally, set alg.SeatSet, need int, name string) bool {
	n, size := e.coordinators(t), set.Size()
	switch missing := len(t.seats) - size; {
	case n-missing >= need:
		return true
	case size < need || name == everyName:
		return false
	case t.ring == nil:
		t.ring = e.ringOf(t.seats)
	}
	var room [8]int
	for _, seat := range t.ring.AppendOwners(room[:0], name, n) {
		need -= int(set >> seat & 1)
	}
	return need <= 0
}

func (e *epoch) ringOf(seats []alg.Seat) *ring.Ring {
	ids := seatIDs(seats)
	key := fmt.Sprintf("%q", ids)
	if e.rings == nil {
		e.rings = make(map[string]*ring.Ring)
	}
	if e.rings[key] == nil {
		e.rings[key] = ring.New(ids, e.view.Settings.VirtualNodes)
	}
	return e.rings[key]
}

func seatIDs(seats []alg.Seat) []string {
	ids := make([]string, len(seats))
	for i, seat := range seats {
		ids[i] = seat.ID
	}
	return ids
}
