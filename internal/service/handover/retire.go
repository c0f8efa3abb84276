package handover

import (
	"maps"
	"math"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/control"
)

// A retirement is one or two roll calls: of all sessions, to find the silent ones, and if
// there are any, of the members, to learn that they have the reports.
type retirement struct {
	absent map[alg.Session]bool // from the current call
	endsAt peer.Time            // when that ends at the latest
	second bool                 // the first has ended
}

// Retire prepares for the session to leave, and reports whether it may. It is to be called
// in each step until then, or until the caller runs out of time: leaving sooner is safe, but
// names may then wait for a silent session. If nobody is silent, it takes one round trip.
func (h *Handover) Retire() (done bool) {
	if h.reports == nil {
		return true
	}
	if h.retirement == nil {
		h.callRoll()
	}
	e, r := h.epoch, h.retirement
	calling := func() bool { return h.now < r.endsAt && anyLive(r.absent, e.roster) }
	if !r.second && !calling() {
		h.cfg.Ledger.ListAll() // at once, since a member with no heir may soon find that it has no majority, and exit
		if !h.awaitsAnHeir() {
			r.second, r.endsAt = true, math.MaxInt64
			h.bequeath()
		}
	}
	return r.second && !calling() && !e.sweepDue()
}

// awaitsAnHeir reports whether the first call goes on for longer, because no other member has answered.
// On a slow network all may be late, and the reports would then go to nobody.
func (h *Handover) awaitsAnHeir() bool {
	e, r := h.epoch, h.retirement
	return len(e.roster.Peers) > 1 && len(h.heirs()) == 0 && h.now < r.endsAt+answerTime
}

// heirs returns the other members that have answered.
func (h *Handover) heirs() []alg.Peer {
	noHeir := func(p alg.Peer) bool { return p.Session == h.epoch.self || h.retirement.absent[p.Session] }
	return slices.DeleteFunc(slices.Clone(h.epoch.roster.Peers), noHeir)
}

func (h *Handover) callRoll() {
	e := h.epoch
	h.retirement = &retirement{absent: make(map[alg.Session]bool), endsAt: h.now + patience(e.view)}
	for _, s := range e.view.Sessions {
		if s.ID != e.self {
			h.retirement.absent[s.ID] = true
			e.cfg.SendControl(s.ID, control.Message{Kind: control.RollCall})
		}
	}
}

func anyLive(sessions map[alg.Session]bool, r *alg.Roster) bool {
	for s := range sessions {
		if r.Live(s) {
			return true
		}
	}
	return false
}

// bequeath sends all that is known of the silent sessions to the members that answered.
func (h *Handover) bequeath() {
	e, rs, absent := h.epoch, h.reports, h.retirement.absent
	for _, s := range slices.Sorted(maps.Keys(absent)) {
		if e.roster.Live(s) {
			rs.open(h.now, s)
		}
	}
	heirs := h.heirs()
	clear(absent)
	if len(rs.dossiers) == 0 {
		return
	}
	e.retired = true
	for _, heir := range heirs {
		for _, s := range slices.Sorted(maps.Keys(rs.dossiers)) {
			rs.answer(heir.Session, s, rs.dossiers[s])
		}
		absent[heir.Session] = true
		rs.tasks.Then(func() { e.cfg.SendControl(heir.Session, control.Message{Kind: control.RollCall}) })
	}
	rs.tasks.Then(func() { // a member that grants nothing must not stay for an heir that has died
		h.retirement.endsAt = h.now + answerTime
		for _, d := range rs.dossiers {
			h.retirement.endsAt += time.Duration(d.names.Len()) * perMessage
		}
	})
}
