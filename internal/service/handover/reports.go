package handover

import (
	"maps"
	"math"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

const (
	// keep is how long a member keeps what it no longer needs itself, in case others ask.
	keep = 2 * time.Second
	// maxEnded bounds the epochs that are kept so.
	maxEnded = 16
	// answerTime is how long a member that is up may take to answer another.
	answerTime = time.Second
	// perMessage is about what it costs to pass a name on in a report. A session that
	// declares more slowly than that falls behind, and is soon late like a silent one.
	perMessage = 50 * time.Microsecond
	// never is the next epoch of a member that has retired.
	never = math.MaxUint64
)

// patience is how far a session may fall behind before it is late. Being wrong costs only
// messages. It allows for the time that a crowd takes to answer.
func patience(v *view.View) time.Duration {
	return 50*time.Millisecond + time.Duration(len(v.Sessions))*time.Millisecond/2
}

// reports is a member's part in telling what silent sessions may hold. It outlives epochs.
type reports struct {
	epoch    *epoch
	ended    []ended
	dossiers map[alg.Session]*dossier
	tasks    compact.Tasks // one report at a time, so that their names don't mingle
	reviewAt peer.Time
	recallBy peer.Time // see [Handover.Recalling]
}

// An ended epoch is kept for its queues, since it is not yet known who will be late.
type ended struct {
	*epoch
	next   uint64
	dropAt peer.Time // 0 while the barrier after it is shut
}

func newReports(e *epoch) *reports {
	recallBy := e.begunAt + patience(e.view) + answerTime
	return &reports{epoch: e, dossiers: make(map[alg.Session]*dossier), recallBy: recallBy}
}

// install follows a view. Members that have come or gone may mean more to be learned.
func (rs *reports) install(e *epoch, membersChanged bool) {
	if old := rs.epoch; old != e {
		rs.ended = append(rs.ended, ended{epoch: old, next: e.number})
		rs.ended = slices.Delete(rs.ended, 0, max(len(rs.ended)-maxEnded, 0))
		rs.epoch, rs.reviewAt = e, 0
	}
	maps.DeleteFunc(rs.dossiers, func(s alg.Session, _ *dossier) bool { return !e.roster.Live(s) })
	if membersChanged {
		for _, a := range e.late {
			rs.ask(a.session)
		}
	}
}

// open returns the dossier on a live session. That anyone wants one shows that it is late.
func (rs *reports) open(now peer.Time, s alg.Session) *dossier {
	d, e := rs.dossiers[s], rs.epoch
	if d == nil {
		d = &dossier{incoming: make(map[alg.Session][]string), owed: make(map[alg.Session]bool)}
		rs.dossiers[s] = d
	}
	d.usedAt = now
	if a := e.awaited[s]; a != nil && a.dossier == nil {
		a.dossier, e.late = d, append(e.late, a)
		rs.ask(s)
	}
	return d
}

func about(kind control.Kind, s alg.Session, name string) control.Message {
	return control.Message{Kind: kind, Request: alg.Request{Name: name, Stamp: alg.Stamp{Session: s}}}
}

func (rs *reports) ask(s alg.Session) {
	for _, p := range rs.epoch.roster.Peers {
		rs.epoch.cfg.SendControl(p.Session, about(control.AskReport, s, ""))
	}
}

// review finds the sessions that are late, and drops what nobody will ask for.
func (rs *reports) review(now peer.Time) {
	e := rs.epoch
	if now < rs.reviewAt {
		return
	}
	rs.reviewAt = now + patience(e.view)/4
	for _, s := range e.awaitedInOrder() {
		if rs.dossiers[s] != nil || now >= e.awaited[s].laggingSince+patience(e.view) {
			rs.open(now, s)
		}
	}
	if e.shut() || rs.tasks.Pending() {
		return
	}
	for i := range rs.ended {
		if old := &rs.ended[i]; old.dropAt == 0 {
			old.dropAt = now + keep + patience(e.view)
		}
	}
	rs.ended = slices.DeleteFunc(rs.ended, func(old ended) bool { return now >= old.dropAt })
	maps.DeleteFunc(rs.dossiers, func(_ alg.Session, d *dossier) bool {
		leaving := func(r *report) bool { return r.Next == never && e.roster.Seated(r.Author) }
		return now >= d.usedAt+keep && !slices.ContainsFunc(d.reports, leaving)
	})
}

func (rs *reports) receive(now peer.Time, from alg.Session, m control.Message) {
	s := m.Stamp.Session
	if !rs.epoch.isMember(from) || !rs.epoch.roster.Live(s) {
		return
	}
	switch d := rs.open(now, s); {
	case m.Kind == control.AskReport:
		rs.answer(from, s, d)
	case from == rs.epoch.self: // its own reports are filed as they are made
	case m.Kind == control.MayHold:
		d.note(from, m.Name)
	default:
		d.file(from, m.Report)
		rs.reconsider(s)
	}
}

// reconsider follows a new report on s.
func (rs *reports) reconsider(s alg.Session) {
	e := rs.epoch
	a := e.awaited[s]
	if a == nil || a.dossier == nil {
		return
	}
	a.evidence = nil
	e.backlog.unpark()
	if a.forgot && !a.recalled && e.blocks(&e.evidenceOn(a).running, everyName) {
		a.recalled = true
		for _, p := range e.roster.Peers { // which may have asked while this one could not tell
			rs.answer(p.Session, s, a.dossier)
		}
	}
}

// answer brings this member's reports on s up to date, and sends them to another.
func (rs *reports) answer(to, s alg.Session, d *dossier) {
	if d.owed[to] {
		return
	}
	d.owed[to] = true
	var steps compact.Tasks
	rs.tasks.Add(func() bool {
		if !steps.Pending() {
			delete(d.owed, to)
			rs.plan(&steps, to, s, d)
		}
		steps.Run(1)
		return steps.Pending()
	})
}

// supersedes reports whether r, on the same epoch as old, is worth making. A report on an epoch that has
// ended is final. Requests that have come since old don't matter to anyone who has the same view.
func supersedes(r, old *control.Report) bool {
	if old.Next != 0 {
		return false
	}
	return r.Next != 0 || r.Last != old.Last || r.Granted != old.Granted || r.Carried != old.Carried
}

// plan adds the steps of an answer: a report on each epoch that this member remembers, and the sending.
func (rs *reports) plan(steps *compact.Tasks, to, s alg.Session, d *dossier) {
	e := rs.epoch
	write := func(e *epoch, next uint64) {
		old, r := d.find(e.self, e.number), e.report(next, s)
		if old == nil || supersedes(r, old.Report) {
			rs.write(steps, e, r, s, d)
		}
	}
	for _, old := range rs.ended {
		write(old.epoch, old.next)
	}
	if e.retired {
		write(e, never)
	} else if to != e.self {
		write(e, 0)
	}
	if to != e.self {
		steps.Add(rs.send(to, s, d))
	}
}

// write adds the steps that give r its names, and file it.
func (rs *reports) write(steps *compact.Tasks, e *epoch, r *control.Report, s alg.Session, d *dossier) {
	visit := func(name string) {
		r.Names++
		d.note(e.self, name)
	}
	if r.Granted || r.Carried {
		steps.Add(e.coordinated.NamesOf(s, visit))
	}
	if a := e.awaited[s]; a != nil && a.recalled {
		steps.Add(a.dossier.names.Walk(func(name *string) { visit(*name) }))
	}
	steps.Then(func() {
		d.file(e.self, r)
		rs.reconsider(s)
	})
}

// send returns a task that sends a member what it lacks of this one's reports, and of
// those whose authors have lost their seats and so may be out of reach.
func (rs *reports) send(to, s alg.Session, d *dossier) compact.Task {
	e := rs.epoch
	due := func(r *report) bool {
		return !slices.Contains(r.told, to) && (r.Author == e.self || r.Next != 0 && !e.roster.Seated(r.Author))
	}
	var r *report // the one being sent
	next, sent := 0, 0
	return func() bool {
		if r == nil {
			i := slices.IndexFunc(d.reports[next:], due)
			if i < 0 {
				return false
			}
			r, next, sent = d.reports[next+i], next+i+1, 0
			r.told = append(r.told, to)
		}
		if sent < len(r.names) {
			e.cfg.SendControl(to, about(control.MayHold, s, r.names[sent]))
			sent++
			return true
		}
		m := about(control.Reported, s, "")
		m.Report, r = r.Report, nil
		e.cfg.SendControl(to, m)
		return true
	}
}

// report returns what this member can say of s, as yet without the names.
func (e *epoch) report(next uint64, s alg.Session) *control.Report {
	r := &control.Report{Author: e.self, Epoch: e.number, Last: e.view.Number, Seats: e.roster.Seats, Next: next}
	if a := e.awaited[s]; e.roster.Seated(e.self) && e.coordinated.Loaded() {
		r.Granted, r.Carried = a == nil || !a.forgot || a.recalled, a == nil || !a.earlier
	}
	return r
}

// awaitedInOrder allocates nothing outside a handover, since reviews go on all the time.
func (b *barrier) awaitedInOrder() []alg.Session {
	if len(b.awaited) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(b.awaited))
}
