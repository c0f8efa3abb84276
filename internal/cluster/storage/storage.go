// Package storage is what a member keeps in its store, apart from its votes: whose store
// it is, the view, what Paxos has promised, and what one process leaves to the next.
//
// It guarantees that a member goes on with a store only if that holds all that it has
// committed. It assumes that commits are atomic and in order.
package storage

import (
	"errors"
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/store"
)

var errNotOwn = errors.New("it belongs to the member")

// Config describes the process that uses a store.
type Config struct {
	ID string
	// Process has the ID that a blank store takes, which is 0 for a client.
	peer.Process
	TTL time.Duration
}

// A Storage is one process's use of its store.
type Storage struct {
	cfg      Config
	journal  journal.Journal
	identity identity   // as this process found it
	mark     commitMark // likewise
	discards peer.StoreID
	restarts restarts
}

// Open takes on a store's identity, or gives a blank store its own. The records are in key order.
func Open(cfg Config, records []store.Record) (*Storage, *Saved, error) {
	saved, err := decodeOwn(cfg.ID, records)
	if err != nil {
		return nil, nil, err
	}
	s := &Storage{cfg: cfg, identity: saved.identity, mark: saved.mark}
	crashes := saved.crashes.Crashes
	s.restarts = restarts{probation: NewProbation(crashes, cfg.TTL), crashes: crashes, notes: saved.Notes.Sessions}
	if cfg.Store == 0 {
		return s, saved, nil
	}
	if len(records) > 0 {
		s.cfg.Store = saved.identity.Store
	}
	s.journal.Resume(saved.mark.Commits)
	if saved.identity.Format != format {
		s.saveIdentity()
	}
	return s, saved, nil
}

// decodeOwn is decode, but refuses another member's records.
func decodeOwn(id string, records []store.Record) (*Saved, error) {
	s, err := decode(records)
	if err == nil && len(records) > 0 && s.identity.ID != id {
		return nil, fmt.Errorf("%w %q, not %q; give that ID to WithID, or give each member its own",
			errNotOwn, s.identity.ID, id)
	}
	return s, err
}

// ID returns the store's, which changes if it is discarded.
func (s *Storage) ID() peer.StoreID { return s.cfg.Store }

// Journal returns the journal, for the votes to share.
func (s *Storage) Journal() *journal.Journal { return &s.journal }

// Commits returns how many the store had when this process found it, and has now.
func (s *Storage) Commits() (found, made uint64) {
	return uint64(s.mark.Commits), uint64(s.journal.Last())
}

// saveIdentity need not be waited for. The journal puts it on disk no later than any vote
// or promise, and a store that lacks it is simply lost.
func (s *Storage) saveIdentity() {
	save(&s.journal, journal.IdentityKey, &identity{format, s.cfg.ID, s.cfg.Store})
}

// SaveView returns a function that reports whether the view is on disk. Little waits for that,
// since a view that is lost is learned again.
func (s *Storage) SaveView(v *view.View) (saved func() bool) {
	return s.durable(save(&s.journal, journal.ViewKey, v))
}

// SaveAcceptor returns a function that reports whether the acceptor is on disk.
func (s *Storage) SaveAcceptor(a *Acceptor) (saved func() bool) {
	return s.durable(save(&s.journal, journal.AcceptorKey, (*storedAcceptor)(a)))
}

func (s *Storage) durable(ticket journal.Ticket) func() bool {
	return func() bool { return s.journal.Durable(ticket) }
}

// SaveDeparture notes that a session has left cleanly.
func (s *Storage) SaveDeparture(id alg.Session) { save(&s.journal, journal.LeftKey, &departure{id}) }

// Take returns the next commit, or nil if there is none or one is in flight.
func (s *Storage) Take(now peer.Time) []store.Record {
	if !s.journal.Ready() {
		return nil
	}
	save(&s.journal, journal.CommitsKey, &commitMark{s.journal.Next(), s.cfg.Incarnation})
	return s.journal.Take(now)
}

// Committed reports that the commit in flight is on disk. Unless the node has closed, a
// slow one calls for another.
func (s *Storage) Committed(now peer.Time, closed bool) {
	s.journal.Done(now)
	if !closed && s.Failing(now) {
		s.saveIdentity() // only a quick commit shows that the store has recovered
	}
}

// Failed reports that the store has failed. No commit follows until Reopened.
func (s *Storage) Failed() { s.journal.Failed() }

// Failing reports whether the store has failed, or takes a TTL to commit.
func (s *Storage) Failing(now peer.Time) bool { return s.journal.Slow(now, s.cfg.TTL) }

// Stalled reports whether a commit is in flight, and the store takes a heartbeat for one.
func (s *Storage) Stalled(now peer.Time) bool {
	return s.journal.Busy() && s.journal.Slow(now, lease.Heartbeat(s.cfg.TTL))
}

// Reopened takes what a store that had failed holds now, and reports whether that is all
// that was committed. If not, it is erased, and Discard must follow. If it is somebody
// else's, there is an error, and nothing more is written.
func (s *Storage) Reopened(records []store.Record) (intact bool, err error) {
	found, err := decodeOwn(s.cfg.ID, records)
	if errors.Is(err, errNotOwn) || errors.Is(err, store.ErrNewerVersion) {
		return false, err
	}
	s.journal.Retry()
	if err == nil && s.hasEveryCommit(found) {
		s.saveIdentity() // so that there is a commit to show that the store works
		return true, nil
	}
	for _, r := range records {
		s.journal.Put(r.Key, nil)
	}
	return false, nil
}

// hasEveryCommit reports whether a reopened store is as this process left it. Either its last
// commit is this process's latest, or this process has made none and the store is as it was found.
func (s *Storage) hasEveryCommit(found *Saved) bool {
	last := s.journal.Last()
	if found.mark.By == s.cfg.Incarnation && found.mark.Commits >= last {
		return true
	}
	return found.identity == s.identity && found.mark == s.mark && found.mark.Commits == last
}

// Discard erases this package's records, and gives the store a new ID.
func (s *Storage) Discard() {
	s.discards++
	s.cfg.Store, s.restarts = peer.StoreID(s.cfg.Incarnation)+s.discards, restarts{}
	keys := []uint64{journal.ViewKey, journal.AcceptorKey, journal.LeftKey, journal.LeasesKey, journal.CrashesKey}
	for _, key := range keys {
		s.journal.Put(key, nil)
	}
	s.saveIdentity()
}
