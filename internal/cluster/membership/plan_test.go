package membership

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
)

// A board is the member a, which reaches b and c. The member with store n runs as the
// incarnation 100n, and has the session 100n+1.
type board struct {
	Planner
	peers   *detector.Detector[Profile]
	expired alg.Session
}

func processOf(s peer.StoreID) peer.Process {
	return peer.Process{Incarnation: 100 * peer.Incarnation(s), Store: s}
}

func newBoard() *board {
	b := &board{peers: detector.New[Profile](processOf(1), "a")}
	b.peers.Watch([]string{"b:1", "c:1", "d:1"})
	v := &view.View{
		Cluster: 1, Number: 5, MembersVersion: 1, Epoch: 1, ElectorsVersion: 2, ClientVersion: 2, Floor: 100,
		Ceiling:  200,
		Settings: view.Settings{Algorithm: "lin", Election: "bully", Replicas: 3, VirtualNodes: 8},
	}
	for i, id := range []string{"a", "b", "c"} {
		p := processOf(peer.StoreID(i + 1))
		v.Members = append(v.Members, view.Member{ID: id, Addr: id + ":1", Store: p.Store, Latest: 2})
		v.Sessions = append(v.Sessions, view.Session{
			ID: alg.Session(p.Incarnation + 1), Incarnation: p.Incarnation, Node: id, Store: p.Store,
			TTL: time.Second, Joined: 2,
		})
		b.hear(id, p.Store)
	}
	b.Planner = Planner{
		Overdue: func(alg.Session) bool { return false },
		Facts: Facts{
			Config: &Config{
				Range: 100, ID: "a", Process: processOf(1), TTL: time.Second,
			}, Now: time.Second, Peers: b.peers,
		},
		Requests: &Requests{}, Expired: func(s alg.Session) bool { return s == b.expired },
		Seats: func(v *view.View) []alg.Seat { return make([]alg.Seat, len(v.Members)) },
	}
	b.install(v)
	return b
}

func (b *board) hear(id string, s peer.StoreID) *Profile {
	r := b.peers.Heard(processOf(s), id, time.Hour, true)
	b.peers.Answered(id+":1", processOf(s).Incarnation)
	return r
}

func (b *board) hearBlank(id string, s peer.StoreID) {
	*b.hear(id, s) = Profile{Cluster: 1, Bootstrap: &Bootstrap{}}
}

func (b *board) install(v *view.View) {
	b.View, b.Voters = v, view.Voters(v.Members)
	b.Requests.Install(v)
	b.Quarantine.Install(b.Now, v)
	for _, m := range v.Members {
		if c, ok := b.peers.With(m.Store); ok {
			b.peers.Heard(c.Process, m.ID, 0, false).Remainders = &view.Remainders{MembersVersion: v.MembersVersion}
		}
	}
}

// next installs the planned view, which must be wanted and well formed.
func (b *board) next(t *testing.T) *view.View {
	t.Helper()
	v := b.Plan()
	if !b.Wanted() || !v.Valid() || !v.MayFollow(b.View, b.Seats) {
		t.Fatalf("the plan is unwanted or unfit: %+v", v)
	}
	b.install(v)
	return v
}

func (b *board) expectRest(t *testing.T) {
	t.Helper()
	if b.Wanted() {
		t.Fatalf("it wants %+v", b.Plan())
	}
}

func (b *board) ask(s alg.Session, req SessionRequest) {
	b.Requests.Session(b.View, *b.View.Session(s), b.View.Number, req)
}

func (b *board) join(s view.Session, known uint64) (refused string) {
	_, refused = b.Requests.Session(b.View, s, known, SessionRequest{Join: true})
	return refused
}

func client(n int) view.Session {
	return view.Session{
		ID: alg.Session(1000*n + 1), Incarnation: peer.Incarnation(1000 * n), Node: fmt.Sprint("client", n),
		TTL: time.Hour,
	}
}

func TestASessionIsDroppedOnlyOnItsOwnWordOrOnProof(t *testing.T) {
	b := newBoard()
	b.peers.Lost(200)
	b.Requests.Leave(b.View, processOf(3), 201)
	b.expectRest(t)
	b.Requests.Leave(b.View, peer.Process{Incarnation: 900, Store: 2}, 201) // its successor
	b.expired = 301
	if v := b.next(t); len(v.Sessions) != 1 || !v.Has(101) {
		t.Errorf("the sessions are %+v", v.Sessions)
	}
}

