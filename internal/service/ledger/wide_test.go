package ledger

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
)

// has reports whether the disk has a record, which is wide if name is empty.
func (d disk) has(name string, s alg.Session) bool {
	want := string(binary.BigEndian.AppendUint64(nil, uint64(s))) + name
	for key, value := range d.stored {
		if key >= journal.FirstVoteKey && string(value) == want {
			return true
		}
	}
	return false
}

// busy returns a ledger whose handover is complete, and in which session 7 is wide.
func busy(t *testing.T) disk {
	d := start(t, map[uint64][]byte{})
	d.CompleteHandover()
	d.Record("first", 7)
	d.commit()
	d.sweep(0)
	return d
}

func TestANewNameEachSecondNeedsNoCommit(t *testing.T) {
	d := busy(t)
	for i := range 100 {
		d.sweep(time.Duration(i+1) * time.Second)
		name := fmt.Sprint(i)
		if d.Record(name, 7); !d.Recorded(name, 7) {
			t.Fatalf("name %d waits for the disk", i)
		}
		if d.Release(name, 7); d.journal.Ready() || d.Len() != 2 {
			t.Fatalf("name %d has left something behind", i)
		}
	}
}

func TestAVoteThatLastsIsListedWhileItsSessionStaysBusy(t *testing.T) {
	d := busy(t)
	d.Record("kept", 7)
	d.sweep(Linger / 2)
	d.Record("later", 7)
	if d.sweep(Linger); !d.Recorded("kept", 7) {
		t.Error("it waits for a commit that it does not need")
	}
	if d.commit(); !d.has("kept", 7) || d.has("later", 7) || !d.has("", 7) {
		t.Errorf("the disk has %q", d.stored)
	}
}

func TestNamesReplaceTheWideRecordOfAQuietSession(t *testing.T) {
	d := busy(t)
	d.Record("kept", 7)
	if d.sweep(Quiet); d.Len() != 3 {
		t.Errorf("%d records are counted while the wide one is still on disk", d.Len())
	}
	if d.Record("next", 7); d.Recorded("next", 7) {
		t.Error("a record that is being erased covers a new vote")
	}
	d.sweep(2 * Quiet)
	d.commit()
	d.sweep(2 * Quiet)
	d.commit()
	d = start(t, d.stored)
	want := map[alg.Session][]string{7: {"first", "kept", "next"}}
	if d.Unlisted(7) || !reflect.DeepEqual(d.recovered(), want) {
		t.Errorf("the disk has %q", d.stored)
	}
}

func TestAnInheritedWideRecordStaysUntilItIsResolved(t *testing.T) {
	d := start(t, busy(t).stored)
	d.Record("new", 7)
	d.sweep(10 * Quiet)
	if d.commit(); !d.Unlisted(7) || d.Unlisted(8) || !d.has("", 7) {
		t.Fatalf("the disk has %q", d.stored)
	}
	if next := start(t, d.stored); next.Begin(2) || next.Unlisted(7) {
		t.Error("an earlier epoch's wide record counts")
	}
	d.Resolve(7)
	d.sweep(11 * Quiet)
	if d.commit(); d.Unlisted(7) || d.has("", 7) {
		t.Errorf("the disk still has %q", d.stored)
	}
}

// The process lives on under a new session, and a request comes and goes before the new
// Mutex has looked at the record.
func TestAnUnlistedVoteOutlivesItsMutex(t *testing.T) {
	d := busy(t)
	d.Record("kept", 7)
	d.Begin(1)
	d.Record("kept", 7)
	if d.Release("kept", 7); !slices.Contains(d.recovered()[7], "kept") {
		t.Error("the vote is forgotten")
	}
}

func TestResetLeavesNothing(t *testing.T) {
	d := start(t, busy(t).stored)
	d.Record("unlisted", 7)
	d.Record("unwritten", 8)
	d.Reset()
	if d.commit(); len(d.stored) > 0 || d.Len() > 0 || d.Unlisted(7) || d.Begin(1) {
		t.Fatalf("%d records are left, and the disk has %q", d.Len(), d.stored)
	}
	if d.Record("x", 7); d.Recorded("x", 7) {
		t.Error("an erased record covers a vote")
	}
}

func TestEveryVoteStaysCovered(t *testing.T) {
	for seed := range uint64(200) {
		r, d := rand.New(rand.NewPCG(seed, 0)), start(t, map[uint64][]byte{})
		var votes []subject
		for range 300 {
			switch v := (subject{fmt.Sprint(r.IntN(8)), alg.Session(1 + r.IntN(2))}); r.IntN(8) {
			case 0, 1:
				d.Record(v.name, v.session)
				votes = append(votes, v)
			case 2, 3, 4:
				if len(votes) > 0 {
					i := r.IntN(len(votes))
					d.Release(votes[i].name, votes[i].session)
					votes = slices.Delete(votes, i, i+1)
				}
			case 5:
				d.commit()
			case 6:
				d.Advance(d.now + time.Duration(r.Int64N(int64(Quiet))))
			case 7:
				for n := r.IntN(8); n > 0 && d.Sweep(); n-- {
					d.commit()
				}
			}
			for _, v := range votes {
				if d.Recorded(v.name, v.session) && !d.has(v.name, v.session) && !d.has("", v.session) {
					t.Fatalf("seed %d: nothing on disk covers %v", seed, v)
				}
			}
		}
	}
}

// Of 15 coordinators, each sees a fifth of the names.
func TestACoordinatorThatSeesFewNamesWaitsLongerForQuiet(t *testing.T) {
	d, r, waits := busy(t), rand.New(rand.NewPCG(1, 0)), 0
	d.SetShare(3, 15)
	const seconds = 10_000
	for i := range seconds {
		if d.sweep(time.Duration(i) * time.Second); r.IntN(5) == 0 {
			name := fmt.Sprint(i)
			if d.Record(name, 7); !d.Recorded(name, 7) {
				waits++
			}
			d.commit()
			d.Release(name, 7)
		}
	}
	if waits > seconds/5/30 {
		t.Errorf("%d votes waited for the disk", waits)
	}
	d.sweep(seconds*time.Second + MaxQuiet)
	if d.commit(); d.has("", 7) {
		t.Error("the wide record stays")
	}
}

func TestAnExitingMemberListsEveryVote(t *testing.T) {
	d := busy(t)
	d.Record("before", 7)
	d.ListAll()
	d.Record("after", 8)
	d.sweep(0)
	if d.commit(); d.has("", 7) || d.has("", 8) || !d.has("before", 7) || !d.has("after", 8) {
		t.Errorf("the disk has %q", d.stored)
	}
}
