package hostile

import (
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/test/sim"
)

// A cluster is the members a, b and c and two clients, on a faultless and instant network.
type cluster struct {
	*sim.World
	t *testing.T
}

// run lets d pass, in which no promise may be broken and no honest node may stop.
func (c cluster) run(d time.Duration) {
	c.t.Helper()
	c.Drain(d)
	must(c.t, c.Err())
	for _, n := range c.Nodes[:4] {
		if n.Machine() == nil || n.Machine().Stopped() != nil {
			c.t.Fatalf("%s has stopped", n.ID)
		}
	}
}

func (c cluster) await(what string, done func() bool) {
	c.t.Helper()
	limit := c.Now() + 20*ttl
	for c.run(0); !done(); c.run(ttl / 50) {
		if c.Now() > limit {
			c.t.Fatalf("still waiting for %s", what)
		}
	}
}

func (c cluster) inject(to *sim.Node, frame []byte) {
	c.Inject(to, frame)
	c.run(0)
}

// incarnation returns that of a node which has joined.
func (c cluster) incarnation(n *sim.Node) peer.Incarnation {
	return c.View().Session(n.Machine().Session()).Incarnation
}

// withstand runs mischief while one node holds a lock and another waits for it.
// The rogue is a client that has joined. Nothing may change for the others, and
// once the rogue has died they must go on as usual.
func withstand(t *testing.T, backend alg.Backend, election string, mischief func(c cluster, rogue *sim.Node)) cluster {
	c := cluster{sim.New(sim.Config{
		Members: 3, TTL: ttl, Range: clockRange, Wire: true, Preemption: true,
		Settings: view.Settings{Algorithm: backend.Name, Election: election, VirtualNodes: 8},
	}), t}
	client, rogue := c.NewClient(), c.NewClient()
	c.Nodes[2].Stand(true) // or the rogue could lead by right; with preemption, any election could still depose it
	c.Settle()
	c.Delay, c.DiskDelay = 0, 0
	holder, waiter, honest := c.Nodes[0], c.Nodes[1], c.Nodes[:4]
	if backend.Clients {
		holder = client
	}
	held := holder.Lock(heldName)
	c.await("the first grant", held.Held)
	wanted, before := waiter.Lock(heldName), c.View()
	c.run(0)

	mischief(c, rogue)

	if m := rogue.Machine(); m == nil || m.Stopped() != nil {
		t.Fatal("the rogue has stopped")
	}
	rogue.Crash()
	c.await("the rogue's sessions to end", func() bool { return len(waiter.Machine().View().Sessions) == len(honest) })
	for _, n := range honest {
		if s := n.Machine().Session(); !before.Has(s) || n.Leader().Term != before.Term {
			t.Fatalf("%s has the session %d and the leader %+v; the view was %+v", n.ID, s, n.Leader(), before)
		}
	}
	if !held.Held() || wanted.Token != 0 {
		t.Fatalf("the holder's lock ended with %v, and the waiter has the token %d", held.Err, wanted.Token)
	}
	held.Unlock()
	c.await("the waiter's turn", wanted.Held)
	if wanted.Token <= held.Token {
		t.Fatalf("the token %d follows %d", wanted.Token, held.Token)
	}
	for number := c.View().Number; c.View().Number == number; {
		wanted.Unlock()
		wanted = waiter.Lock(heldName)
		c.await("a new range of tokens", wanted.Held)
	}
	return c
}

func encode[T any](t *testing.T, v *T) []byte {
	data, err := codec.Marshal(v)
	must(t, err)
	return data
}

func FuzzNonsense(f *testing.F) {
	for seed := range 48 {
		f.Add(uint8(seed), randomTape(uint64(seed), 6000))
	}
	f.Fuzz(func(t *testing.T, setup uint8, tape []byte) {
		backend := catalog.Backends[int(setup)%len(catalog.Backends)]
		election := catalog.Elections[int(setup/4)%len(catalog.Elections)]
		withstand(t, backend, election.Name, func(c cluster, rogue *sim.Node) {
			own := c.incarnation(rogue)
			for g := (&generator{tape: tape}); len(g.tape) > 0; {
				target := pick(g, c.Nodes[:4]...)
				g.view, g.from = target.Machine().View(), own
				switch g.choose(8) {
				case 0:
					c.run(ttl / 50)
				case 1, 2, 3: // over the rogue's link, and so in order
					rogue.Post(target, g.message())
					c.run(0)
				default:
					g.from = pick(g, own, stranger, stranger<<1)
					e := g.envelope()
					if g.from == own && e.Leave != 0 && e.Leave == rogue.Machine().Session() {
						rogue.EndLease() // the members rightly take its word
					}
					c.inject(target, encode(t, e))
				}
			}
		})
	})
}

