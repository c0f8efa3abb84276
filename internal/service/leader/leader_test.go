package leader

import (
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

const (
	low, self, high alg.Session = 1, 2, 3

	term = 100
)

// A fixture is the office of the middle one of three members. Its elections are won by
// whoever a Coordinator message names.
type fixture struct {
	*Office
	t       *testing.T
	view    view.View
	changes []Leader
}

type obedient struct{ alg.Assembly }

func (obedient) Start()                         {}
func (e obedient) Receive(_ int, m alg.Message) { e.Decide(m.Candidates[0]) }

var method = alg.ElectionMethod{New: func(a alg.Assembly) alg.Elector { return obedient{a} }}

// leading returns an office that has won an election and been named.
func leading(t *testing.T, preemptible bool) *fixture {
	f := &fixture{t: t}
	f.Office = New(Config{Preemptible: preemptible, Changed: func(l Leader) { f.changes = append(f.changes, l) }})
	for i, id := range []string{"a", "b", "c"} {
		store := peer.StoreID(i + 1)
		f.view.Members = append(f.view.Members, view.Member{ID: id, Addr: id + ":1", Store: store, Latest: 1})
		f.view.Sessions = append(
			f.view.Sessions,
			view.Session{ID: alg.Session(i + 1), Node: id, Store: store, TTL: time.Second, Joined: 1},
		)
	}
	f.elect(self)
	f.name(self, term)
	f.expect(term, 0)
	return f
}

func (f *fixture) install() {
	v := f.view
	f.Install(&v, self, &method)
	f.Review()
}

// elect holds a new election, as after a change of the electors.
func (f *fixture) elect(winner alg.Session) {
	f.view.Number++
	f.view.ElectorsVersion = f.view.Number
	f.install()
	f.announce(low, f.view.Number, int(winner-low))
}

func (f *fixture) announce(from alg.Session, sentIn uint64, ranks ...int) {
	f.Receive(from, sentIn, alg.Message{Kind: alg.Coordinator, Candidates: ranks})
	f.Review()
}

func (f *fixture) name(leader alg.Session, term int64) {
	f.view.Number++
	f.view.Leader, f.view.Term = leader, term
	f.install()
}

// expect checks the term that the node says it leads, or 0, and the last that it has resigned.
func (f *fixture) expect(leads, resigned int64) {
	f.t.Helper()
	f.Review()
	var got int64
	if l := f.changes[len(f.changes)-1]; l.Self {
		got = l.Term
	}
	if _, gotResigned := f.Requests(); got != leads || gotResigned != resigned {
		f.t.Fatalf("it leads term %d and has resigned %d, want %d and %d", got, gotResigned, leads, resigned)
	}
}

func TestALeaderWithNoWorkGivesWayAtOnce(t *testing.T) {
	f := leading(t, false)
	f.elect(high)
	f.expect(0, term)
	f.name(high, term+1)
	if got, want := f.changes[len(f.changes)-1], (Leader{ID: "c", Addr: "c:1", Term: term + 1}); got != want {
		t.Errorf("the leader is %+v, want %+v", got, want)
	}
}

// Terms can fall when a cluster is founded again under clocks that were put back.
func TestATermOfAnEndedSessionResignsNoLowerOne(t *testing.T) {
	for _, stepDownFirst := range []bool{false, true} {
		f := leading(t, false)
		if f.BeginWork(); stepDownFirst {
			f.EndWork()
			f.expect(0, term)
		}
		f.End()
		f.EndWork()
		f.name(self, term-1)
		f.expect(term-1, 0)
	}
}

func TestALeaderAtWorkStaysAndResignsOnlyOnceThatHasReturned(t *testing.T) {
	f := leading(t, false)
	f.BeginWork()
	f.elect(high)
	f.expect(term, 0)
	f.StepDown()
	f.expect(0, 0)
	f.EndWork()
	f.expect(0, term)
}

func TestAPreemptibleLeaderStepsDownAndStillWaitsForItsWork(t *testing.T) {
	f := leading(t, true)
	f.BeginWork()
	f.elect(self)
	f.expect(term, 0)
	f.elect(high)
	f.expect(0, 0)
	f.EndWork()
	f.expect(0, term)
}

func TestWorkFromAnEarlierSessionKeepsNoLaterTerm(t *testing.T) {
	f := leading(t, false)
	f.BeginWork()
	f.End()
	f.expect(0, 0)
	f.name(self, term+1)
	f.elect(high)
	f.expect(0, term+1)
}

func TestAWinnerClaimsTheNextTermOnlyOnceItsOwnIsOver(t *testing.T) {
	f := leading(t, false)
	f.BeginWork()
	f.elect(self)
	if won, _ := f.Requests(); won == f.view.ElectorsVersion {
		t.Error("it claims a second term")
	}
	f.EndWork()
	f.expect(0, term)
	if won, _ := f.Requests(); won != f.view.ElectorsVersion {
		t.Error("it claims no further term")
	}
}

func TestAClosedOfficeLeadsNoMore(t *testing.T) {
	f := leading(t, false)
	f.Close()
	f.name(self, term+1)
	f.expect(0, 0)
}

func TestStaleAndMalformedMessagesDeposeNobody(t *testing.T) {
	f := leading(t, false)
	now := f.view.ElectorsVersion
	f.announce(high, now-1, 2)
	f.announce(high+1, now, 2)
	f.announce(high, now)
	f.announce(high, now, 3)
	f.announce(high, now, -1)
	f.expect(term, 0)
	f.announce(high, now, 2)
	f.expect(0, term)
}

func TestALeaderThatTheViewCallsOutrankedGivesWayUnlessItIsAtWork(t *testing.T) {
	for _, atWork := range []bool{false, true} {
		f := leading(t, false)
		if atWork {
			f.BeginWork()
		}
		f.view.Outranked = true
		f.name(self, term)
		if atWork {
			f.expect(term, 0)
			f.EndWork()
		}
		f.expect(0, term)
	}
}

func TestAClientThatLeadsIsNamedUnlessItIsAnEndedSessionOfThisProcess(t *testing.T) {
	const client = 1 << 40
	f := leading(t, false)
	f.view.LeadingClient = view.Contact{ID: "x", Addr: "x:1"}
	f.name(client, term+1)
	if got, want := f.changes[len(f.changes)-1], (Leader{ID: "x", Addr: "x:1", Term: term + 1}); got != want {
		t.Errorf("the leader is %+v, want %+v", got, want)
	}
	f.name(self-1, term+2)
	if got := f.changes[len(f.changes)-1]; got != (Leader{}) {
		t.Errorf("the leader is %+v, want none", got)
	}
}

// Restored members may go on from a view that names an earlier term of this node's.
func TestAResignedTermDoesNotBeginAgain(t *testing.T) {
	f := leading(t, false)
	for _, ended := range []int64{term, term + 1} {
		f.name(self, ended)
		f.BeginWork()
		f.EndWork()
		f.expect(0, ended)
	}
	f.name(self, term)
	f.expect(0, term+1)
	f.elect(high)
	f.expect(0, term+1)
}
