// Package detector tells which processes are reachable, and at which addresses.
//
// It is a failure detector by heartbeats, and may be wrong in both directions. So it
// guides routing, retries and messages to people, and never decides that a process
// has stopped: only a lease does that.
package detector

import (
	"maps"
	"math"
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Contact is a process that has been heard from lately. R is what it has said about
// itself, to which the detector gives no meaning.
type Contact[R any] struct {
	peer.Process
	ID      string
	Profile R
}

type entry[R any] struct {
	Contact[R]
	heard     peer.Time // until when it counts as heard from
	reachable peer.Time // until when it counts as hearing this process too
}

// A Detector is one process's contacts, itself included.
type Detector[R any] struct {
	self peer.Incarnation
	now  peer.Time

	byIncarnation map[peer.Incarnation]*entry[R]
	byStore       map[peer.StoreID]*entry[R]
	byAddr        map[string]*entry[R] // who last answered there

	watched  []string
	troubles map[string]string
}

// New returns a detector that has heard from nobody else.
func New[R any](self peer.Process, id string) *Detector[R] {
	d := &Detector[R]{
		self:          self.Incarnation,
		byIncarnation: make(map[peer.Incarnation]*entry[R]),
		byStore:       make(map[peer.StoreID]*entry[R]),
		byAddr:        make(map[string]*entry[R]),
		troubles:      make(map[string]string),
	}
	d.Heard(self, id, math.MaxInt64, true)
	return d
}

// Advance tells the time.
func (d *Detector[R]) Advance(now peer.Time) { d.now = now }

// Heard records a heartbeat that counts until the given time, and whether its sender
// hears this process too. It returns the contact's profile, for the caller to update.
func (d *Detector[R]) Heard(p peer.Process, id string, until peer.Time, mutual bool) *R {
	e := d.byIncarnation[p.Incarnation]
	if e == nil {
		e = &entry[R]{Contact: Contact[R]{Process: p, ID: id}}
		d.byIncarnation[p.Incarnation] = e
	}
	if e.Store != p.Store { // it has discarded a store, and what it said with one is not true of the other
		if d.byStore[e.Store] == e {
			delete(d.byStore, e.Store)
		}
		e.Contact = Contact[R]{Process: p, ID: e.ID}
	}
	if e.Store != 0 {
		d.byStore[e.Store] = e
	}
	e.heard = max(e.heard, until)
	if mutual {
		e.reachable = max(e.reachable, until)
	}
	return &e.Profile
}

// Answered records that a process which was just heard answers at addr. It reports
// whether that address is watched.
func (d *Detector[R]) Answered(addr string, p peer.Incarnation) bool {
	watched := slices.Contains(d.watched, addr)
	if watched {
		d.byAddr[addr] = d.byIncarnation[p]
		delete(d.troubles, addr)
	}
	return watched
}

// Lost records that a process has no connection left.
func (d *Detector[R]) Lost(p peer.Incarnation) {
	if e := d.byIncarnation[p]; e != nil && p != d.self {
		e.heard, e.reachable = 0, 0
	}
}

// Sweep forgets the processes that have fallen silent.
func (d *Detector[R]) Sweep() {
	maps.DeleteFunc(d.byIncarnation, func(_ peer.Incarnation, e *entry[R]) bool { return e.heard <= d.now })
	maps.DeleteFunc(d.byStore, func(_ peer.StoreID, e *entry[R]) bool { return e.heard <= d.now })
	maps.DeleteFunc(d.byAddr, func(_ string, e *entry[R]) bool { return e.heard <= d.now })
}

// Len counts the contacts.
func (d *Detector[R]) Len() int { return len(d.byIncarnation) }

// Knows reports whether a process is a contact.
func (d *Detector[R]) Knows(p peer.Incarnation) bool { return d.byIncarnation[p] != nil }

// Reachable reports whether messages pass both ways with a process.
func (d *Detector[R]) Reachable(p peer.Incarnation) bool { return d.reachable(d.byIncarnation[p]) }

// Reaches is Reachable for the process that has a store.
func (d *Detector[R]) Reaches(s peer.StoreID) bool { return d.reachable(d.byStore[s]) }

func (d *Detector[R]) reachable(e *entry[R]) bool { return e != nil && e.reachable > d.now }

// Rank counts the reachable voters that come before this process.
func (d *Detector[R]) Rank(voters peer.Voters) (rank int) {
	for _, s := range voters {
		e := d.byStore[s]
		if !d.reachable(e) {
			continue
		}
		if e.Incarnation == d.self {
			break
		}
		rank++
	}
	return rank
}

// With returns the process with that store, if it is heard, be it only in one direction.
func (d *Detector[R]) With(s peer.StoreID) (c Contact[R], ok bool) {
	if e := d.byStore[s]; e != nil && e.heard > d.now {
		return e.Contact, true
	}
	return c, false
}

// At returns the reachable process that answers at addr.
func (d *Detector[R]) At(addr string) (c Contact[R], ok bool) {
	if e := d.byAddr[addr]; d.reachable(e) {
		return e.Contact, true
	}
	return c, false
}

// Watch sets the addresses of interest, and reports whether they have changed.
func (d *Detector[R]) Watch(addrs []string) (changed bool) {
	changed, d.watched = !slices.Equal(addrs, d.watched), addrs
	maps.DeleteFunc(d.troubles, func(addr, _ string) bool { return !slices.Contains(addrs, addr) })
	return changed
}

// SetTrouble records what is wrong at a watched address, which may be nothing.
func (d *Detector[R]) SetTrouble(addr, trouble string) {
	if slices.Contains(d.watched, addr) {
		d.troubles[addr] = trouble
	}
}

// Trouble returns what is wrong at addr, or "".
func (d *Detector[R]) Trouble(addr string) string { return d.troubles[addr] }
