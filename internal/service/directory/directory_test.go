package directory

import (
	"math/rand/v2"
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// Sessions below 100 are members'.
const (
	publisher alg.Session = 100 + iota
	watcher
)

type route struct{ from, to alg.Session }

// A cluster starts with the members 1, 2 and 3 and two clients. Each route delivers in order, unless it is stalled.
type cluster struct {
	t       *testing.T
	nodes   map[alg.Session]*Directory[string]
	live    []alg.Session
	routes  []route
	queues  map[route][]*Message[string]
	stalled map[route]bool

	changes   []string // that the watcher was told of
	confirmed []int64
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		t:       t,
		nodes:   make(map[alg.Session]*Directory[string]),
		queues:  make(map[route][]*Message[string]),
		stalled: make(map[route]bool),
	}
	c.install(1, 2, 3, publisher, watcher)
	return c
}

func (c *cluster) install(live ...alg.Session) {
	v := new(view.View)
	c.live = slices.Sorted(slices.Values(live))
	for _, s := range c.live {
		v.Sessions = append(v.Sessions, view.Session{ID: s})
		if s < 100 {
			v.Sessions[len(v.Sessions)-1].Store = peer.StoreID(s)
			v.Members = append(v.Members, view.Member{Store: peer.StoreID(s)})
		}
	}
	for _, s := range c.live {
		if c.nodes[s] == nil {
			c.nodes[s] = c.start(s)
		}
		c.nodes[s].Install(v, s)
	}
}

func (c *cluster) start(s alg.Session) *Directory[string] {
	return New(Config[string]{
		Limit: 4, Valid: func(key string, _ *string) bool { return len(key) < 8 },
		Send: func(to alg.Session, m *Message[string]) {
			r := route{s, to}
			if c.queues[r] = append(c.queues[r], m); !slices.Contains(c.routes, r) {
				c.routes = append(c.routes, r)
			}
		},
		Changed: func(e Entry[string], there bool) {
			c.changes = append(c.changes, map[bool]string{true: "+", false: "-"}[there]+*e.Value)
		},
		Stands:    func(v *string) bool { return *v != "stale" },
		Confirmed: func(_ ID, serial int64) { c.confirmed = append(c.confirmed, serial) },
	})
}

func (c *cluster) deliver(r route) bool {
	if c.stalled[r] || len(c.queues[r]) == 0 {
		return false
	}
	m := c.queues[r][0]
	if c.queues[r] = c.queues[r][1:]; slices.Contains(c.live, r.from) && slices.Contains(c.live, r.to) {
		c.nodes[r.to].Receive(r.from, m)
	}
	return true
}

func (c *cluster) settle() {
	for again := true; again; {
		again = false
		for _, s := range c.live {
			c.nodes[s].Work(1000)
		}
		for _, r := range c.routes {
			again = c.deliver(r) || again
		}
	}
}

func (c *cluster) publish(value string) ID { return c.nodes[publisher].Publish("k", &value) }

// expect lets messages flow, and checks what the watcher is told.
func (c *cluster) expect(want ...string) {
	c.t.Helper()
	if c.settle(); !slices.Equal(c.changes, want) {
		c.t.Fatalf("the changes are %q, want %q", c.changes, want)
	}
	c.changes = nil
}

func (c *cluster) expectEmpty() {
	c.t.Helper()
	c.settle()
	for _, s := range c.live {
		d := c.nodes[s]
		mirrors := d.mirror != nil && d.mirror.topics.Len()+d.mirror.accounts.Len() > 0
		if d.records+d.follows.Len()+d.published.Len() > 0 || mirrors {
			c.t.Errorf("%d keeps %+v and %+v", s, d, d.mirror)
		}
	}
}

func TestASilentMemberDelaysNothing(t *testing.T) {
	c := newCluster(t)
	c.stalled[route{3, watcher}] = true
	old := c.publish("old")
	c.settle()
	c.nodes[watcher].Follow("k")
	c.expect("+old")
	c.nodes[publisher].Withdraw(old)
	c.publish("new")
	c.expect("-old", "+new")
	clear(c.stalled)
	c.expect()
}

func TestAMemberThatLagsBringsNothingBack(t *testing.T) {
	c := newCluster(t)
	id := c.publish("a")
	c.settle()
	c.stalled[route{publisher, 3}] = true
	c.nodes[publisher].Withdraw(id)
	c.settle()
	c.nodes[watcher].Follow("k")
	c.expect()
}

