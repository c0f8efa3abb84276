package screen

import (
	"testing"

	"github.com/peerlock/peerlock/internal/base/peer"
)

func TestOnlyPositionsThatDisagreeInOrderAreForked(t *testing.T) {
	here := position{5, 500}
	for there, want := range map[position]bool{
		{5, 500}: false, {4, 400}: false, {6, 600}: false, {9, 0}: false,
		{5, 600}: true, {4, 600}: true, {6, 400}: true, {6, 500}: true,
	} {
		if forked(here, there) != want || forked(there, here) != want {
			t.Errorf("%v and %v: want forked to be %v", here, there, want)
		}
		if want && prevails(here, there) == prevails(there, here) {
			t.Errorf("%v and %v have no one winner", here, there)
		}
	}
}

func TestAProcessIsBehindOnlyIfItLacksAnothersCommit(t *testing.T) {
	var w witness
	first, second := peer.Process{Incarnation: 1, Store: 7}, peer.Process{Incarnation: 2, Store: 7}
	w.Saw(first, 10)
	w.Saw(first, 8) // a late envelope
	if w.Behind(first, 0) || w.Behind(second, 10) || w.Behind(peer.Process{Incarnation: 2, Store: 8}, 0) {
		t.Error("a false alarm")
	}
	if !w.Behind(second, 9) {
		t.Error("a lost commit goes unnoticed")
	}
	if w.Keep(peer.Voters{8}); w.Behind(second, 9) {
		t.Error("a store without a vote is remembered")
	}
}
