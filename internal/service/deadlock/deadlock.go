// Package deadlock finds calls that wait for each other's locks, and fails one of them.
//
// A call that is made under a hold keeps that hold from ending. Once it has waited for a while,
// its node publishes those edges in a directory, and follows the name that it wants, and what that
// name's holders want, and so on. This is edge chasing, as by Chandy, Misra and Haas, except that
// edges are pushed as they change. A holder that waits for nothing takes no part.
//
// What a node sees may be out of date, so a victim first asks the publisher of each edge whether it
// stands. Each stood before the first was asked and when it answered, so all stood at once.
//
// It guarantees that a call fails only if it was part of a cycle, that a cycle which shares no wait
// with another has one victim, and that every cycle is broken once messages flow. It assumes that a
// hold lasts as long as any wait under it.
package deadlock

import (
	"cmp"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/locks"
)

const (
	// Patience is how long a wait lasts unchanged before it costs any message.
	Patience = 200 * time.Millisecond

	// MaxEdges is how many edges a node publishes, and how many it keeps of others'.
	MaxEdges = 1 << 16
)

// Leadership stands for the cluster's own leader, under a name that no role can have.
func Leadership(preemption bool) locks.Stake {
	return locks.Stake{Kind: locks.Role, Preemption: preemption}
}

// A Message is one of the directory of edges.
type Message = directory.Message[Edge]

// A Hold is a lock or a term under which a call is made.
type Hold interface {
	// Stakes returns what it holds, of one kind and sorted by name, or nothing once it has ended. That
	// never changes otherwise. Many calls may be under a hold of many names, so none copies them.
	Stakes() []locks.Stake
}

// A Waiter is a call that may wait.
type Waiter interface {
	// Awaits returns what it waits for now, which may be the zero Stake for nothing, and adds
	// what it has taken so far to held. It reports false once the call will wait no more.
	Awaits(held []locks.Stake) (want locks.Stake, _ []locks.Stake, waiting bool)

	// BehindWriter reports whether a reader is known to wait for a writer. If not, it starts to find out.
	BehindWriter() bool

	// Fail ends the wait.
	Fail(error)
}

// Config is a Detector's identity, inputs and effects.
type Config struct {
	ID    string
	Now   func() peer.Time
	Clock func() int64 // Lamport's
	Send  func(to alg.Session, m *Message)
}

// A wait is one call of this node's. It gets a new serial whenever it holds or wants something else.
type wait struct {
	Waiter
	under []Hold

	want  locks.Stake
	held  [][]locks.Stake // by the call itself, and then by each hold that it is under
	since peer.Time       // when those last changed

	// A reader waits for other readers only if it is behind a writer. That is looked into once the
	// directory's sync with this serial has shown that every member has the reader's request.
	sync         int64
	behindWriter bool

	serial    int64
	edges     []directory.ID // empty until it is published
	suspicion *suspicion
}

// A Detector is one node's part in finding deadlocks.
type Detector struct {
	cfg    Config
	dir    *directory.Directory[Edge]
	self   alg.Session
	serial int64
	closed bool

	waits      compact.Table[*wait, *wait]
	published  compact.Table[int64, *wait]      // by serial
	suspicions compact.Table[int64, *suspicion] // likewise

	sweep   compact.Tasks
	dirty   bool   // the graph may have changed since it was searched
	graph   *graph // while it is being searched
	scratch []locks.Stake
	spent   int // stakes and edges that the sweep's last piece has handled
}

// New returns a detector that has no session yet.
func New(cfg Config) *Detector {
	d := &Detector{cfg: cfg}
	d.dir = directory.New(directory.Config[Edge]{
		Limit: MaxEdges, Valid: valid, Send: cfg.Send, Changed: d.changed, Stands: d.stands, Confirmed: d.confirmed,
	})
	return d
}

func valid(key string, e *Edge) bool {
	if len(key) > locks.MaxKey {
		return false
	}
	return e == nil || len(e.Node) <= view.MaxID && len(e.Wants.Name) <= locks.MaxName && key == e.Holds.Key()
}

