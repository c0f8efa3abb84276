package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/test/sim"
	"github.com/peerlock/peerlock/ring"
)

// hold is how long a caller stays inside: enough for the other to be kept waiting.
const hold = 4 * time.Millisecond

// A recording is a diagram that a world is filling in.
type recording struct {
	diagram
	world *sim.World
	start time.Duration
}

// newRecording returns a quiet cluster, with members named from a and clients
// from x.
func newRecording(title string, members, clients int, settings view.Settings) *recording {
	w := sim.New(sim.Config{Members: members, Settings: settings})
	w.Delay, w.DiskDelay = time.Millisecond, 0
	r := &recording{diagram: diagram{title: title}, world: w}
	for _, n := range w.Nodes {
		r.lanes = append(r.lanes, n.ID)
	}
	for i := range clients {
		w.NewClient()
		r.lanes = append(r.lanes, string(rune('x'+i)))
	}
	r.settle()
	return r
}

// settle waits until the cluster is quiet, and counts time from there.
func (r *recording) settle() {
	r.world.Settle()
	r.world.Run(r.world.TTL)
	r.start = r.world.Now()
}

func (r *recording) add(a action, n *sim.Node, text string) *event {
	lane := slices.Index(r.world.Nodes, n)
	r.events = append(r.events, event{at: r.world.Now() - r.start, action: a, lane: lane, text: text})
	return &r.events[len(r.events)-1]
}

// listen records the messages of some kinds that reach the wire.
func (r *recording) listen(wanted func(alg.Kind) bool, detail func(alg.Message) string) {
	r.world.OnMessage = func(from, to *sim.Node, m alg.Message) {
		if from != to && wanted(m.Kind) {
			r.add(send, from, m.Kind.String()+detail(m)).to = slices.Index(r.world.Nodes, to)
		}
	}
}

// A contest is how two callers come to want one name. By default both write, and
// the second asks when the first has entered.
type contest struct{ together, shared bool }

// recordLock has the last two nodes lock a name that member a owns. They are
// clients where the algorithm allows, so that all of its messages are on the wire.
func recordLock(a peerlock.Algorithm, members int, c contest) *recording {
	title, clients := fmt.Sprintf("%v: two of %d members want one lock", a, members), 0
	if catalog.Backends[a].Clients {
		title, clients = fmt.Sprintf("%v: clients x and y want one lock from %d members", a, members), 2
	}
	r := newRecording(title, members, clients, view.Settings{Algorithm: a.String(), Replicas: members})
	w := r.world
	owners, name := ring.New(r.lanes[:members], w.Settings.VirtualNodes), ""
	for i := 0; name == "" || owners.Owner(name) != r.lanes[0]; i++ {
		name = fmt.Sprint("invoice/", i)
	}
	first, second := w.Nodes[len(w.Nodes)-2], w.Nodes[len(w.Nodes)-1]

	// Under Lin, an earlier lock puts the second caller's clock ahead, so that its
	// request is the younger one as well as the later.
	earlier := second.Lock("earlier")
	w.Until(w.TTL, earlier.Held)
	earlier.Unlock()
	r.settle()

	floor, byStamp := w.View().Floor, a == peerlock.Lin || a == peerlock.RicartAgrawala
	r.listen(alg.Kind.ForMutex, func(m alg.Message) string {
		if m.Kind == alg.Ask && byStamp {
			return fmt.Sprint(", stamp ", (m.Stamp.Time-floor)/view.Step)
		} else if m.Kind == alg.Pass && len(m.Token.Holders) > 0 {
			return " with a reader"
		}
		return ""
	})

	call := r.call(first, alg.Request{Name: name, Shared: c.shared})
	if !c.together {
		w.Until(w.TTL, call.Held)
		w.Run(w.Delay)
	}
	r.call(second, alg.Request{Name: name})
	w.Run(w.TTL)
	return r
}

func (r *recording) call(n *sim.Node, request alg.Request) *sim.Call {
	if request.Shared {
		r.add(remark, n, "calls RLock")
	} else {
		r.add(remark, n, "calls Lock")
	}
	call := n.Call(request)
	call.Decided = func() {
		r.add(enter, n, "enters")
		r.world.After(hold, func() {
			r.add(leave, n, "unlocks")
			call.Unlock()
		})
	}
	return call
}

// recordElection has the leader crash, and the others elect the next.
func recordElection(e peerlock.Election, members int) *recording {
	title := fmt.Sprintf("%v: the leader of %d members crashes", e, members)
	r := newRecording(title, members, 0, view.Settings{Election: e.String()})
	w := r.world
	r.listen(alg.Kind.ForElection, func(m alg.Message) string { return r.candidates(e, m) })
	old := w.Nodes[members-1]
	r.add(crash, old, "crashes, and its lease ends")
	old.Crash()

	var next int
	if w.Until(20*w.TTL, func() bool {
		next = slices.IndexFunc(w.Nodes, func(n *sim.Node) bool { return n.Leader().Self })
		return next >= 0
	}) {
		r.add(enter, w.Nodes[next], "leads, confirmed by a view")
	}
	w.Settle()

	// Times count from the first message, which comes a whole lease after the crash.
	if len(r.events) > 1 {
		first := r.events[1].at
		for i := range r.events {
			r.events[i].at -= first
		}
	}
	return r
}

// candidates names the members that a message carries. None is inside Lead, so
// their ranks are their lanes.
func (r *recording) candidates(e peerlock.Election, m alg.Message) string {
	var ids []string
	for _, rank := range m.Candidates {
		ids = append(ids, r.lanes[rank])
	}
	switch {
	case e == peerlock.Bully: // it carries only the sender
		return ""
	case e == peerlock.RingMax || m.Kind == alg.Coordinator:
		return fmt.Sprintf(" %s (%s's lap)", ids[len(ids)-1], ids[0])
	}
	return " " + strings.Join(ids, ",")
}
