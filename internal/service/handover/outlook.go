package handover

import (
	"slices"
	"strconv"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// Roster returns who takes part, or nil without a session, and how many coordinators a name
// has. That is 0 unless the algorithm is coordinated.
func (h *Handover) Roster() (r *alg.Roster, coordinators int) {
	e := h.epoch
	if e == nil {
		return nil, 0
	}
	if e.coordinated != nil {
		coordinators = e.coordinated.Coordinators()
	}
	return e.roster, coordinators
}

// Shut reports whether this coordinator's barrier seems to hold back all its names. Which
// ones the reports clear depends on the rings of earlier epochs, so it tries a sample.
func (h *Handover) Shut() bool {
	const namesPerSeat = 32
	e := h.epoch
	if e == nil || len(e.late) == 0 || e.shut() {
		return e != nil && e.shut()
	}
	own := func(seat int) bool { return e.roster.Seats[seat].Session == e.self }
	var room [8]int
	for i := range namesPerSeat * len(e.roster.Seats) {
		name := strconv.Itoa(i)
		owners := e.roster.Ring.AppendOwners(room[:0], name, e.coordinated.Coordinators())
		if slices.ContainsFunc(owners, own) && e.clear(name) {
			return false
		}
	}
	return true
}

// Recalling reports whether a member that has just joined is still learning from the
// others what the sessions that have not declared may hold. If one of them crashed now,
// every name might have to wait. It is false for good once it has learned that, or the
// answers are overdue, since they may never come. A member with no seat asks nothing, and
// gives those who took over its names that long to ask each other.
func (h *Handover) Recalling() bool {
	if h.reports == nil || h.now >= h.reports.recallBy {
		return false
	}
	e := h.epoch
	for _, a := range e.awaited {
		if !e.accountsFor(a) {
			return true
		}
	}
	return !e.roster.Seated(e.self)
}

// A Laggard is a session that keeps this coordinator from granting some names, or all.
type Laggard struct {
	Session *view.Session
	Age     time.Duration // for how long the barrier has stood
	// Known is set if only the names that the session may hold are waiting for it.
	Known bool
}

// Awaited returns the worst laggard at this coordinator, if there is one: of the sessions
// whose names are not known, or else of all, the one with the longest TTL.
func (h *Handover) Awaited() (worst Laggard, ok bool) {
	e := h.epoch
	if e == nil || len(e.awaited) == 0 {
		return worst, false
	}
	for i := range e.view.Sessions {
		s := &e.view.Sessions[i]
		if a := e.awaited[s.ID]; a != nil {
			l := Laggard{s, h.now - e.begunAt, e.accountsFor(a)}
			if !ok || l.worseThan(worst) {
				worst, ok = l, true
			}
		}
	}
	return worst, ok
}

func (l Laggard) worseThan(other Laggard) bool {
	if l.Known != other.Known {
		return other.Known
	}
	return l.Session.TTL > other.Session.TTL
}
