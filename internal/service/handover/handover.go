package handover

import (
	"math"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/ring"
)

// A Requester is the session's own requests.
type Requester interface {
	// Declare returns a task that tells a new Mutex what the session holds and wants.
	Declare(alg.Mutex) compact.Task

	// Enter reports that a request has won.
	Enter(alg.Request)

	// Wanted reports that another session waits behind one that has, as in [alg.Env].
	Wanted(r alg.Request, sure bool)
}

// Config is a Handover's inputs and effects.
type Config struct {
	Requester   Requester
	Ledger      *ledger.Ledger
	Send        func(to alg.Session, m alg.Message)
	SendControl func(to alg.Session, m control.Message)

	// Doubt is the longest lease whose votes a restored disk is assumed to have forgotten.
	Doubt time.Duration
}

// A Handover is one node's series of epochs.
type Handover struct {
	cfg        Config
	now        peer.Time
	ring       *ring.Ring  // kept from epoch to epoch, since it is slow to build
	epoch      *epoch      // nil without a session
	reports    *reports    // nil unless the session is a member's, and the algorithm is coordinated
	retirement *retirement // nil until the member starts to leave
}

// New returns a Handover that has no session yet.
func New(cfg Config) *Handover { return &Handover{cfg: cfg} }

// Advance tells the time.
func (h *Handover) Advance(now peer.Time) { h.now = now }

// Install follows a view that has the node's session.
func (h *Handover) Install(v *view.View, self alg.Session, backend *alg.Backend) {
	old, prev, next := h.epoch, &alg.Roster{}, h.newRoster(v, backend)
	if old != nil && old.number == v.Epoch {
		prev, old.roster, old.view = old.roster, next, v
		old.mutex.Update(next)
	} else {
		h.epoch = h.beginEpoch(v, self, backend, next)
		h.epoch.succeed(old)
	}
	e := h.epoch
	e.declareTo(prev)
	e.forgetDead()
	if h.reports == nil && e.coordinated != nil && e.isMember(self) {
		h.reports = newReports(e)
	}
	if h.reports != nil {
		h.reports.install(e, !slices.Equal(prev.Peers, next.Peers))
	}
}

func (h *Handover) newRoster(v *view.View, backend *alg.Backend) *alg.Roster {
	r := &alg.Roster{Cluster: v.Peers(), Live: v.Has}
	r.Seats = backend.Seats(r.Cluster)
	if ids := seatIDs(r.Seats); h.ring == nil || !slices.Equal(ids, h.ring.Members()) {
		h.ring = ring.New(ids, v.Settings.VirtualNodes)
	}
	r.Ring = h.ring
	return r
}

// End follows the end of the session.
func (h *Handover) End() { *h = Handover{cfg: h.cfg, now: h.now} }

// Receive handles a lock algorithm's message that was sent in the given view.
func (h *Handover) Receive(from alg.Session, sentIn uint64, m alg.Message) {
	if h.epoch != nil && sentIn >= h.epoch.number {
		h.epoch.receive(h.now, from, m)
	}
}

// ReceiveControl handles a message about a silent session, or about a member that is leaving.
func (h *Handover) ReceiveControl(from alg.Session, m control.Message) {
	if h.epoch == nil {
		return
	}
	switch m.Kind {
	case control.RollCall:
		h.cfg.SendControl(from, control.Message{Kind: control.Present})
	case control.Present:
		if h.retirement != nil {
			delete(h.retirement.absent, from)
		}
	case control.AskReport, control.MayHold, control.Reported:
		if h.reports != nil {
			h.reports.receive(h.now, from, m)
		}
	}
}

// Stored reports that more of the ledger is on disk.
func (h *Handover) Stored() {
	if h.epoch == nil {
		return
	}
	if d, ok := h.epoch.mutex.(alg.Durable); ok {
		d.Stored()
	}
}

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (h *Handover) Work(budget int) int {
	e := h.epoch
	if e == nil {
		return budget
	}
	e.trustLedger(h.now)
	if h.reports != nil {
		h.reports.review(h.now)
		if !h.Recalling() {
			h.reports.recallBy = 0
		}
	}
	e.drain()
	e.runTimers()
	budget = e.tasks.Run(budget)
	if h.reports != nil {
		budget = h.reports.tasks.Run(budget)
	}
	if !e.sweep.Pending() && e.sweepDue() { // last, so that the Mutex has marked the records that it uses
		e.sweep.Add(h.cfg.Ledger.Sweep)
	}
	return e.sweep.Run(budget)
}

// Remembered returns how many entries the Mutex keeps.
func (h *Handover) Remembered() int {
	if h.epoch == nil {
		return 0
	}
	return h.epoch.mutex.Remembered()
}

// Due returns when Work must next be called.
func (h *Handover) Due() peer.Time {
	if h.epoch == nil || len(h.epoch.timers) == 0 {
		return math.MaxInt64
	}
	return h.epoch.timers[0].at
}

// Behind reports whether Work has more to do.
func (h *Handover) Behind() bool {
	e := h.epoch
	if e == nil {
		return false
	}
	sweeping, reporting := e.sweep.Pending() || e.sweepDue(), h.reports != nil && h.reports.tasks.Pending()
	return e.tasks.Pending() || e.drainDue() || sweeping || reporting
}
