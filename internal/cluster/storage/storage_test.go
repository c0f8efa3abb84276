package storage

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/store"
)

const ttl = 8 * time.Second

// A disk takes commits at once.
type disk map[uint64][]byte

func (d disk) records() (records []store.Record) {
	for _, key := range slices.Sorted(maps.Keys(d)) {
		records = append(records, store.Record{Key: key, Value: d[key]})
	}
	return records
}

// flush reports whether there was anything to commit.
func (d disk) flush(s *Storage) bool {
	changes := s.Take(0)
	for _, r := range changes {
		if d[r.Key] = r.Value; r.Value == nil {
			delete(d, r.Key)
		}
	}
	if changes != nil {
		s.Committed(0, false)
	}
	return changes != nil
}

// open starts a process, which would give a blank store the same number as its own.
func (d disk) open(t *testing.T, id string, process peer.Incarnation) (*Storage, *Saved) {
	t.Helper()
	s, saved, err := Open(Config{
		ID: id, Process: peer.Process{Incarnation: process, Store: peer.StoreID(process)}, TTL: ttl,
	}, d.records())
	if err != nil {
		t.Fatal(err)
	}
	d.flush(s)
	return s, saved
}

func TestTheNextProcessFindsWhatWasSaved(t *testing.T) {
	d := disk{}
	s, _ := d.open(t, "a", 100)
	durable := s.SaveAcceptor(&Acceptor{Instance: 7})
	s.SaveDeparture(101)
	if early := durable(); !d.flush(s) || early || !durable() {
		t.Error("the acceptor is not durable exactly from its commit on")
	}
	s, saved := d.open(t, "a", 200)
	if found, made := s.Commits(); s.ID() != 100 || found != 2 || made != 2 || saved.Acceptor.Instance != 7 ||
		saved.Left != 101 {
		t.Errorf("the store %d has %d and %d commits, and %+v", s.ID(), found, made, saved)
	}
	if _, _, err := Open(Config{ID: "b"}, d.records()); !errors.Is(err, errNotOwn) {
		t.Errorf("another member opens it: %v", err)
	}
}

func TestAMemberGoesOnOnlyWithAllThatItCommitted(t *testing.T) {
	foreign := disk{}
	foreign.open(t, "b", 900)
	for _, what := range []string{"the same", "an earlier copy", "nothing", "nonsense", "another member's"} {
		d := disk{}
		s, _ := d.open(t, "a", 100)
		earlier := maps.Clone(d)
		s.SaveDeparture(101)
		d.flush(s)
		s.Failed()
		d = map[string]disk{
			"the same": d, "an earlier copy": earlier, "nothing": {}, "nonsense": {journal.FirstVoteKey: {1}},
			"another member's": foreign,
		}[what]

		intact, err := s.Reopened(d.records())
		if intact != (what == "the same") || (err != nil) != (what == "another member's") {
			t.Fatalf("with %s, it is intact: %v, %v", what, intact, err)
		}
		if s.SaveDeparture(102); !intact {
			s.Discard()
		}
		if d.flush(s) != (err == nil) {
			t.Fatalf("with %s, whether it writes is wrong", what)
		}
		if err == nil {
			if next, saved := d.open(t, "a", 200); (next.ID() == 100) != intact || (saved.Left != 0) != intact ||
				d[journal.FirstVoteKey] != nil {
				t.Errorf("with %s, the next process finds the store %d and %+v", what, next.ID(), saved)
			}
		}
	}
}

func TestASlowStoreFailsUntilACommitIsQuick(t *testing.T) {
	s, _ := disk{}.open(t, "a", 100)
	s.SaveDeparture(101)
	s.Take(0)
	got := [...]bool{s.Stalled(ttl/8 - 1), s.Stalled(ttl / 8), s.Failing(ttl - 1), s.Failing(ttl)}
	if got != [...]bool{false, true, false, true} {
		t.Errorf("it is stalled and failing: %v", got)
	}
	s.Committed(ttl, false)
	if !s.Failing(ttl) || !(disk{}).flush(s) || s.Failing(ttl) {
		t.Error("it does not recover by one more commit")
	}
}

func TestCrashesCountFromAskingToJoinUntilLeaving(t *testing.T) {
	d := disk{}
	for i, run := range []struct{ joining, left, flaps bool }{
		{}, {}, {joining: true}, {joining: true}, {flaps: true}, {left: true, flaps: true}, {},
	} {
		s, _ := d.open(t, "a", peer.Incarnation(100+i))
		if flaps := s.Probation(0) > 0; flaps != run.flaps {
			t.Errorf("process %d is flapping: %v", i, flaps)
		}
		s.CountCrashes(0, run.joining, run.left)
		d.flush(s)
	}
}

func TestNotesAreSavedWhenTheyChangeButNotOften(t *testing.T) {
	const gap = ttl / 32
	d := disk{}
	s, _ := d.open(t, "a", 100)
	for _, step := range []struct {
		now, silent peer.Time
		saved       bool
	}{{0, 1, true}, {gap - 1, 2, false}, {gap, 2, true}, {ttl, 2, false}} {
		s.SaveNotes(step.now, lease.Notes{Sessions: []lease.Note{{Session: 5, Silent: step.silent}}})
		if d.flush(s) != step.saved {
			t.Errorf("at %v, they are saved: %v", step.now, !step.saved)
		}
	}
	if _, saved := d.open(t, "a", 200); !slices.Equal(saved.Notes.Sessions, []lease.Note{{Session: 5, Silent: 2}}) {
		t.Errorf("the next process finds %v", saved.Notes)
	}
}
