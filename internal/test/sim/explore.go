package sim

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
)

// longestTTL is that of any node in an exploration. Founders wait for it.
const longestTTL = 4800 * time.Millisecond

// An exploration is one random run: a workload under faults, then healing, then a
// demand for progress and a clean finish.
type exploration struct {
	*World
	clients    bool // can lock
	names      []string
	maxNodes   int
	operations []*Operation
	certain    []fault // a storm has these, whichever others it draws
	rough      bool    // faults are being drawn
	busy       bool    // callers are calling
	jobs       bool    // some of them call Once
	scheduled  bool    // or Every
	wiped      bool
	burst      bool // a slow link has been flooded

	nesting bool // some callers make calls under their holds, and lead a role that all nodes watch
	watches []*RoleWatch
	shards  *shardLoad

	movedAt, calmAt time.Duration

	shared, try, impatient, lingering float64
	several, counted, revoking        float64
	repeating                         float64
	sizes                             []int // that callers give the semaphore
	think, hold                       time.Duration
}

// Explore runs the world that a seed describes, and returns it. Consecutive seeds
// go through every pairing of algorithm and election. One in eight has a registry.
func Explore(seed uint64, log io.Writer) *World {
	cfg, registry := drawConfig(seed)
	cfg.Log = log
	if registry {
		return exploreFleet(cfg)
	}
	backend, _ := catalog.Lookup(cfg.Settings)
	x := &exploration{clients: backend.Clients, rough: true, busy: true, World: New(cfg)}
	x.logf("seed %d: %d members, %+v", seed, x.Members, x.Settings)
	x.startWorkload()
	switch kind := x.rand.IntN(64); {
	case kind < 1:
		disasters{x}.foundUnderEarlierClocks()
	case kind < 9:
		disasters{x}.loseDisks()
	case kind < 17:
		disasters{x}.goBackInTime()
	case kind < 33 && x.Members >= 3:
		x.oneFaultAtATime()
	default:
		disasters{x}.setClocks()
		x.storm(x.commonFaults(), x.memberFaults())
	}
	x.recover()
	x.finish()
	return x.World
}

// drawConfig, like the other draws, favours small and short runs. They reach each rare path more
// often for the time that they take.
func drawConfig(seed uint64) (cfg Config, registry bool) {
	r := rand.New(rand.NewPCG(seed, 0))
	backend := catalog.Backends[seed%uint64(len(catalog.Backends))]
	method := catalog.Elections[seed/uint64(len(catalog.Backends))%uint64(len(catalog.Elections))]
	cfg = Config{
		Seed: seed, Drift: r.IntN(4) > 0, Wire: r.IntN(64) == 0,
		Members: cmp.Or([16]int{1, 1, 2, 2, 4, 5}[r.IntN(16)], 3),
		Settings: view.Settings{
			Algorithm: backend.Name, Election: method.Name, Replicas: []int{1, 2, 3, 3, 3, 3, 5}[r.IntN(7)],
		},
		Range:  cmp.Or([8]int64{6 * view.Step, 32 * view.Step}[r.IntN(8)], view.DefaultRange),
		Wait:   longestTTL,
		Packet: [8]int{1, 2}[r.IntN(8)],

		Preemption: r.IntN(4) == 0, Waited: r.IntN(16) > 0,
	}
	return cfg, backend.Clients && r.IntN(4) == 0
}