// hollowPacket returns an envelope whose entries are each a single nil, so that it
// is within the codec's limits only as it arrives.
func hollowPacket(cluster uint64, to peer.Incarnation) []any {
	// The codec counts 200,000 values, and the member adds the fields that are left out here.
	data := []any{to, false, 0, nil, 0, []any{uint64(stranger + 1), 0, 0, 0, make([]any, 199_978)}}
	return []any{[]any{uint64(stranger)}, cluster, 0, 0, 0, 0, nil, data}
}

func TestNonsenseThatChanceRarelyFinds(t *testing.T) {
	cases := map[string]func(v *view.View) wire.Envelope{
		"the last ballot": func(v *view.View) wire.Envelope {
			last := paxos.Ballot{Round: math.MaxUint64, Proposer: math.MaxUint64}
			prepare := &wire.Paxos{Phase: paxos.Prepare, Instance: v.Number + 1, Ballot: last}
			return wire.Envelope{From: peer.Process{Store: 7}, Paxos: prepare}
		},
		"a spent range in the last view": func(*view.View) wire.Envelope {
			ping := &wire.Ping{Session: stranger + 1, TTL: ttl, Request: membership.SessionRequest{ClockLow: true}}
			return wire.Envelope{View: math.MaxUint64, Ping: ping}
		},
		"a resignation for the leader": func(v *view.View) wire.Envelope {
			ping := &wire.Ping{Session: v.Leader, TTL: ttl, Request: membership.SessionRequest{Resigned: v.Term}}
			return wire.Envelope{Ping: ping}
		},
		"an eviction from the last view": func(*view.View) wire.Envelope {
			evict := &membership.AdminRequest{Kind: membership.Evict, ID: "a", Version: math.MaxUint64}
			return wire.Envelope{Admin: evict}
		},
		"an address that no view can hold": func(v *view.View) wire.Envelope {
			addr := strings.Repeat("x", 1<<20)
			add := &membership.AdminRequest{Kind: membership.Add, ID: "a", Addr: addr, Version: v.MembersVersion}
			return wire.Envelope{Admin: add}
		},
	}
	for name, nonsense := range cases {
		t.Run(name, func(t *testing.T) {
			withstand(t, catalog.Backends[0], "bully", func(c cluster, _ *sim.Node) {
				v := c.View()
				e := nonsense(v)
				e.Cluster, e.From.Incarnation = v.Cluster, stranger
				for _, m := range c.Nodes[:3] {
					c.inject(m, encode(t, &e))
				}
			})
		})
	}
	// A client can't tell a view from the past from the next one, if it lags.
	t.Run("a view relayed to a client", func(t *testing.T) {
		withstand(t, catalog.Backends[0], "bully", func(c cluster, _ *sim.Node) {
			v := *c.View()
			v.Number++
			v.Epoch, v.ElectorsVersion, v.Sessions = v.Number, v.Number, nil
			v.Floor, v.Ceiling = v.Ceiling, 2*v.Ceiling-v.Floor
			data := &wire.Data{To: c.incarnation(c.Nodes[3]), News: &v}
			e := wire.Envelope{From: peer.Process{Incarnation: stranger}, Cluster: v.Cluster, Data: data}
			e.Data.Packet.From = stranger + 1
			c.inject(c.Nodes[0], encode(t, &e))
		})
	})
	t.Run("a packet too large to relay", func(t *testing.T) {
		withstand(t, catalog.Backends[0], "bully", func(c cluster, _ *sim.Node) {
			e := hollowPacket(c.View().Cluster, c.incarnation(c.Nodes[1]))
			c.inject(c.Nodes[0], encode(t, &e))
		})
	})
}

// futureData returns a message from a view that never comes.
func futureData(to peer.Incarnation, name string) *wire.Data {
	d := &wire.Data{To: to, View: math.MaxUint64}
	d.Packet.Messages = [][]byte{[]byte(name)}
	return d
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the first only moves pooled objects aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestRepeatedNonsenseIsNotKept(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	withstand(t, catalog.Backends[0], "bully", func(c cluster, _ *sim.Node) {
		target, before := c.Nodes[0], liveHeap()
		for i := range uint64(64) {
			for _, e := range []wire.Envelope{
				{Data: futureData(c.incarnation(target), large)},
				{Admin: &membership.AdminRequest{Kind: membership.Add, Addr: large, Serial: i}},
			} {
				e.Cluster, e.From.Incarnation = c.View().Cluster, stranger
				c.inject(target, encode(t, &e))
			}
		}
		if grown := liveHeap() - before; grown > 16<<20 {
			t.Errorf("128 MiB of nonsense left %d MiB behind", grown>>20)
		}
	})
}
