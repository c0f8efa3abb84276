package handover

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A barrier keeps from a coordinator's Mutex the requests for names that a session which
// has not declared may hold.
type barrier struct {
	awaited  map[alg.Session]*awaited
	late     []*awaited // the awaited that have a dossier
	unmarked bool       // the end of the handover is still to be stored
	trusted  bool       // trustLedger has been done

	backlog  backlog
	draining bool // a task is working through the backlog
}

// An awaited is a session that has not declared.
type awaited struct {
	session      alg.Session
	joined       uint64
	laggingSince peer.Time // it is late once patience has passed since then

	// What this coordinator does not know of it.
	earlier bool // what it won in earlier epochs
	forgot  bool // which votes it got in this one, before a restart

	// listed is set if the ledger has those votes by name, unless the disk has been restored, and the
	// session has not begun to declare.
	listed bool

	dossier  *dossier  // set once it is late
	evidence *evidence // nil if the dossier has changed since it was worked out
	recalled bool      // the dossier's names cover the forgotten votes
}

// raiseBarrier awaits the sessions of the first view. One that joins later holds nothing
// from before. If the handover was complete, this is a restart within the epoch.
func (e *epoch) raiseBarrier(complete bool) {
	joined := e.view.Session(e.self).Joined
	e.awaited, e.unmarked = make(map[alg.Session]*awaited), !complete
	for _, s := range e.view.Sessions {
		if (s.Store != 0 || e.clients) && (!complete || e.mayHaveForgotten(s)) {
			e.awaited[s.ID] = &awaited{
				session: s.ID, joined: s.Joined, laggingSince: e.begunAt,
				earlier: !complete, forgot: complete || joined > e.number && joined > s.Joined,
				listed: complete && !e.cfg.Ledger.Unlisted(s.ID),
			}
		}
	}
}

// mayHaveForgotten reports whether a coordinator that has restarted may have given s votes which it can't list.
// Its disk may be a restored backup, so it trusts that only about sessions whose processes have been succeeded.
func (e *epoch) mayHaveForgotten(s view.Session) bool {
	m := e.view.Voter(s.Store)
	succeeded := m != nil && m.Latest > s.Joined
	return !succeeded || e.cfg.Ledger.Unlisted(s.ID)
}

// trustLedger ends the wait for the sessions whose votes are listed, and whose leases are longer than
// [Config.Doubt], once that has passed. The guarantees assume that a restored member has heard of those by then.
func (e *epoch) trustLedger(now peer.Time) {
	if e.trusted || now < e.begunAt+e.cfg.Doubt {
		return
	}
	e.trusted = true
	for _, s := range e.view.Sessions {
		if a := e.awaited[s.ID]; a != nil && a.listed && s.TTL > e.cfg.Doubt {
			e.stopAwaiting(s.ID)
		}
	}
}

// shut reports whether every name must wait. Once it is false it stays so.
func (b *barrier) shut() bool { return len(b.awaited) > len(b.late) }

// clear reports whether no late session can hold name.
func (e *epoch) clear(name string) bool {
	for _, a := range e.late {
		if a.dossier.names.Get(name) != nil || !e.rulesOut(a, name) {
			return false
		}
	}
	return true
}

func (e *epoch) forgetDead() {
	for _, s := range slices.Sorted(maps.Keys(e.awaited)) {
		if !e.roster.Live(s) {
			e.stopAwaiting(s)
		}
	}
	e.cfg.Ledger.ResolveFunc(func(s alg.Session) bool { return !e.roster.Live(s) })
}

// stopAwaiting follows a session's declaration or death.
func (e *epoch) stopAwaiting(s alg.Session) {
	a := e.awaited[s]
	if a == nil {
		return
	}
	delete(e.awaited, s)
	e.late = slices.DeleteFunc(e.late, func(other *awaited) bool { return other == a })
	e.backlog.unpark()
	e.cfg.Ledger.Resolve(s)
	if _, ok := e.mutex.(alg.Durable); ok && e.unmarked && len(e.awaited) == 0 {
		e.cfg.Ledger.CompleteHandover()
	}
}

// sweepDue is false while the coordinator is finding out which records are in use.
func (e *epoch) sweepDue() bool { return !e.shut() && e.cfg.Ledger.SweepDue() }

func (b *barrier) drainDue() bool { return !b.draining && !b.shut() && b.backlog.pending() }

// drain starts to hand over the backlog. Messages that arrive meanwhile queue behind it,
// and behind other tasks, which they would otherwise starve.
func (e *epoch) drain() {
	if !e.drainDue() {
		return
	}
	e.draining = true
	left := e.backlog.len()
	e.tasks.Add(func() bool {
		switch m := e.backlog.pop(); {
		case m == nil:
		case e.roster.Live(m.from) && !e.clear(m.Name):
			e.backlog.park(m)
		default:
			e.backlog.forget(m)
			if e.roster.Live(m.from) {
				e.mutex.Receive(m.from, m.Message)
			}
		}
		left--
		if left > 0 {
			return true
		}
		e.draining = false
		e.drain()
		return false
	})
}
