package storage

import (
	"errors"
	"fmt"
	"math"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/store"
)

// format is the version of what the records mean. The store has its own, for how they are
// kept. A store of an earlier format gets this one with its next commit.
const format = 2

// An identity is a store's first record.
type identity struct {
	Format int
	ID     string
	Store  peer.StoreID
}

// A commitMark is part of every commit.
type commitMark struct {
	Commits journal.Ticket
	By      peer.Incarnation
}

// An Acceptor is what Paxos has promised about the next view.
type Acceptor = paxos.Acceptor[view.View]

//go:generate go run ../../base/codec/generate storedAcceptor

// A storedAcceptor has a generated coder, through which its view gets the view's own.
type storedAcceptor Acceptor

// A departure is the stored note of a clean exit, for when nobody is left to tell.
type departure struct{ Session alg.Session }

// A crashCount is how often in a row the member has crashed. A process can't write as it crashes,
// so it counts its own crash in advance, and takes that back if it exits cleanly.
type crashCount struct{ Crashes int }

// Saved is what a member has stored, apart from its votes.
type Saved struct {
	View     view.View
	Acceptor Acceptor
	Left     alg.Session // the last to leave cleanly
	Notes    lease.Notes

	identity identity
	mark     commitMark
	crashes  crashCount
}

// Blank reports whether the store held nothing.
func (s *Saved) Blank() bool { return s.identity.Store == 0 }

func decode(records []store.Record) (*Saved, error) {
	s := new(Saved)
	if len(records) == 0 {
		return s, nil
	}
	if err := s.decodeIdentity(records[0]); err != nil {
		return nil, err
	}
	for _, r := range records {
		if err := s.decodeRecord(r); err != nil {
			return nil, fmt.Errorf("record %d is damaged: %w", r.Key, err)
		}
	}
	return s, nil
}

func (s *Saved) decodeIdentity(first store.Record) error {
	err := codec.Unmarshal(first.Value, &s.identity)
	if first.Key != journal.IdentityKey || err != nil || s.identity.Store == 0 {
		return fmt.Errorf("%w: it has no identity; empty it, and the other members will swap this one in",
			store.ErrDamaged)
	}
	if s.identity.Format > format {
		return fmt.Errorf("%w: it has records of format %d, and this release reads up to %d; upgrade it",
			store.ErrNewerVersion, s.identity.Format, format)
	}
	return nil
}

// decodeRecord passes over the records that belong to other packages.
func (s *Saved) decodeRecord(r store.Record) (err error) {
	switch r.Key {
	case journal.ViewKey:
		err = codec.Unmarshal(r.Value, &s.View)
		if err == nil && !s.View.Valid() {
			return errors.New("the view makes no sense")
		}
	case journal.AcceptorKey:
		a := &s.Acceptor
		err = codec.Unmarshal(r.Value, a)
		if err == nil && a.Value != nil && (a.Value.Number != a.Instance || !a.Value.Valid()) {
			return errors.New("the accepted view makes no sense")
		}
	case journal.CommitsKey:
		err = codec.Unmarshal(r.Value, &s.mark)
		if err == nil && s.mark.Commits > math.MaxInt64 {
			return errors.New("the count of commits makes no sense")
		}
	case journal.LeftKey:
		var d departure
		err = codec.Unmarshal(r.Value, &d)
		s.Left = d.Session
	case journal.LeasesKey:
		err = codec.Unmarshal(r.Value, &s.Notes)
	case journal.CrashesKey:
		err = codec.Unmarshal(r.Value, &s.crashes)
	}
	return err
}

// A value is what one of this package's records holds.
type value interface {
	identity | commitMark | view.View | storedAcceptor | departure | lease.Notes | crashCount
}

func save[T value](j *journal.Journal, key uint64, v *T) journal.Ticket {
	data, err := codec.Marshal(v)
	if err != nil {
		panic(err) // these types always encode
	}
	return j.Put(key, data)
}
