// Package sim runs the state machines that ship under a false network, disks and
// clocks, and checks the promises at every step.
//
// A World can be scripted. Explore draws one, with its workload and faults, from a
// seed. Either way a run depends on nothing else, so it replays exactly.
package sim

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

// Config describes a cluster at its first start.
type Config struct {
	Seed     uint64
	Members  int           // named a, b, c and so on; from 27 on, m26, m27
	Settings view.Settings // default Lin and Bully, on a small hash ring
	TTL      time.Duration // default 3.2 s
	Range    int64         // the least width of a view's range; default as shipped
	Packet   int           // messages in a packet; default as shipped
	Wait     time.Duration // before a founding; default a TTL
	Drift    bool          // clocks run at rates up to 4.9% apart
	Wire     bool          // envelopes go through the codec, and their bytes are counted
	Log      io.Writer     // gets a trace

	// Waited starts each member with the founding's wait behind it, for as long as there has
	// never been a view. Nothing but heartbeats would happen in that time.
	Waited bool

	// Hosted keeps every member from leading, as under a registry.
	Hosted bool

	// Preemption lets a higher candidate take over from a leader at work.
	Preemption bool
}

// A World is a cluster and all around it. Its exported fields may be changed at
// any time.
type World struct {
	Config
	Network

	// DiskDelay is the longest that a commit takes, and twice the shortest.
	DiskDelay time.Duration

	// OnMessage sees each message of an algorithm or election as it is sent, also
	// from a node to itself. It must not call a Node.
	OnMessage func(from, to *Node, m alg.Message)

	// OnControl is the same for the messages of handovers, tries and surveys.
	OnControl func(from, to *Node, m control.Message)

	// Nodes lists every node that there has been.
	Nodes []*Node

	rand          *rand.Rand
	now           time.Duration
	steps         uint64 // taken by all processes
	events        events
	byIncarnation map[peer.Incarnation]*process
	checker
	jobWorld jobWorld
	fleet    *Fleet // nil without a registry

	// gathering is the chance that a step leaves its messages to a later one.
	gathering float64
	// dawdling is the longest time between two steps of long work. If it is set, a
	// step does one piece or none, so that a few names behave like millions.
	dawdling time.Duration
	// wrongClocks is set if no node knows the time of day.
	wrongClocks bool
	// windUp returns how long a leader's work takes to return once its term has ended.
	windUp func() time.Duration
	// commitFate may crash a node at the boundaries of a write.
	commitFate func(*Node)
}

// New starts the members. The cluster is not founded until the world has run.
func New(cfg Config) *World {
	cfg.TTL = cmp.Or(cfg.TTL, 3200*time.Millisecond)
	cfg.Wait = cmp.Or(cfg.Wait, cfg.TTL)
	cfg.Range = cmp.Or(cfg.Range, view.DefaultRange)
	cfg.Settings = cfg.Settings.Or(view.Settings{Algorithm: "lin", Election: "bully", VirtualNodes: 4})
	w := &World{
		Config: cfg, Network: Network{Delay: time.Millisecond}, DiskDelay: time.Millisecond,
		rand: rand.New(rand.NewPCG(cfg.Seed, 0x70656572)), byIncarnation: make(map[peer.Incarnation]*process),
	}
	w.checker, w.windUp = newChecker(w), w.randomWindUp
	for range cfg.Members {
		w.NewMember()
	}
	for _, n := range w.Nodes {
		n.Start()
	}
	return w
}

// Now returns the true time, which no node knows.
func (w *World) Now() time.Duration { return w.now }

// After runs fn once d has passed.
func (w *World) After(d time.Duration, fn func()) { w.events.push(event{at: w.now + d, fn: fn}) }

// Run lets d pass, or less if a promise is broken.
func (w *World) Run(d time.Duration) { w.Until(d, func() bool { return false }) }

// Until runs until cond holds, and reports whether it did so within limit.
func (w *World) Until(limit time.Duration, cond func() bool) bool {
	end := w.now + limit
	for w.err == nil {
		if cond() {
			return true
		}
		if len(w.events.heap) == 0 || w.events.heap[0].at > end {
			w.now = end
			break
		}
		e := w.events.pop()
		w.now = e.at
		if e.to != nil {
			e.to.handle(e)
		} else {
			e.fn()
		}
	}
	return false
}

// Settle runs until every running node of the cluster is ready, the dead have been
// dropped, and all agree on the right leader. It fails the world if that takes over
// 20 TTLs.
func (w *World) Settle() { w.demand("the cluster to settle", 20*w.TTL, w.settled) }

// demand fails the world unless cond comes to hold. It looks every few events.
func (w *World) demand(what string, limit time.Duration, cond func() bool) {
	for end := w.now + limit; w.err == nil && !cond(); w.Run(w.TTL / 64) {
		if w.now >= end {
			w.failf("no progress: waited %v for %s\n%s", limit, what, w.describe())
		}
	}
}

// process returns the process that a session belongs to, or nil.
func (w *World) process(s alg.Session) *process { return w.byIncarnation[peer.Incarnation(s)>>32<<32] }

func (w *World) logf(format string, args ...any) {
	if w.Log != nil {
		_, _ = fmt.Fprintf(w.Log, "%10.4f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// upTo returns a random duration from 0 to d.
func (w *World) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func (w *World) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

func pick[T any](w *World, from ...T) T { return from[w.rand.IntN(len(from))] }
