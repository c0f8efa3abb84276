package sim

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/store"
)

const (
	never = 1<<63 - 1
	today = 1_800_000_000 * time.Second // the Unix time at which a world begins
)

// A process drives one state machine, as the library's driver does, and is its [node.Host].
type process struct {
	*node.Node
	w           *World
	node        *Node
	incarnation peer.Incarnation
	ttl         time.Duration
	kept        []string
	seeds       []view.Member
	removing    []*Node // that an operator has asked it to remove

	started     time.Duration
	rate        float64
	jumped      time.Duration
	pausedUntil time.Duration
	wakeAt      time.Duration

	budget  int            // of each step, unless the world is dawdling
	pending []store.Record // to commit once the step has ended

	committing   bool
	deleted      bool // its directory is gone, and it has yet to find out
	deletedStore peer.StoreID

	// These are for promise 4.
	session  alg.Session // as of its last step
	joinedAt time.Duration
	renews   bool          // it is a voter, and is not closing
	unfitAt  time.Duration // when it could last not have renewed a lease, its own or another's

	calls       []*Call
	leader      leader.Leader
	candidate   bool
	lead        *service.Candidate // its latest call of Lead
	working     int64              // the term whose work is running
	workingIn   alg.Session        // and its session
	steppedDown int64              // the last term whose work was cancelled
	view        *view.View
	declared    uint64 // the last epoch in which it declared
}

func (p *process) clock() peer.Time {
	return time.Duration(float64(p.w.now-p.started)*p.rate) + p.jumped
}

func (p *process) String() string { return p.node.ID }

func (p *process) alive() bool  { return p.node.proc == p }
func (p *process) paused() bool { return p.pausedUntil >= p.w.now && p.pausedUntil != 0 }

// leased reports whether the library's Err would return nil for what p holds.
func (p *process) leased() bool { return p.alive() && p.clock() < p.Deadline() }

// later runs fn within a step, once d has passed and p is not paused.
func (p *process) later(d time.Duration, fn func()) {
	p.w.events.push(event{at: p.w.now + d, to: p, fn: fn})
}

// do runs fn within a step, now if it can.
func (p *process) do(fn func()) { p.handle(event{to: p, fn: fn}) }

func (p *process) handle(e event) {
	switch {
	case !p.alive():
	case p.pausedUntil > p.w.now:
		e.at = p.pausedUntil
		p.w.events.push(e)
	case e.parcel != nil:
		if p.w.survives(e.parcel, p.node) {
			p.step(func() { p.Receive(&e.parcel.Envelope) })
		} else if isHeartbeat(&e.parcel.Envelope) {
			p.w.contact.disturb(e.parcel.from, p.node)
		}
		p.w.delivered = append(p.w.delivered, e.parcel)
	case e.fn != nil:
		p.step(e.fn)
	case p.wakeAt <= p.w.now:
		p.wakeAt = never
		p.step(func() {})
	}
}

func (p *process) step(fn func()) {
	w := p.w
	defer func() {
		if r := recover(); r != nil {
			w.failf("%s panics: %v\n%s", p.node.ID, r, debug.Stack())
		}
	}()
	w.steps++
	if r := p.node.replica; r != nil {
		defer r.stepped(p)
	}
	timed := func() {
		p.SetTimeOfDay(today + w.now + p.node.ClockError)
		fn()
	}
	step := node.Step{Now: p.clock(), Event: timed, Budget: p.budget, Gather: w.chance(w.gathering)}
	if w.dawdling != 0 {
		step.Budget = pick(w, -1, -1, 1)
	}
	o := p.Step(step)
	if store := p.StoreID(); store != p.node.disk.identity {
		p.node.disk.identity = store
		w.noteLoss()
	}
	if o.Gathered {
		p.later(w.upTo(w.Delay), func() {})
	}
	p.startWork()
	w.checkStep(p)
	if batch := p.pending; batch != nil {
		p.pending = nil
		p.commit(batch, o.Closed)
	}
	if o.Closed {
		w.logf("%s has closed: %v", p.node.ID, p.Stopped())
		p.node.removed = errors.Is(p.Stopped(), cluster.ErrRemoved)
		p.exit()
		p.hangUp()
		return
	}
	wake := p.started + time.Duration(float64(o.Wake-p.jumped)/p.rate) + 2 // past rounding
	if o.Behind {
		w.reach(WorkLeftOver, true)
		wake = min(wake, w.now+w.upTo(w.dawdling))
	}
	if wake < p.wakeAt {
		p.wakeAt = max(wake, w.now)
		w.events.push(event{at: p.wakeAt, to: p})
	}
}

