package holdup

import (
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/ring"
)

// A cluster has the members a, b and c, whose processes and sessions are 1, 2 and 3.
type cluster struct {
	*Tracker
	Facts
	silent peer.Incarnation
}

func newCluster(replicas int) *cluster {
	ids := []string{"a", "b", "c"}
	c := &cluster{
		Facts: Facts{View: new(view.View), Roster: &alg.Roster{Ring: ring.New(ids, 8)}, Coordinators: replicas},
	}
	c.Tracker = New(func(p peer.Incarnation) bool { return p != c.silent })
	for i, id := range ids {
		s := alg.Session(i + 1)
		c.View.Members = append(c.View.Members, view.Member{ID: id})
		c.View.Sessions = append(c.View.Sessions, view.Session{ID: s, Incarnation: peer.Incarnation(s), Node: id})
		c.Roster.Peers = append(c.Roster.Peers, alg.Peer{ID: id, Session: s})
		c.Roster.Seats = append(c.Roster.Seats, alg.Seat{ID: id, Session: s})
	}
	return c
}

func TestAHoldupIsWhatNoMajorityOutvotes(t *testing.T) {
	dead := func(c *cluster) { c.silent = 3 }
	andAt2 := func(r Notice) func(*cluster) {
		return func(c *cluster) {
			dead(c)
			c.Heard(2, r, nil)
		}
	}
	for what, test := range map[string]struct {
		replicas int
		fault    func(*cluster)
		want     string
	}{
		"nothing":           {1, func(*cluster) {}, ""},
		"outvoted":          {3, dead, ""},
		"one of two":        {2, dead, `some names are held up: "c" does not answer`},
		"a coordinator":     {1, dead, `some names are held up: "c" does not answer`},
		"one who is needed": {0, dead, `no name can be granted: "c" does not answer`},
		"relayed": {0, func(c *cluster) {
			dead(c)
			c.Heard(2, Notice{}, []peer.Incarnation{3})
		}, ""},
		"restarted": {
			1, func(c *cluster) { c.View.Members[0].Latest = 9 }, `some names are held up: "a" has restarted`,
		},
		"down": {1, func(c *cluster) { c.Roster.Seats[0].Session = 0 }, `some names are held up: "a" is down`},
		"abstaining": {
			3, andAt2(Notice{Awaits: "x\n", Shut: true}), `no name can be granted: a handover waits for "x\n"`,
		},
		"a few":     {3, andAt2(Notice{Awaits: "x", Known: true}), `some names are held up: a handover waits for "x"`},
		"stalled":   {3, andAt2(Notice{Stalled: true}), `some names are held up: "b" has a stalled`},
		"no tokens": {3, func(c *cluster) { c.NoTokens = true }, "no name can be granted: the range of tokens"},
	} {
		c := newCluster(test.replicas)
		test.fault(c)
		h := c.Find(c.Facts, "")
		if got := h.String(); !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", what, got, test.want)
		}
		c.Review(time.Second, c.Facts)
		if some, all := c.Lasted(time.Second); (some > 0) != (h.Why != "") || (all > 0) != h.All {
			t.Errorf("%s: it has lasted %v for some names and %v for all", what, some, all)
		}
	}
}

func TestANameIsHeldUpOnlyByItsOwnCoordinators(t *testing.T) {
	c := newCluster(1)
	c.silent = 3
	for _, name := range strings.Split("abcdefghijklmnop", "") {
		if h := c.Find(c.Facts, name); (h.Why != "") != (c.Roster.Owner(name) == 3) {
			t.Errorf("%s of session %d has the holdup %q", name, c.Roster.Owner(name), h)
		}
	}
}
