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

// A departure is the stored note of a clean exit, for when nobody is left to tell.
type departure struct{ Session alg.Session }

// A crashCount is how often in a row the member has crashed, if the process that stored it does.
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

func decode(records []store.Record) (*Saved, error) {
	s := new(Saved)
	switch {
	case len(records) == 0:
	case records[0].Key != journal.IdentityKey || codec.Unmarshal(records[0].Value, &s.identity) != nil || s.identity.Store == 0:
		return nil, fmt.Errorf("%w: it has no identity; empty it, and the other members will swap this one in", store.ErrDamaged)
	case s.identity.Format > format:
		return nil, fmt.Errorf("%w: it has records of format %d, and this release reads up to %d; upgrade it", store.ErrNewerVersion, s.identity.Format, format)
	}
	for _, r := range records {
		var err error
		switch a := &s.Acceptor; r.Key {
		case journal.ViewKey:
			if err = codec.Unmarshal(r.Value, &s.View); err == nil && !s.View.Valid() {
				err = errors.New("the view makes no sense")
			}
		case journal.AcceptorKey:
			if err = codec.Unmarshal(r.Value, a); err == nil && a.Value != nil && (a.Value.Number != a.Instance || !a.Value.Valid()) {
				err = errors.New("the accepted view makes no sense")
			}
		case journal.CommitsKey:
			if err = codec.Unmarshal(r.Value, &s.mark); err == nil && s.mark.Commits > math.MaxInt64 {
				err = errors.New("the count of commits makes no sense")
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
		if err != nil {
			return nil, fmt.Errorf("record %d is damaged: %w", r.Key, err)
		}
	}
	return s, nil
}

func save[T identity | commitMark | view.View | Acceptor | departure | lease.Notes | crashCount](j *journal.Journal, key uint64, value *T) journal.Ticket {
	data, err := codec.Marshal(value)
	if err != nil {
		panic(err) // these types always encode
	}
	return j.Put(key, data)
}