// Certain returns an error if a call could only wait for the holds that it is made under. It needs all of wants.
func (d *Detector) Certain(wants []locks.Stake, under []Hold) error {
	if len(under) == 0 || d.closed {
		return nil
	}
	byName := func(s locks.Stake, name string) int { return cmp.Compare(s.Name, name) }
	for _, want := range wants {
		var edges []entry
		for _, h := range under {
			held := h.Stakes()
			i, found := slices.BinarySearchFunc(held, want.Name, byName)
			if found && held[i].Kind == want.Kind {
				edges = append(edges, entry{Value: &Edge{Node: d.cfg.ID, Holds: held[i], Wants: want}})
			}
		}
		if edges == nil {
			continue
		}
		if found := (need{Stake: want}).obstacles(edges, func(entry) bool { return true }); found != nil {
			return spell(found)
		}
	}
	return nil
}

// Watch looks at a call at each tick, until its wait is over.
func (d *Detector) Watch(w Waiter, under []Hold) {
	if !d.closed {
		added := &wait{Waiter: w, under: under}
		*d.waits.Add(added) = added
	}
}

// Close ignores later calls. A closed node refuses them, and soon has no tick at which to forget them.
func (d *Detector) Close() { d.closed = true }

// Install follows a view that has the node's session. The members that were to pass a query on may be gone.
func (d *Detector) Install(v *view.View, self alg.Session) {
	d.self = self
	d.dir.Install(v, self)
	for s := range d.suspicions.All() {
		d.query(*s)
	}
}

// End follows the end of the session. Waits go on under the next.
func (d *Detector) End() {
	d.dir.End()
	for w := range d.waits.All() {
		d.withdraw(*w)
		(*w).sync, (*w).behindWriter = 0, false
	}
}

// Receive handles a message.
func (d *Detector) Receive(from alg.Session, m *Message) { d.dir.Receive(from, m) }

// Tick starts a look at every wait, and then at the graph.
func (d *Detector) Tick() {
	if (d.waits.Len() > 0 || d.dirty) && !d.sweep.Pending() {
		d.sweep.Add(d.waits.Walk(func(w **wait) { d.review(*w) }))
		d.sweep.Then(d.startSearch)
	}
}

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (d *Detector) Work(budget int) int {
	for budget = d.dir.Work(budget); budget > 0 && d.sweep.Pending(); budget = max(budget-1-d.spent, 0) {
		d.spent = 0
		d.sweep.Run(1)
	}
	if d.graph == nil {
		return budget
	}
	budget = d.graph.search(budget)
	if len(d.graph.suspects) == 0 {
		d.conclude()
	}
	return budget
}

// Behind reports whether long work is left.
func (d *Detector) Behind() bool { return d.dir.Behind() || d.sweep.Pending() || d.graph != nil }

// Remembered returns how many waits and edges take room.
func (d *Detector) Remembered() int {
	return d.waits.Len() + d.published.Len() + d.suspicions.Len() + d.dir.Remembered()
}

// refresh brings a wait up to date, and withdraws its edges if they no longer stand.
func (d *Detector) refresh(w *wait) (waiting bool) {
	want, own, waiting := w.Awaits(d.scratch[:0])
	d.scratch, d.spent = own, d.spent+len(own)
	if !waiting {
		d.withdraw(w)
	} else if !w.unchanged(want, own) {
		d.withdraw(w)
		held := append(make([][]locks.Stake, 0, 1+len(w.under)), slices.Clone(own))
		for _, h := range w.under {
			held = append(held, h.Stakes())
		}
		*w = wait{Waiter: w.Waiter, under: w.under, want: want, held: held, since: d.cfg.Now()}
	}
	return waiting
}

// unchanged reports whether the call wants and holds what it did. A hold has all its stakes or none,
// so their number tells.
func (w *wait) unchanged(want locks.Stake, own []locks.Stake) bool {
	if w.held == nil || want != w.want || !slices.Equal(own, w.held[0]) {
		return false
	}
	same := func(h Hold, held []locks.Stake) bool { return len(h.Stakes()) == len(held) }
	return slices.EqualFunc(w.under, w.held[1:], same)
}

