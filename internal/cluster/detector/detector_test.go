package detector

import (
	"testing"

	"github.com/peerlock/peerlock/internal/base/peer"
)

var (
	self  = peer.Process{Incarnation: 10, Store: 1}
	other = peer.Process{Incarnation: 20, Store: 2}
)

func TestReachableMeansBothWaysAndLately(t *testing.T) {
	d := New[string](self, "a")
	expect := func(what string, heard, reachable bool) {
		t.Helper()
		if _, ok := d.With(other.Store); ok != heard || d.Reachable(other.Incarnation) != reachable ||
			d.Reaches(other.Store) != reachable {
			t.Errorf("%s: want heard %v and reachable %v", what, heard, reachable)
		}
	}
	expect("at first", false, false)
	d.Heard(other, "b", 10, false)
	expect("one way", true, false)
	d.Heard(other, "b", 5, true)
	expect("both ways", true, true)
	d.Advance(5)
	expect("one way again", true, false)
	d.Advance(10)
	expect("silent", false, false)
	d.Heard(other, "b", 20, true)
	d.Lost(other.Incarnation)
	expect("disconnected", false, false)
}

func TestOnlyItselfIsNeverForgotten(t *testing.T) {
	d := New[string](self, "a")
	d.Watch([]string{"b:1"})
	d.Heard(other, "b", 5, true)
	d.Answered("b:1", other.Incarnation)
	d.Lost(self.Incarnation)
	d.Advance(5)
	d.Sweep()
	if d.Knows(other.Incarnation) || d.Len() != 1 || len(d.byStore) != 1 || len(d.byAddr) != 0 ||
		!d.Reaches(self.Store) {
		t.Errorf("after a sweep: %+v", d)
	}
}

func TestRankCountsTheReachableVotersAhead(t *testing.T) {
	d := New[string](self, "a")
	d.Heard(other, "b", 5, true)
	d.Heard(peer.Process{Incarnation: 30, Store: 3}, "c", 5, false)
	for want, voters := range []peer.Voters{{1, 2, 3}, {4, 3, 2, 1}} {
		if got := d.Rank(voters); got != want {
			t.Errorf("the rank among %v is %d, want %d", voters, got, want)
		}
	}
}

func TestOnlyWatchedAddressesAreKept(t *testing.T) {
	d := New[string](self, "a")
	if !d.Watch([]string{"b:1", "c:1"}) || d.Watch([]string{"b:1", "c:1"}) {
		t.Error("Watch misreports a change")
	}
	for _, addr := range []string{"b:1", "c:1", "x:1"} {
		d.SetTrouble(addr, "refused")
	}
	*d.Heard(other, "b", 5, true) = "profile"
	if d.Answered("x:1", other.Incarnation) || !d.Answered("b:1", other.Incarnation) {
		t.Error("Answered misreports what is watched")
	}
	if c, _ := d.At("b:1"); c != (Contact[string]{other, "b", "profile"}) || d.Trouble("b:1")+d.Trouble("x:1") != "" ||
		d.Trouble("c:1") != "refused" {
		t.Errorf("%+v answers, and the troubles are %v", c, d.troubles)
	}
	if d.Watch(nil); d.Trouble("c:1") != "" {
		t.Error("a trouble outlasted its address")
	}
}

// A late heartbeat must not make a store that was discarded look like its blank successor.
func TestAProfileIsOfOneStore(t *testing.T) {
	d := New[string](self, "a")
	*d.Heard(peer.Process{Incarnation: other.Incarnation, Store: 3}, "b", 5, true) = "blank"
	d.Heard(other, "b", 5, true)
	if c, _ := d.With(other.Store); c != (Contact[string]{Process: other, ID: "b"}) {
		t.Errorf("the contact is %+v", c)
	}
}