func TestAClientJoinsOnceAndConcernsNobodyElse(t *testing.T) {
	b, c := newBoard(), client(1)
	b.join(c, 5)
	if v := b.next(t); !v.Has(c.ID) || v.ClientVersion != 2 || v.Epoch != 1 {
		t.Fatalf("the view is %+v", v)
	}
	twin := client(2)
	if twin.Node = c.Node; !strings.Contains(b.join(twin, 6), "in use") {
		t.Error("another process took its ID")
	}
	b.Requests.Leave(b.View, c.Process(), c.ID)
	b.next(t)
	b.join(c, 5) // a late copy
	b.expectRest(t)
}

func TestALateRequestFromAReplacedProcessIsVoid(t *testing.T) {
	b, s := newBoard(), client(1)
	s.Node, s.Store = "b", 2
	b.join(s, 1)
	b.expectRest(t)
	b.join(s, 2)
	if v := b.next(t); v.Latest(*v.Member("b")).ID != s.ID || v.ElectorsVersion != v.Number {
		t.Errorf("the view is %+v", v)
	}
}

func TestThoseWhoLeftBeforeTheyJoinedKeepNobodyOut(t *testing.T) {
	b := newBoard()
	for n := range maxAdmitted {
		c := client(n + 2)
		b.join(c, 5)
		b.Requests.Leave(b.View, c.Process(), c.ID)
	}
	b.join(client(1), 5)
	if v := b.next(t); !v.Has(client(1).ID) || len(v.Sessions) != 4 {
		t.Errorf("the sessions are %+v", v.Sessions)
	}
}

func TestASessionWaitsToJoinOnlyOnce(t *testing.T) {
	b := newBoard()
	for known := range uint64(maxAdmitted) {
		b.join(client(1), maxAdmitted-known)
	}
	if got := len(b.Requests.joiners); got != 1 {
		t.Errorf("it has %d places in the queue", got)
	}
	b.Requests.Forget(b.View.Has)
	b.expectRest(t)
}

func TestALeaderIsNamedOnlyOnceTheLastHasResigned(t *testing.T) {
	b := newBoard()
	b.ask(101, SessionRequest{Won: 1}) // an old election
	b.expectRest(t)
	b.ask(201, SessionRequest{Won: 2})
	first := b.next(t)
	b.ask(301, SessionRequest{Status: view.Status{Version: 1, Candidate: true}})
	b.ask(301, SessionRequest{Won: b.next(t).ElectorsVersion})
	b.expectRest(t)
	b.ask(201, SessionRequest{Resigned: first.Term})
	if second := b.next(t); first.Leader != 201 || second.Leader != 301 || second.Term <= first.Term {
		t.Errorf("%d in term %d follows %d in term %d", second.Leader, second.Term, first.Leader, first.Term)
	}
}

func TestMembersChangeOneAtATime(t *testing.T) {
	b := newBoard()
	remove := func(id string) {
		b.Requests.Admin(b.Facts, AdminRequest{Kind: Remove, ID: id, Version: b.View.MembersVersion})
	}
	remove("c")
	remove("b")
	for _, members := range []int{2, 2} { // the change, and the view that confirms it
		if v := b.next(t); len(v.Members) != members {
			t.Fatalf("the members are %+v", v.Members)
		}
	}
	b.expectRest(t) // the second request was about the old members
	remove("b")
	if v := b.next(t); len(v.Members) != 1 || v.Epoch != v.Number {
		t.Errorf("the view is %+v", v)
	}
}

func TestABlankStoreIsSwappedInAfterTheOldOneIsOut(t *testing.T) {
	b := newBoard()
	b.peers.Lost(300)
	b.hearBlank("c", 9)
	b.expectRest(t) // the old one has a session
	b.expired = 301
	for _, want := range []peer.Voters{{1, 2, 3}, {1, 2}, {1, 2}, {1, 2, 9}, {1, 2, 9}} {
		if b.next(t); !slices.Equal(b.Voters, want) {
			t.Fatalf("the voters are %v, want %v", b.Voters, want)
		}
	}
	b.expectRest(t)
}

func TestAnEvictionMarksButNeverDrops(t *testing.T) {
	b := newBoard()
	for _, version := range []uint64{1, 6} { // before it joined, and from a view yet to come
		b.Requests.Admin(b.Facts, AdminRequest{Kind: Evict, ID: "b", Version: version})
	}
	b.expectRest(t)
	reply := b.Requests.Admin(b.Facts, AdminRequest{Kind: Evict, ID: "b", Version: 5})
	if s := b.next(t).Session(201); !reply.Remaining || s == nil || !s.Evicting {
		t.Errorf("the reply is %+v and the session %+v", reply, s)
	}
}