// size returns how many edges it has to publish.
func (w *wait) size() (edges int) {
	for _, held := range w.held {
		edges += len(held)
	}
	return edges
}

// review brings a wait up to date, and publishes it once it has lasted.
func (d *Detector) review(w *wait) {
	if waiting := d.refresh(w); !waiting {
		d.waits.Delete(w)
		return
	}
	if w.want.Shared && !w.behindWriter && d.readersWait(w.want.Key()) {
		d.lookForWriter(w)
	}
	if d.dueToPublish(w) {
		d.publish(w)
	}
}

// dueToPublish reports whether a wait has lasted, and has edges that are not yet published and would fit.
func (d *Detector) dueToPublish(w *wait) bool {
	if len(w.edges) > 0 || w.want == (locks.Stake{}) || d.cfg.Now() < w.since+Patience {
		return false
	}
	size := w.size()
	return size > 0 && size <= d.dir.Room()
}

// readersWait reports whether some reader of a name is itself waiting. Only then does it matter
// whether another reader can join them.
func (d *Detector) readersWait(key string) bool {
	for e := range d.dir.Entries(key) {
		if e.Value.Holds.Shared {
			return true
		}
	}
	return false
}

// lookForWriter finds out whether a reader is behind a writer. It first waits until every member has had
// the reader's request, and answered it if it could. Until then the reader may only be slow, and ahead
// of the writer. Lin asks some coordinators a moment after the others, so the sync waits for that too.
func (d *Detector) lookForWriter(w *wait) {
	if d.cfg.Now() < w.since+Patience {
		return
	}
	if w.sync == 0 {
		w.sync = d.dir.Sync()
	}
	if !d.dir.Synced(w.sync) {
		return
	}
	if behind := w.BehindWriter(); behind {
		d.withdraw(w) // so that its edges are published again, and say so
		w.behindWriter = true
	}
}

func (d *Detector) publish(w *wait) {
	d.serial++
	w.serial, *d.published.Add(d.serial), d.dirty = d.serial, w, true
	for _, s := range slices.Concat(w.held...) {
		e := &Edge{Node: d.cfg.ID, Holds: s, Wants: w.want, BehindWriter: w.behindWriter, Serial: w.serial}
		if len(w.under) > 0 {
			e.Clock = d.cfg.Clock()
		}
		w.edges = append(w.edges, d.dir.Publish(s.Key(), e))
	}
	d.spent += len(w.edges)
	d.dir.Follow(w.want.Key())
}

func (d *Detector) withdraw(w *wait) {
	for _, id := range w.edges {
		d.dir.Withdraw(id)
		d.dirty = true
	}
	d.spent += len(w.edges)
	d.acquit(w)
	d.published.Delete(w.serial)
	w.serial, w.edges = 0, nil
}

// changed chases an edge at once, so that a long cycle does not take a tick for each.
func (d *Detector) changed(e entry, there bool) {
	d.dirty = true
	if there {
		d.dir.Follow(e.Value.Wants.Key())
	}
}

// reachable returns the edges that this node's waits lead to, and follows just their names.
func (d *Detector) reachable() (edges []entry) {
	keys := make(map[string]bool)
	visit := func(want locks.Stake) {
		if key := want.Key(); !keys[key] {
			keys[key] = true
			d.dir.Follow(key)
			edges = slices.AppendSeq(edges, d.dir.Entries(key))
		}
	}
	for w := range d.published.All() {
		visit((*w).want)
	}
	for i := 0; i < len(edges); i++ {
		visit(edges[i].Value.Wants)
	}
	for key := range d.dir.Followed() {
		if !keys[key] {
			d.dir.Unfollow(key)
		}
	}
	return edges
}

func (d *Detector) startSearch() {
	if d.dirty && d.graph == nil {
		d.dirty, d.graph = false, newGraph(d.reachable())
	}
}
