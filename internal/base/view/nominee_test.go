package view

import (
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
)

func TestEachSessionOutranksThoseBeforeIt(t *testing.T) {
	v := View{Members: []Member{{ID: "a", Store: 1, Latest: 1}}}
	ascending := []Session{
		{Node: "z-9", Status: Status{Replica: true}},
		{Node: "z-10", Status: Status{Replica: true}},
		{Node: "y", Status: Status{Candidate: true}},
		{Node: "y", Status: Status{Candidate: true}, Joined: 2},
		{Node: "x", Status: Status{Candidate: true, Replica: true}},
	}
	v.Sessions = []Session{{ID: 1, Node: "a", Store: 1, Joined: 1}, {ID: 2, Node: "zz"}}
	if v.Leader = 1; v.Nominee() != nil || v.LeaderOutranked() {
		t.Fatal("a client that does not stand outranks a member")
	}
	for i, s := range ascending {
		s.ID = alg.Session(3 + i)
		if v.Sessions = append(v.Sessions, s); v.Nominee().ID != s.ID || !v.LeaderOutranked() {
			t.Fatalf("%+v does not outrank %d", s, v.Leader)
		}
		if v.Leader, v.LeadingClient = s.ID, (Contact{ID: s.Node}); v.LeaderOutranked() {
			t.Fatalf("%+v is outranked", s)
		}
	}
	if v.Sessions[0].Status.Candidate = true; v.Nominee() != nil || !v.LeaderOutranked() {
		t.Fatal("a client outranks a member that stands")
	}
}