func TestAChangeWaitsForAMajoritysRemainders(t *testing.T) {
	const ms = time.Millisecond
	b := newBoard()
	tell := func(id string, s peer.StoreID, version uint64, left time.Duration) {
		r := b.hear(id, s)
		r.RemaindersAt = b.Now - 100*ms
		r.Remainders = &view.Remainders{MembersVersion: version, Sessions: []view.Remainder{{Session: 301, Left: left}}}
	}
	tell("a", 1, 1, 300*ms)
	tell("b", 2, 0, 0)
	tell("c", 3, 0, 0)
	b.Requests.Admin(b.Facts, AdminRequest{Kind: Remove, ID: "c", Version: 1})
	b.expectRest(t)

	tell("b", 2, 1, 500*ms)
	want := []view.Remainder{{Session: 301, Left: 400 * ms}}
	if got := b.next(t).Remainders; got.MembersVersion != 6 || !slices.Equal(got.Sessions, want) {
		t.Errorf("the change carries %+v", got)
	}
	b.expired = 301
	if got := b.next(t).Remainders; got.Sessions != nil {
		t.Errorf("the view that drops the session keeps %+v", got)
	}
}

func TestOnlyARemainderThatIsListedRunsDown(t *testing.T) {
	b := newBoard()
	for i, id := range []string{"a", "b", "c"} {
		r := b.hear(id, peer.StoreID(i+1))
		r.RemaindersAt, r.Remainders.Sessions = b.Now-time.Second/4, []view.Remainder{{Session: 301, Left: time.Second}}
	}
	b.Requests.Admin(b.Facts, AdminRequest{Kind: Remove, ID: "c", Version: 1})
	want := []view.Remainder{{Session: 301, Left: 3 * time.Second / 4}}
	if got := b.next(t).Remainders; !slices.Equal(got.Sessions, want) {
		t.Errorf("the change carries %+v", got)
	}
}

func TestAQuarantineCountsFromItsSecondView(t *testing.T) {
	const longest = 3 * time.Second
	b := newBoard()
	b.FoundingWait, b.View.Sessions[2].TTL = time.Second, longest
	b.hear("a", 1).Restarted = true
	if v := b.next(t); v.Quarantine != 0 || v.Members[0].NotedProcess != 100 {
		t.Fatalf("after one restart the view is %+v", v)
	}
	b.hear("b", 2).Restarted, b.hear("c", 3).Restarted = true, true
	if v := b.next(t); v.Quarantine != v.Number || v.ClientVersion != v.Number {
		t.Fatalf("after two more it is %+v", v)
	}
	b.Now += time.Minute
	b.next(t)
	b.Now += longest - 1
	b.expectRest(t)
	b.Now++
	if v := b.next(t); v.Quarantine != 0 || v.ClientVersion != v.Number {
		t.Fatalf("in the end it is %+v", v)
	}
}

// The member whose restart cast the doubt has since fallen silent.
func TestAQuarantineFollowsADoubtedView(t *testing.T) {
	b := newBoard()
	b.View.Doubted = true
	if v := b.next(t); v.Doubted || v.Quarantine != v.Number {
		t.Fatalf("the next view is %+v", v)
	}
}

func TestNoLeaderIsNamedInAQuarantine(t *testing.T) {
	b := newBoard()
	b.ask(201, SessionRequest{Won: b.View.ElectorsVersion})
	b.hear("b", 2).Restarted, b.hear("c", 3).Restarted = true, true
	if v := b.next(t); v.Quarantine == 0 || v.Leader != 0 {
		t.Fatalf("the view is %+v", v)
	}
}

func TestARestartIsNotedByAMajority(t *testing.T) {
	b := newBoard()
	b.hear("c", 3).Restarted = true
	if got, all := b.Acceptors(); !all || !slices.Equal(got, peer.Voters{1, 2}) {
		t.Errorf("of three, it takes %v (all of them: %v), want the two that kept running", got, all)
	}
	two := *b.View
	two.Members = []view.Member{two.Members[0], two.Members[2]}
	b.install(&two)
	if got, all := b.Acceptors(); !all || !slices.Equal(got, peer.Voters{1, 3}) {
		t.Errorf("of two, it takes %v (all of them: %v), want both", got, all)
	}
}
