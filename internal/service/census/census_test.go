package census

import (
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

// The members 1 to 3 are the witnesses. The others are clients, and so can't reach each other.
const asker, holder alg.Session = 4, 5

type cluster struct {
	t        *testing.T
	view     view.View
	nodes    map[alg.Session]*Bureau
	weights  map[alg.Session]uint16 // of the holder, as each node knows it; a witness with none can't tell
	inFlight []func()
}

func newCluster(t *testing.T, weights map[alg.Session]uint16) *cluster {
	c := &cluster{t: t, nodes: make(map[alg.Session]*Bureau), weights: weights}
	c.view.Sessions = []view.Session{{ID: 1, Store: 1}, {ID: 2, Store: 2}, {ID: 3, Store: 3}, {ID: asker}, {ID: holder}}
	for _, s := range c.view.Sessions {
		c.nodes[s.ID] = New(Config{
			Witnesses: func(string) ([]alg.Session, int) { return []alg.Session{1, 2, 3}, 2 },
			Shares: func(string) ([]alg.Share, bool) {
				weight, known := c.weights[s.ID]
				if weight == 0 {
					return nil, known
				}
				return []alg.Share{{Session: asker, Weight: 9}, {Session: holder, Weight: weight}}, true
			},
			Weigh: func(alg.Request) uint16 { return c.weights[s.ID] },
			Send: func(to alg.Session, m control.Message) {
				if s.ID < asker || to < asker {
					c.inFlight = append(c.inFlight, func() { c.nodes[to].Receive(s.ID, m) })
				}
			},
		})
	}
	c.install()
	return c
}

func (c *cluster) install() {
	v := c.view
	for _, s := range v.Sessions {
		c.nodes[s.ID].Install(&v, s.ID)
	}
}

func (c *cluster) run() {
	for again := true; again; again = len(c.inFlight) > 0 {
		for ; len(c.inFlight) > 0; c.inFlight = c.inFlight[1:] {
			c.inFlight[0]()
		}
		for _, s := range c.view.Sessions {
			c.nodes[s.ID].Work(100)
		}
	}
}

func (c *cluster) learn(witness alg.Session, weight uint16) {
	c.weights[witness] = weight
	c.nodes[witness].Review("n")
}

// expect checks the holder's weight: 0 if it is not listed, and -1 if the census is not complete.
func (c *cluster) expect(census *Census, weight int) {
	c.t.Helper()
	c.run()
	var want []alg.Share
	if weight > 0 {
		want = []alg.Share{{Session: holder, Weight: uint16(weight)}}
	}
	if got, known := census.Shares(); known != (weight >= 0) || !slices.Equal(got, want) {
		c.t.Fatalf("the shares are %v (known: %v), want the weight %d", got, known, weight)
	}
}

func TestASessionHasTheLowestWeightThatAQuorumGives(t *testing.T) {
	c := newCluster(t, map[alg.Session]uint16{1: 0})
	census := c.nodes[asker].Start("n", func() {})
	c.expect(census, -1)
	c.learn(2, 5)
	c.expect(census, 5)
	c.learn(3, 3)
	c.expect(census, 3)
	c.learn(3, 0)
	c.expect(census, 0)
}

func TestOnlyASessionItselfConfirmsItsWeight(t *testing.T) {
	c := newCluster(t, map[alg.Session]uint16{1: 5, 2: 5, holder: 2})
	census := c.nodes[asker].Start("n", func() {})
	c.expect(census, 5)
	before := census.Confirm(true)
	c.expect(census, 2)
	if after := census.Confirm(true); before != 0 || after != 2 || len(c.inFlight) > 0 {
		t.Errorf("%d was confirmed, and then %d, with %d more messages", before, after, len(c.inFlight))
	}
}

func TestAnswersOfAnEarlierEpochDoNotCount(t *testing.T) {
	c := newCluster(t, map[alg.Session]uint16{1: 0})
	census := c.nodes[asker].Start("n", func() {})
	c.expect(census, -1)
	c.weights = map[alg.Session]uint16{2: 0}
	c.view.Epoch++
	c.install()
	c.expect(census, -1)
	c.learn(3, 1)
	c.expect(census, 1)
}

func TestAQuestionEndsWithItsCensusOrItsAsker(t *testing.T) {
	c := newCluster(t, map[alg.Session]uint16{1: 1, 2: 1})
	c.nodes[asker].Start("n", func() {}).Stop()
	c.nodes[holder].Start("m", func() {})
	c.run()
	c.view.Sessions = c.view.Sessions[:4]
	c.install()
	c.run()
	for _, s := range c.view.Sessions {
		if n := c.nodes[s.ID].Remembered(); n > 0 {
			t.Errorf("%d remembers %d entries", s.ID, n)
		}
	}
}
