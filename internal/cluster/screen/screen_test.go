package screen

import (
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// The members a and b have the stores 1 and 2.
var a, b = peer.Process{Incarnation: 100, Store: 1}, peer.Process{Incarnation: 200, Store: 2}

func viewAt(cluster, number uint64, floor int64) *view.View {
	return &view.View{
		Cluster: cluster, Number: number, Floor: floor, Ceiling: floor + 1, MembersVersion: 1, Epoch: 1,
		ElectorsVersion: 1, ClientVersion: 1,
		Settings: view.Settings{Algorithm: "lin", Election: "bully", Replicas: 3, VirtualNodes: 8},
		Members:  []view.Member{{ID: "a", Addr: "a:1", Store: 1}, {ID: "b", Addr: "b:1", Store: 2}},
	}
}

// newScreen returns that of a process in view 5 of cluster 1, whose floor is 50.
func newScreen(self peer.Process) *Screen {
	peers, v := detector.New[membership.Profile](self, "self"), viewAt(1, 5, 50)
	peers.Watch([]string{"b:1"})
	f := membership.Facts{
		Config: &membership.Config{
			Process: self, TTL: time.Second, Seeds: v.Members[1:],
		}, View: v, Voters: view.Voters(v.Members), Peers: peers,
	}
	return New(Config{
		Facts: func() membership.Facts { return f }, Enrolled: func() bool { return self.Store != 0 },
		Seats: func(*view.View) []alg.Seat { return nil }, Peers: peers,
	})
}

func ping(from peer.Process, v *view.View) *wire.Envelope {
	return &wire.Envelope{From: from, Cluster: v.Cluster, View: v.Number, Floor: v.Floor, News: v, Ping: &wire.Ping{}}
}

func expectRefusal(t *testing.T, v *Verdict, reason string) {
	t.Helper()
	if v == nil || !strings.Contains(v.Refusal, reason) || v.Follow != nil || v.Distrust != nil {
		t.Fatalf("got %+v, want only the refusal %q", v, reason)
	}
}

func TestOneHistoryPasses(t *testing.T) {
	for _, v := range []*view.View{{}, viewAt(1, 4, 40), viewAt(1, 5, 50), viewAt(1, 6, 60)} {
		if verdict := newScreen(a).Check(ping(b, v)); verdict != nil {
			t.Errorf("view %d gets %+v", v.Number, verdict)
		}
	}
}

func TestTheHistoryThatWasExtendedLastWins(t *testing.T) {
	s := newScreen(a)
	for _, warns := range []bool{true, false} {
		v := s.Check(ping(b, viewAt(1, 6, 40)))
		if expectRefusal(t, v, "history"); (v.Warning != "") != warns {
			t.Errorf("the warning is %q", v.Warning)
		}
	}
	later := viewAt(1, 4, 60)
	expectRefusal(t, s.Check(ping(peer.Process{Incarnation: 300}, later)), "history") // a client's word
	for _, served := range []bool{false, true} {
		s.SetServed(served)
		if v := s.Check(ping(b, later)); v.Follow != later || v.Distrust != later || v.Evict != served {
			t.Errorf("having served (%v), it gets %+v", served, v)
		}
	}
}

func TestAStoreThatWentBackIsToldAndDiscarded(t *testing.T) {
	s, current := newScreen(a), viewAt(1, 5, 50)
	before, restored := ping(b, current), ping(peer.Process{Incarnation: 201, Store: b.Store}, current)
	before.Commits, restored.CommitsAtStart = 9, 8
	s.Check(before)
	v := s.Check(restored)
	expectRefusal(t, v, "back in time")

	v.Reply.From, v.Reply.Cluster = a, 1
	if v = newScreen(restored.From).Check(v.Reply); v.Distrust == nil || v.Follow != nil {
		t.Errorf("its member gets %+v", v)
	}
	if s.Watch(nil); s.Check(restored) != nil {
		t.Error("a store that is no longer watched is refused")
	}
}

func TestACopyOfALiveStoreIsRefused(t *testing.T) {
	expectRefusal(t, newScreen(a).Check(ping(peer.Process{Incarnation: 101, Store: a.Store}, viewAt(1, 5, 50))),
		"another live process")
}

func TestOnlyANodeWithNoVoteFollowsAnotherCluster(t *testing.T) {
	e := ping(peer.Process{Incarnation: 900, Store: 9}, viewAt(2, 1, 10))
	e.Ping, e.Pong = nil, &wire.Pong{Node: "b", Addr: "b:1"}
	expectRefusal(t, newScreen(a).Check(e), "another cluster")
	if v := newScreen(peer.Process{Incarnation: 300}).Check(e); v.Follow != e.News || v.Distrust != nil {
		t.Errorf("a client gets %+v", v)
	}
}
