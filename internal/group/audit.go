package group

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// An Audit asks a member, or tells the asker, whose promises have run out.
type Audit struct {
	Roll   uint64
	Reply  bool
	Second uint64 // 0 in the first round; in the second, which attempt this is
	// AsOf is a reading of the answering member's clock: in a first reply the
	// time then, which the second question hands back.
	AsOf   Time
	Lapsed []alg.Session // in order
}

// A report is one member's first answer.
type report struct {
	run, disk uint64
	asOf      Time
	lapsed    []alg.Session
	confirmed []alg.Session
}

// An auditor proves that sessions have lapsed.
//
// One round is no proof: members answer at different times, and a session can
// live on from one's promise to another's. So once a majority has answered, the
// same processes are asked whether they have renewed since. For those that have
// not, no promise stood at the instant between the rounds. The session had no
// majority then, and a lapse is final.
type auditor struct {
	reports []report
	second  uint64 // while the second round is open
	expires Time
	dead    []alg.Session // proved under the current members
}

// lapsed lists the sessions to which no promise has stood since asOf.
func (g *Group) lapsed(asOf Time) []alg.Session {
	var lapsed []alg.Session
	for i := range g.view.Sessions {
		if s := &g.view.Sessions[i]; g.promisedUntil(s) <= asOf {
			lapsed = append(lapsed, s.ID)
		}
	}
	return lapsed
}

func (g *Group) audit() {
	if !g.Votes() {
		return
	}
	g.dead = slices.DeleteFunc(g.dead, func(s alg.Session) bool { return !g.view.Has(s) })
	if g.second != 0 && g.now >= g.expires {
		g.second, g.reports = 0, nil
	}
	if g.second != 0 {
		g.askAgain()
	} else if slices.ContainsFunc(g.lapsed(g.now), g.unproved) {
		g.broadcast(g.view.Members, Envelope{Audit: &Audit{Roll: g.view.Roll}})
	}
}

func (g *Group) unproved(s alg.Session) bool { return g.view.Has(s) && !slices.Contains(g.dead, s) }

func (g *Group) askAgain() {
	for _, r := range g.reports {
		g.send(Address{Run: r.run}, Envelope{Audit: &Audit{Roll: g.view.Roll, Second: g.second, AsOf: r.asOf}})
	}
}

func (g *Group) onAudit(e *Envelope) {
	a := e.Audit
	switch {
	case a.Roll != g.view.Roll || !g.Votes() || !g.view.Votes(e.Disk):
	case !a.Reply:
		asOf := g.now
		if a.Second != 0 {
			asOf = min(a.AsOf, g.now)
		}
		g.reply(e, Envelope{Audit: &Audit{Roll: a.Roll, Reply: true, Second: a.Second, AsOf: asOf, Lapsed: g.lapsed(asOf)}})
	case a.Second != g.second:
	case g.second == 0:
		g.onFirstAnswer(report{run: e.Run, disk: e.Disk, asOf: a.AsOf, lapsed: a.Lapsed})
	default:
		g.onSecondAnswer(e.Run, a.Lapsed)
	}
}

func (g *Group) onFirstAnswer(r report) {
	g.reports = append(slices.DeleteFunc(g.reports, func(old report) bool { return old.disk == r.disk }), r)
	if len(g.agreed(r.lapsed, func(r *report) []alg.Session { return r.lapsed })) > 0 {
		g.serials++
		g.second, g.expires = g.serials, g.now+g.cfg.TTL
		g.askAgain()
	}
}

// onSecondAnswer goes by process, so a member that has restarted has no say.
func (g *Group) onSecondAnswer(run uint64, lapsed []alg.Session) {
	waiting := false
	for i := range g.reports {
		if r := &g.reports[i]; r.run == run {
			r.confirmed = slices.DeleteFunc(append([]alg.Session{}, r.lapsed...), func(s alg.Session) bool { return !holds(lapsed, s) })
		} else {
			waiting = waiting || r.confirmed == nil && g.isNear(g.byRun[r.run])
		}
	}
	proved := g.agreed(lapsed, func(r *report) []alg.Session { return r.confirmed })
	if g.dead = append(g.dead, proved...); len(proved) > 0 || !waiting {
		g.second, g.reports, g.stirred = 0, nil, true
	}
}

// agreed returns the unproved candidates that a majority of reports lists.
func (g *Group) agreed(candidates []alg.Session, list func(*report) []alg.Session) []alg.Session {
	return slices.DeleteFunc(slices.Clone(candidates), func(s alg.Session) bool {
		return !g.unproved(s) || !majority(g.view.Members, func(disk uint64) bool {
			return slices.ContainsFunc(g.reports, func(r report) bool { return r.disk == disk && holds(list(&r), s) })
		})
	})
}

func holds(sorted []alg.Session, s alg.Session) bool {
	_, ok := slices.BinarySearch(sorted, s)
	return ok
}
