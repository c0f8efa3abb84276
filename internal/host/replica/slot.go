package replica

import (
	"errors"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/store"
)

var errNotHosted = errors.New("this replica no longer hosts the slot")

// A Slot is one member's time on this replica, and that member's [store.Store].
type Slot struct {
	Index   int
	Charter slots.Charter

	replica   *Replica
	node      Node
	records   []store.Record
	expiry    atomic.Int64
	committed chan struct{} // never blocks, because only one commit is in flight
	aborted   chan struct{}
}

// Hosted reads the clock, and reports whether the member may still speak.
func (s *Slot) Hosted() bool { return int64(s.replica.clock.Now()) < s.expiry.Load() }

// post drops the event if the member has been aborted by then.
func (s *Slot) post(event func()) {
	s.replica.post(func() {
		if s.replica.members[s.Index] == s {
			event()
		}
	})
}

// Load implements [store.Store], for the member's start only.
func (s *Slot) Load() ([]store.Record, error) {
	select {
	case <-s.aborted:
		return nil, errNotHosted
	default:
		return s.records, nil
	}
}

// Commit implements [store.Store]. It outlasts any failure of the registry that the slot's lease does.
func (s *Slot) Commit(changes []store.Record) error {
	s.post(func() { s.replica.machine.Commit(s.Index, changes) })
	select {
	case <-s.committed:
		return nil
	case <-s.aborted:
		return errNotHosted
	}
}

// Close implements [store.Store]. The slot is released once the whole member has ended.
func (s *Slot) Close() error { return nil }