func (x *exploration) drawWorkload() {
	for i := range pick(x.World, 1, 1, 1, 2, 2, 3, 3, 8) {
		x.names = append(x.names, fmt.Sprint("name", i+x.rand.IntN(8)*3))
	}
	x.shared, x.try, x.impatient = pick(x.World, 0, 0, 0.3, 0.8), pick(x.World, 0, 0.1, 0.4), pick(x.World, 0, 0.1, 0.5)
	x.think = x.TTL / pick[time.Duration](x.World, 1, 3, 8, 16)
	x.hold = x.TTL / pick[time.Duration](x.World, 2, 16, 64, 256)
	x.lingering, x.nesting = pick(x.World, 0, 0.02, 0.2), x.chance(0.2)
	x.shards = drawShardLoad(x)
	x.jobs, x.scheduled = x.chance(0.15), x.chance(0.05)
	x.several, x.counted = pick(x.World, 0, 0, 0, 0.3), pick(x.World, 0, 0, 0, 0, 0, 0, 0.2, 0.7)
	x.revoking, x.repeating = pick(x.World, 0, 0, 0, 0.1), pick(x.World, 0, 0, 0.6)
	x.sizes = pick(x.World, []int{1}, []int{2}, []int{3}, []int{5}, []int{2, 3})
}

func (x *exploration) startWorkload() {
	x.drawWorkload()
	for range pick(x.World, 0, 0, 0, 1, 1, 2) {
		pick(x.World, x.NewClient, x.NewClient, x.NewReplica)()
	}
	x.maxNodes = min(len(x.Nodes)+pick(x.World, 1, 1, 2, 5), 8)
	standing := pick(x.World, 0, 0.5, 1)
	for _, n := range x.Nodes {
		x.employ(n)
		if x.chance(standing) {
			x.campaign(n)
		}
	}
}

// employ gives a node callers, for all its processes.
func (x *exploration) employ(n *Node) {
	if !n.Client || x.clients {
		for range pick(x.World, 1, 1, 2) + len(x.names)/4 {
			x.work(n)
		}
		if x.nesting {
			x.nest(n)
		}
		jobLoad{x}.employ(n)
		x.shards.employ(n)
	}
	if x.nesting {
		x.watchRoles(n, nil)
	}
}

func (x *exploration) work(n *Node) {
	think := x.think
	if x.chance(x.repeating) {
		think = 10 * time.Millisecond // soon enough, as a rule, for the node to keep its claim
	}
	x.After(x.upTo(think), func() {
		if !x.busy || n.proc == nil && n.replica != nil {
			return
		}
		if n.proc == nil {
			x.work(n)
			return
		}
		c := x.drawCall(n)
		c.Decided = func() {
			hold := x.upTo(x.hold)
			if x.chance(x.repeating) {
				hold = x.upTo(4 * time.Millisecond)
			}
			if x.rough && x.chance(x.lingering) {
				hold = x.upTo(3 * x.TTL) // to be there when faults strike
			}
			if x.chance(0.2) {
				c.Watch()
			}
			if c.Token == 0 {
				hold = 0
			} else if x.rough && x.chance(x.revoking) {
				x.After(x.upTo(2*hold), func() { x.revoke(c) })
			}
			x.After(hold, func() {
				c.Unlock()
				x.work(n)
			})
		}
		if x.chance(x.impatient) {
			patience := x.upTo(pick(x.World, 4*x.Delay+x.Jitter, x.TTL))
			x.After(patience/2, func() { c.proc.do(func() { c.proc.Service.Inquire(&c.call) }) })
			x.After(patience, c.Unlock)
		}
	})
}

func (x *exploration) drawCall(n *Node) *Call {
	switch name, size := pick(x.World, x.names...), pick(x.World, x.sizes...); {
	case x.chance(x.counted):
		return n.Acquire(x.names[0], size, pick(x.World, 1, 1, 1+x.rand.IntN(size)), x.chance(x.try))
	case x.chance(x.several):
		return n.LockAll(name, pick(x.World, x.names...), pick(x.World, x.names...))
	default:
		return n.Call(alg.Request{Name: name, Try: x.chance(x.try), Shared: x.chance(x.shared)})
	}
}

func (x *exploration) revoke(c *Call) {
	if running := x.running(); len(running) > 0 {
		pick(x.World, running...).Revoke(c)
	}
}

// running returns the nodes that are up and part of the cluster.
func (x *exploration) running() []*Node {
	return slices.DeleteFunc(slices.Clone(x.Nodes), func(n *Node) bool {
		return n.proc == nil || !n.Client && x.view.Member(n.ID) == nil
	})
}