// commit writes a batch, which a crash meanwhile leaves whole or not at all.
func (p *process) commit(batch []store.Record, closed bool) {
	w, n := p.w, p.node
	lucky, records := w.chance(0.5), n.disk.records
	p.committing = true
	write := func() {
		for _, r := range batch {
			if r.Value == nil {
				delete(records, r.Key)
			} else {
				records[r.Key] = r.Value
			}
		}
	}
	if (lucky || closed) && !p.deleted && n.disk.stalledUntil <= w.now {
		write() // it reaches the disk early, and the sync returns late
		write = func() {}
	}
	w.After(max(n.disk.stalledUntil-w.now, 0)+w.DiskDelay/2+w.upTo(w.DiskDelay/2), func() {
		if w.commitFate != nil && p.alive() {
			w.commitFate(n)
		}
		if !p.alive() {
			return
		}
		if p.committing = false; n.disk.failing || p.deleted {
			w.reach(FailedCommit, true)
			p.do(p.failStore)
			return
		}
		write()
		p.do(p.Committed)
		if w.commitFate != nil && p.alive() {
			w.commitFate(n)
		}
	})
}

func (p *process) exit() {
	p.node.proc = nil
	for _, c := range slices.Clone(p.calls) {
		c.end(errs.ErrClosed)
	}
}

func (p *process) hangUp() {
	for _, other := range p.w.Nodes {
		if q := other.proc; q != nil && (!p.node.Client || !other.Client) && !p.w.cut[route{p.node, other}] {
			q.later(p.w.Delay+p.w.Jitter, func() { q.Disconnected(p.incarnation) })
		}
	}
}

// Commit implements node.Host.
func (p *process) Commit(changes []store.Record) { p.pending = changes }

// LeaderChanged implements node.Host. The leader's work takes a while to return.
func (p *process) LeaderChanged(l leader.Leader) {
	w := p.w
	w.logf("%s: the leader is %q, term %d", p.node.ID, l.ID, w.short(l.Term))
	if p.working != 0 && p.working == p.leader.Term && l.Term != p.working {
		w.checkTermEnd(p)
		p.later(w.windUp(), func() {
			p.working = 0
			p.Service.Campaign().End()
		})
	}
	if l.Self && l.Term != p.leader.Term {
		w.checkLeader(p, l)
	}
	p.leader = l
}

func (p *process) warn(fault string) {
	p.w.logf("%s: %s", p.node.ID, fault)
	p.node.Warnings = append(p.node.Warnings, fault)
	p.w.noteWarning(fault)
}

func (p *process) trace(to alg.Session, m message.Message) {
	w := p.w
	q := w.process(to)
	switch a, c := m.Algorithm, m.Control; {
	case q == nil:
	case c != nil:
		if w.Log != nil {
			w.logf("    %s -> %s %v %s []", p.node.ID, q.node.ID, c.Kind, w.request(c.Request))
		}
		w.reach(TryRefused, c.Kind == control.Busy)
		if w.OnControl != nil {
			w.OnControl(p.node, q.node, *c)
		}
	case a.Kind != 0:
		if w.Log != nil {
			w.logf("    %s -> %s %v %s %v", p.node.ID, q.node.ID, a.Kind, w.request(a.Request), a.Candidates)
		}
		w.checkMessage(p, a)
		if w.OnMessage != nil {
			w.OnMessage(p.node, q.node, a)
		}
	}
}
