package view

import (
	"slices"
	"strings"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// example has a member that has restarted, one that is down, one between two stores,
// and two clients.
func example() *View {
	return &View{
		Cluster: 1, Number: 5, MembersVersion: 2, Epoch: 2, ElectorsVersion: 2, ClientVersion: 2, Floor: 100,
		Ceiling:  200,
		Settings: Settings{Algorithm: "lin", Election: "bully", Replicas: 3, VirtualNodes: 8},
		Members:  []Member{{ID: "a", Store: 1, Latest: 4}, {ID: "b", Store: 2, Latest: 3}, {ID: "c"}},
		Sessions: []Session{
			{ID: 11, Incarnation: 10, Node: "a", Store: 1, TTL: MinTTL, Joined: 2},
			{ID: 21, Incarnation: 20, Node: "x", TTL: MinTTL, Joined: 3},
			{ID: 31, Incarnation: 30, Node: "a", Store: 1, TTL: MaxTTL, Joined: 4},
			{ID: 41, Incarnation: 40, Node: "y", TTL: MinTTL, Joined: 4},
		},
	}
}

func TestOneFlawMakesAViewInvalid(t *testing.T) {
	if !example().Valid() {
		t.Fatal("the example is invalid")
	}
	for name, spoil := range map[string]func(*View){
		"no cluster":             func(v *View) { v.Cluster = 0 },
		"a number that may wrap": func(v *View) { v.Number = maxNumber },
		"no epoch":               func(v *View) { v.Epoch = 0 },
		"a future version":       func(v *View) { v.MembersVersion = 6 },
		"no tokens":              func(v *View) { v.Ceiling = v.Floor },
		"a token of 0":           func(v *View) { v.Floor = 0 },
		"an unset setting":       func(v *View) { v.Settings.Replicas = 0 },
		"no voter":               func(v *View) { v.Members = v.Members[2:] },
		"a store with two votes": func(v *View) { v.Members[1].Store = 1 },
		"an ID twice":            func(v *View) { v.Members[1].ID = "a" },
		"a long address":         func(v *View) { v.Members[0].Addr = strings.Repeat("x", MaxAddr+1) },
		"sessions out of order":  func(v *View) { slices.Reverse(v.Sessions) },
		"a short lease":          func(v *View) { v.Sessions[0].TTL-- },
		"a long lease":           func(v *View) { v.Sessions[2].TTL++ },
		"another's session":      func(v *View) { v.Sessions[0].Incarnation = 20 },
	} {
		v := example()
		if spoil(v); v.Valid() {
			t.Errorf("valid with %s", name)
		}
	}
}

func TestAViewMustFollowFromTheOneBefore(t *testing.T) {
	seats := Seats(func(v *View) []alg.Seat { return make([]alg.Seat, len(v.Members)) })
	for name, c := range map[string]struct {
		change  func(*View)
		follows bool
	}{
		"nothing":              {func(*View) {}, true},
		"a new epoch":          {func(v *View) { v.Members, v.Epoch = v.Members[:2], 6 }, true},
		"seats in one epoch":   {func(v *View) { v.Members = v.Members[:2] }, false},
		"electors, unnumbered": {func(v *View) { v.Sessions[2].Status.Candidate = true }, false},
		"an old number":        {func(v *View) { v.Number = 5 }, false},
		"another cluster":      {func(v *View) { v.Cluster++ }, false},
		"other settings":       {func(v *View) { v.Settings.Replicas++ }, false},
		"tokens used before":   {func(v *View) { v.Floor-- }, false},
		"an earlier term":      {func(v *View) { v.Term-- }, false},
		"older members":        {func(v *View) { v.MembersVersion-- }, false},
	} {
		next := example()
		next.Number, next.Floor, next.Ceiling = 7, 200, 300
		if c.change(next); next.MayFollow(example(), seats) != c.follows {
			t.Errorf("%s: want %v", name, c.follows)
		}
	}
}

func TestOnlyStoresVoteAndOnlyTheLatestSessionSpeaks(t *testing.T) {
	v := example()
	if got := Voters(v.Members); !slices.Equal(got, peer.Voters{1, 2}) || v.IsVoter(0) || !v.IsVoter(2) {
		t.Errorf("the voters are %v", got)
	}
	if got, want := v.Peers().Voters, []alg.Peer{
		{ID: "a", Store: 1, Session: 31}, {ID: "b", Store: 2},
	}; !slices.Equal(got, want) {
		t.Errorf("the algorithms see %v, want %v", got, want)
	}
	if v.Sessions = v.Sessions[:2]; v.Latest(v.Members[0]) != nil {
		t.Error("an earlier session speaks again")
	}
}

func TestAClientSeesNoOtherClient(t *testing.T) {
	v := example()
	if got := v.WithoutClients().With(v, 20); !slices.Equal(got.Sessions, example().Sessions[:3]) {
		t.Errorf("it sees %+v", got.Sessions)
	}
}
