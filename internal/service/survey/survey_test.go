package survey

import (
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A cluster is the members 1 and 2 and the clients 3 and 4. Each holds one lock, with
// its session as the token, and has held it for 5 by a clock of its own.
type cluster struct {
	view     *view.View
	nodes    map[alg.Session]*Surveys // the running ones
	inFlight []func()
	answers  [][]locks.Holder
	census   census
}

// A census stands for all of them, and is complete once the test has said whom it finds.
type census struct {
	locks.Census
	found   []alg.Share
	changed func()
	running int
}

func (c *census) Shares() ([]alg.Share, bool) { return c.found, c.found != nil }
func (c *census) Stop()                       { c.running-- }

func (c *census) start(_ string, changed func()) locks.Census {
	c.changed, c.running = changed, c.running+1
	return c
}

func (c *census) find(s alg.Session) {
	c.found = []alg.Share{{Session: s}}
	c.changed()
}

type oneLock locks.Holder

func (l oneLock) List(_ string, _ bool, visit func(locks.Holder)) compact.Task {
	return func() bool {
		visit(locks.Holder(l))
		return false
	}
}

func (l oneLock) Revoke(_ string, token int64, done func([]locks.Holder)) compact.Task {
	return func() bool {
		done(slices.DeleteFunc([]locks.Holder{locks.Holder(l)}, func(h locks.Holder) bool { return h.Token != token }))
		return false
	}
}

func newCluster() *cluster {
	c := &cluster{nodes: make(map[alg.Session]*Surveys), view: &view.View{
		Members: []view.Member{{ID: "a", Store: 1}, {ID: "b", Store: 2}},
		Sessions: []view.Session{
			{ID: 1, Store: 1, Node: "a"}, {ID: 2, Store: 2, Node: "b"}, {ID: 3, Node: "x"}, {ID: 4, Node: "y"},
		},
	}}
	for _, s := range c.view.Sessions {
		now := 100 * peer.Time(s.ID)
		c.nodes[s.ID] = New(Config{
			Now: func() peer.Time { return now }, Reaches: func(s peer.StoreID) bool { return s == 1 },
			Calls: oneLock{Name: "n", Token: int64(s.ID), Since: now - 5}, Census: c.census.start,
			Send: func(to alg.Session, m control.Message) {
				c.inFlight = append(c.inFlight, func() {
					if n := c.nodes[to]; n != nil {
						n.Receive(s.ID, m)
						n.Work(10)
					}
				})
			},
		})
	}
	c.drop(0)
	return c
}

// drop installs a view without a session.
func (c *cluster) drop(dead alg.Session) {
	next := *c.view
	next.Sessions = slices.DeleteFunc(slices.Clone(next.Sessions), func(s view.Session) bool { return s.ID == dead })
	c.view = &next
	for _, s := range next.Sessions {
		c.nodes[s.ID].Install(c.view, s.ID)
	}
}

func (c *cluster) start(by alg.Session) (cancel func() ([]locks.Holder, []string)) {
	return c.nodes[by].Start(Query{}, func(h []locks.Holder) { c.answers = append(c.answers, h) })
}

// expect delivers everything, and checks the tokens of all answers so far.
func (c *cluster) expect(t *testing.T, want ...int64) {
	t.Helper()
	for ; len(c.inFlight) > 0; c.inFlight = c.inFlight[1:] {
		c.inFlight[0]()
	}
	var got []int64
	for _, h := range slices.Concat(c.answers...) {
		got = append(got, h.Token)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the tokens are %v, want %v", got, want)
	}
}

func TestEveryHolderIsListedByTheAskersClock(t *testing.T) {
	for _, by := range []alg.Session{2, 3} {
		c := newCluster()
		c.start(by)
		c.expect(t, 1, 2, 3, 4)
		for _, h := range c.answers[0] {
			if h.Since != 100*peer.Time(by)-5 {
				t.Errorf("%d is told %+v", by, h)
			}
		}
	}
}

func TestASurveyWaitsForTheSilentUntilTheyAreDropped(t *testing.T) {
	for silent, want := range map[alg.Session][]int64{4: {1, 2, 3}, 1: {2, 3, 4}} { // 1 is the hub
		c := newCluster()
		delete(c.nodes, silent)
		c.start(3)
		c.expect(t)
		c.drop(silent)
		c.expect(t, want...)
	}
}

func TestASlowSurveyNamesTheSilent(t *testing.T) {
	for _, by := range []alg.Session{2, 3} {
		for silent, want := range map[alg.Session]string{4: "y", 1: "a"} { // 1 is the client's hub
			c := newCluster()
			delete(c.nodes, silent)
			cancel := c.start(by)
			for range 2 {
				c.expect(t)
				for _, n := range c.nodes {
					n.Tick()
				}
			}
			c.expect(t)
			if _, awaited := cancel(); !slices.Equal(awaited, []string{want}) {
				t.Errorf("%d waits for %q, want %q", by, awaited, want)
			}
		}
	}
}

func TestAHubThatIsBehindAsksTheSessionsThatItLearnsOf(t *testing.T) {
	c := newCluster()
	behind := *c.view
	behind.Sessions = behind.Sessions[:3]
	c.nodes[1].Install(&behind, 1)
	c.start(1)
	c.inFlight[0]() // it asks those that it knows
	c.inFlight = c.inFlight[1:]
	c.nodes[1].Install(c.view, 1) // as it must before it handles the other member's answer
	c.expect(t, 1, 2, 3, 4)
}

func (c *cluster) startForOneName(by alg.Session) {
	c.nodes[by].Start(Query{Name: "n"}, func(h []locks.Holder) { c.answers = append(c.answers, h) })
}

func TestASurveyOfOneNameAsksWhomItsCensusFinds(t *testing.T) {
	c := newCluster()
	delete(c.nodes, 2)
	c.startForOneName(3)
	c.expect(t)
	c.census.find(4)
	c.expect(t, 1, 3, 4) // with the hub and the asker
}

func TestASurveyWhoseCensusIsHeldUpAsksEveryone(t *testing.T) {
	for _, silent := range []alg.Session{0, 2} {
		c := newCluster()
		delete(c.nodes, silent)
		c.startForOneName(1)
		c.expect(t)
		c.nodes[1].Tick()
		c.nodes[1].Tick()
		if silent == 0 {
			c.expect(t, 1, 2, 3, 4)
		} else {
			c.expect(t)
			c.census.find(4)
			c.expect(t, 1, 3, 4)
		}
		if c.census.running != 0 {
			t.Errorf("%d censuses are left", c.census.running)
		}
	}
}

func TestACancelledSurveyLeavesNothing(t *testing.T) {
	c := newCluster()
	c.start(3)()
	c.expect(t)
	for s, n := range c.nodes {
		if len(n.own)+len(n.collections) > 0 || n.Behind() {
			t.Errorf("%d keeps %+v", s, n)
		}
	}
}

func TestASurveyOfOneNameWaitsOutAQuarantine(t *testing.T) {
	c := newCluster()
	c.view.Quarantine = 1
	c.startForOneName(1)
	c.expect(t)
	c.census.find(3)
	c.expect(t)
	c.view.Quarantine = 0
	c.drop(0)
	c.expect(t, 1, 3)
}

func TestARevocationThatEveryoneWasAskedForAwaitsEveryone(t *testing.T) {
	c := newCluster()
	hub := c.nodes[1]
	hub.Start(Query{Name: "n", Revoke: 9}, func(h []locks.Holder) { c.answers = append(c.answers, h) })
	c.expect(t)
	delete(c.nodes, 4)
	hub.Tick()
	hub.Tick()
	c.census.find(3)
	if c.expect(t); len(c.answers) > 0 {
		t.Error("it ended without an answer from a node that may have revoked")
	}
}
