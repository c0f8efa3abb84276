package ledger

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/store"
)

// A disk is a ledger in epoch 1, with what it has stored.
type disk struct {
	*Ledger
	stored map[uint64][]byte
}

func start(t *testing.T, stored map[uint64][]byte) disk {
	var records []store.Record
	for key, value := range stored {
		records = append(records, store.Record{Key: key, Value: value})
	}
	l, err := Load(new(journal.Journal), records)
	if err != nil {
		t.Fatal(err)
	}
	l.Begin(1)
	return disk{l, maps.Clone(stored)}
}

func (d disk) commit() {
	if !d.journal.Ready() {
		return
	}
	for _, r := range d.journal.Take(0) {
		if d.stored[r.Key] = r.Value; r.Value == nil {
			delete(d.stored, r.Key)
		}
	}
	d.journal.Done(0)
}

func (d disk) sweep(now time.Duration) {
	d.Advance(now)
	for d.SweepDue() {
		d.Sweep()
	}
}

func (d disk) recovered() map[alg.Session][]string {
	names := map[alg.Session][]string{}
	next := d.Recovered(func(name string, s alg.Session) {
		names[s] = append(names[s], name)
		slices.Sort(names[s])
	})
	for more := true; more; {
		more = next()
	}
	return names
}

func TestAVoteIsCoveredOnceStoredAndThenNeedsNoCommit(t *testing.T) {
	d := start(t, map[uint64][]byte{})
	if d.Record("x", 7); d.Recorded("x", 7) {
		t.Fatal("covered before the commit")
	}
	d.commit()
	if got := string(d.stored[journal.FirstVoteKey]); got != "\x00\x00\x00\x00\x00\x00\x00\x07x" {
		t.Fatalf("the stored format has changed: %q", got)
	}
	d.Release("x", 7)
	if d.Record("x", 7); !d.Recorded("x", 7) || d.journal.Ready() {
		t.Fatal("asking again needs a commit")
	}
	if d.Record("x", 8); d.Recorded("x", 8) {
		t.Fatal("one session's record covers another")
	}
}

func TestARecordGoesOnlyAfterLingeringUnused(t *testing.T) {
	d := start(t, map[uint64][]byte{})
	for _, name := range []string{"idle", "held", "held", "reused"} {
		d.RecordHeld(name, 7)
	}
	d.commit()
	for _, name := range []string{"idle", "held", "reused"} {
		d.Release(name, 7)
	}
	d.sweep(Linger - 1)
	d.Record("reused", 7)
	d.Release("reused", 7)
	now := Linger - 1
	for _, want := range []int{3, 2, 1, 1} {
		if d.commit(); d.Len() != want || len(d.stored) != want {
			t.Fatalf("at %v there are %d records and %d stored, want %d", now, d.Len(), len(d.stored), want)
		}
		now += Linger
		d.sweep(now)
	}
	if !d.Recorded("held", 7) {
		t.Error("the record in use is gone")
	}
}

func TestVotesAreInheritedOnlyWithinASettledEpoch(t *testing.T) {
	d := start(t, map[uint64][]byte{})
	d.RecordHeld("y", 7)
	d.RecordHeld("x", 7)
	d.RecordHeld("x", 8)
	d.commit()
	if early := start(t, d.stored); early.Begin(1) || len(early.recovered()) > 0 {
		t.Error("an unfinished handover counts")
	}
	d.CompleteHandover()
	d.commit()

	d = start(t, d.stored)
	want := map[alg.Session][]string{7: {"x", "y"}, 8: {"x"}}
	if !d.Begin(1) || !reflect.DeepEqual(d.recovered(), want) {
		t.Errorf("recovered %v, want %v", d.recovered(), want)
	}
	if d.Begin(2) || len(d.recovered()) > 0 {
		t.Error("an earlier epoch's votes count")
	}
	d.RecordHeld("z", 9)
	if d.commit(); len(d.stored) != 5 {
		t.Error("a new record took an old one's key")
	}
	d.sweep(0)
	if d.sweep(Linger); d.Len() != 1 {
		t.Errorf("%d records are left, want the one in use", d.Len())
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	for _, r := range []store.Record{
		{Key: journal.HandoverKey, Value: make([]byte, 7)},
		{Key: journal.HandoverKey, Value: make([]byte, 9)},
		{Key: journal.FirstVoteKey, Value: make([]byte, 7)},
	} {
		if _, err := Load(new(journal.Journal), []store.Record{r}); err == nil {
			t.Errorf("%v was accepted", r)
		}
	}
}

func TestAVoteThatIsRecordedTwiceIsRefused(t *testing.T) {
	for _, vote := range []string{"12345678name", "12345678"} {
		stored := []store.Record{
			{Key: journal.FirstVoteKey, Value: []byte(vote)},
			{Key: journal.FirstVoteKey + 1, Value: []byte(vote)},
		}
		if _, err := Load(new(journal.Journal), stored); err == nil {
			t.Errorf("%q was accepted", vote)
		}
	}
}
