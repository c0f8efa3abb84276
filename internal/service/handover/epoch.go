package handover

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/ring"
)

// An epoch is one Mutex, and that Mutex's [alg.Env].
type epoch struct {
	cfg     *Config
	number  uint64
	self    alg.Session
	clients bool       // the algorithm lets clients lock
	view    *view.View // the newest of the epoch that was installed
	roster  *alg.Roster
	begunAt peer.Time

	mutex       alg.Mutex
	coordinated alg.Coordinated // the Mutex, if it is of that kind
	retired     bool            // the member is leaving, and has promised to grant no more

	tasks, sweep compact.Tasks
	now          *peer.Time
	timers       []timer // by time

	barrier
	rings map[string]*ring.Ring // of earlier epochs, by their members
}

// later is the wait of [alg.Env.Later]: several round trips within a data centre.
const later = 3 * time.Millisecond

type timer struct {
	at peer.Time
	fn func()
}

// beginEpoch starts a Mutex for the view's epoch, and has the session declare to it.
func (h *Handover) beginEpoch(v *view.View, self alg.Session, backend *alg.Backend, roster *alg.Roster) *epoch {
	cfg := &h.cfg
	e := &epoch{
		cfg: cfg, number: v.Epoch, self: self, clients: backend.Clients, view: v, roster: roster, begunAt: h.now,
		now: &h.now,
	}
	complete := cfg.Ledger.Begin(v.Epoch)
	if roster.Seated(self) {
		e.raiseBarrier(complete)
	}
	e.mutex = backend.New(e, roster)
	e.coordinated, _ = e.mutex.(alg.Coordinated)
	if e.coordinated != nil {
		cfg.Ledger.SetShare(e.coordinated.Coordinators(), len(roster.Seats))
	}
	e.tasks.Add(cfg.Requester.Declare(e.mutex))
	return e
}

// succeed takes over from the session's last epoch, if it had one, and stops that.
func (e *epoch) succeed(old *epoch) {
	if old == nil {
		return
	}
	e.retired = old.retired
	for s, a := range e.awaited { // or epochs in quick succession would hide a silence
		if before := old.awaited[s]; before != nil {
			a.laggingSince = before.laggingSince
		}
	}
	old.tasks, old.sweep, old.backlog, old.rings = compact.Tasks{}, compact.Tasks{}, backlog{}, nil
}

// declareTo tells each coordinator that prev lacks, once the Mutex has told it all else.
func (e *epoch) declareTo(prev *alg.Roster) {
	for _, seat := range e.roster.Seats {
		if !prev.Seated(seat.Session) {
			e.tasks.Then(func() { e.Send(seat.Session, alg.Message{Kind: alg.Declared}) })
		}
	}
}

func (e *epoch) isMember(s alg.Session) bool {
	return slices.ContainsFunc(e.roster.Peers, func(p alg.Peer) bool { return p.Session == s })
}

func (e *epoch) receive(now peer.Time, from alg.Session, m alg.Message) {
	if forged(from, m) || !e.clients && !e.isMember(from) {
		return
	}
	if a := e.awaited[from]; a != nil {
		a.laggingSince, a.listed = min(a.laggingSince+perMessage, now), false
	}
	switch {
	case m.Kind == alg.Declared:
		e.mutex.Receive(from, m)
		e.stopAwaiting(from)
	case m.Kind == alg.Held:
		e.mutex.Receive(from, m)
	case m.Kind == alg.Lighten && e.backlog.has(m.Stamp):
		e.backlog.asks.Get(m.Stamp).Weight = m.Weight
	case e.coordinated != nil && m.Kind != alg.Ask: // nothing else leads to a grant
		neverHandled := m.Kind == alg.Release && e.backlog.has(m.Stamp)
		if neverHandled {
			e.backlog.cancel(m.Stamp)
		} else {
			e.mutex.Receive(from, m)
		}
	case e.holdsBack(m.Name):
		e.backlog.push(&message{from, m}, e.coordinated != nil)
	default:
		e.mutex.Receive(from, m)
	}
}

// holdsBack reports whether a request for name must wait: for sessions that may hold it to declare,
// or behind the requests that have waited for that.
func (e *epoch) holdsBack(name string) bool { return e.shut() || e.backlog.pending() || !e.clear(name) }

// forged reports whether a session is speaking for another's request, or for one that no
// caller could make.
func forged(from alg.Session, m alg.Message) bool {
	switch m.Kind {
	case alg.Ask, alg.Release, alg.Yield, alg.Held, alg.Lighten, alg.Watch, alg.Drained:
		return m.Stamp.Session != from || m.Name == ""
	}
	return false
}

func (e *epoch) Self() alg.Session    { return e.self }
func (e *epoch) Enter(r alg.Request)  { e.cfg.Requester.Enter(r) }
func (e *epoch) Defer(t compact.Task) { e.tasks.Add(t) }
func (e *epoch) Ledger() alg.Ledger   { return e.cfg.Ledger }

func (e *epoch) Wanted(r alg.Request, sure bool) { e.cfg.Requester.Wanted(r, sure) }

func (e *epoch) Later(fn func()) { e.timers = append(e.timers, timer{*e.now + later, fn}) }

func (e *epoch) runTimers() {
	for len(e.timers) > 0 && e.timers[0].at <= *e.now {
		due := e.timers[0]
		e.timers = slices.Delete(e.timers, 0, 1)
		due.fn()
	}
}

func (e *epoch) Send(to alg.Session, m alg.Message) {
	if !e.retired || m.Kind != alg.Grant {
		e.cfg.Send(to, m)
	}
}

func (e *epoch) Probe(holder alg.Session, try alg.Request) {
	e.cfg.SendControl(holder, control.Message{Kind: control.Probe, Request: try})
}