func TestEntriesOutliveEveryMemberButNotTheirPublisher(t *testing.T) {
	c := newCluster(t)
	c.nodes[watcher].Follow("k")
	c.publish("a")
	c.expect("+a")
	for first := alg.Session(2); first <= 4; first++ {
		c.install(first, first+1, first+2, publisher, watcher)
		c.expect()
	}
	c.install(4, 5, 6, watcher)
	c.expect("-a")
	c.install(4, 5, 6)
	c.expectEmpty()
}

func TestNewsForAnEarlierFollowingIsIgnored(t *testing.T) {
	c := newCluster(t)
	id := c.publish("a")
	for _, member := range c.live[:3] {
		c.stalled[route{member, watcher}] = true
	}
	c.nodes[watcher].Follow("k")
	c.settle()
	c.nodes[watcher].Unfollow("k")
	c.settle()
	c.nodes[publisher].Withdraw(id)
	c.settle()
	c.nodes[watcher].Follow("k")
	clear(c.stalled)
	c.expect()
}

func TestOnlyAnEntryThatStandsIsConfirmed(t *testing.T) {
	c := newCluster(t)
	c.stalled[route{watcher, 1}] = true
	ids := []ID{c.publish("withdrawn"), c.publish("stale"), c.publish("true")}
	c.nodes[publisher].Withdraw(ids[0])
	for i, id := range ids {
		c.nodes[watcher].Query(id, int64(i))
	}
	if c.settle(); !slices.Equal(c.confirmed, []int64{2, 2}) {
		t.Errorf("confirmed: %v", c.confirmed)
	}
}

func TestASyncAwaitsEveryMember(t *testing.T) {
	c := newCluster(t)
	c.stalled[route{watcher, 3}] = true
	d := c.nodes[watcher]
	serial := d.Sync()
	if c.settle(); d.Synced(serial) {
		t.Error("it is synced with a silent member")
	}
	c.install(1, 2, 4, watcher)
	if c.settle(); !d.Synced(serial) {
		t.Error("it is not synced once that member is replaced")
	}
}

func TestLimits(t *testing.T) {
	c := newCluster(t)
	d := c.nodes[watcher]
	for i, key := range []string{"k", "a", "b", "too long!", "c"} {
		if got := d.Follow(key); got != (i < 4) {
			t.Errorf("following %q: %v", key, got)
		}
	}
	for c.nodes[publisher].Room() > 0 {
		c.publish("a")
	}
	c.publish("past the limit")
	c.nodes[1].Publish("k", new(string))
	if c.settle(); d.records != 4 {
		t.Errorf("the watcher keeps %d entries", d.records)
	}
	if r := c.nodes[2].mirror; r.accounts.Get(publisher).entries.Len() != 4 || r.accounts.Get(watcher).keys.Len() != 3 {
		t.Errorf("a member keeps %+v", r)
	}
}

func TestAFollowerConvergesInAnyOrder(t *testing.T) {
	for seed := range uint64(500) {
		c, r := newCluster(t), rand.New(rand.NewPCG(seed, 0))
		from, to, newest := c.nodes[publisher], c.nodes[watcher], alg.Session(3)
		var want []ID
		for range 200 {
			switch n := r.IntN(40); {
			case n < 2 && from.Room() > 2:
				want = append(want, c.publish("a"))
			case n == 2 && len(want) > 0:
				from.Withdraw(want[0])
				want = want[1:]
			case n == 3:
				to.Unfollow("k")
			case n < 7:
				to.Follow("k")
			case n == 7:
				newest++
				gone := r.IntN(3)
				c.install(append(slices.Delete(slices.Clone(c.live), gone, gone+1), newest)...)
			case n < 16:
				c.nodes[c.live[r.IntN(len(c.live))]].Work(1)
			case len(c.routes) > 0:
				c.deliver(c.routes[r.IntN(len(c.routes))])
			}
			to.cfg.Limit = 100 // a lagging member's entries take room too
		}
		to.Follow("k")
		c.settle()
		var got []ID
		for e := range to.Entries("k") {
			got = append(got, e.ID)
		}
		if slices.SortFunc(got, func(a, b ID) int { return int(a.Serial - b.Serial) }); !slices.Equal(got, want) {
			t.Fatalf("seed %d: it sees %v, want %v", seed, got, want)
		}
		for _, id := range want {
			from.Withdraw(id)
		}
		to.Unfollow("k")
		c.expectEmpty()
	}
}
