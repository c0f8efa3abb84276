// Package leader runs elections, follows the leader that the view names, and steps down
// when that is this node and its work is over.
//
// An election only nominates. A leader whose work is running stays, and the winner waits
// to succeed it; one with no work gives way at once, as in the textbook. Clients take no
// part in elections: the view itself says when one outranks the leader, or is outranked.
//
// This package guarantees that a node resigns a term only after it has stopped calling
// itself the leader, and that term's work has returned. It assumes that a view names a
// new leader only once the old one has resigned or been dropped.
package leader

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A Leader is a term and who has it. The zero value means that this node knows of none.
type Leader struct {
	ID, Addr string
	Term     int64
	Self     bool
	Label    string
}

// Config is an Office's policy and effects.
type Config struct {
	// Preemptible makes this node give way to the winner even while its work is running.
	Preemptible bool

	Send func(to alg.Session, m alg.Message)
	// Changed reports that a term has ended or begun. It must not call the Office.
	Changed func(Leader)
}

// An Office is one node's part in choosing and being the leader.
type Office struct {
	cfg      Config
	view     *view.View
	self     alg.Session // 0 without a session
	election *election
	leader   Leader // as last announced
	closed   bool

	label      string // of the call that stands here
	relabelled bool   // it has changed, and no term has been given up for that yet

	won      uint64 // the version of the electors whose election it has won
	working  int64  // the term whose work is running here
	orphaned bool   // that term is of a session that has ended
	deposed  int64  // the last term that it has stepped down from
	resigned int64  // the last that it has finished with
}

// New returns an Office that has no session yet.
func New(cfg Config) *Office { return &Office{cfg: cfg, election: &election{}} }

// Install follows a view that has the node's session.
func (o *Office) Install(v *view.View, self alg.Session, method *alg.ElectionMethod) {
	o.view, o.self = v, self
	if o.election.version == v.ElectorsVersion {
		return
	}
	e := &election{send: o.cfg.Send, version: v.ElectorsVersion, electors: v.Electors()}
	o.election, e.self = e, e.rankOf(self)
	if e.self >= 0 {
		e.elector = method.New(e)
		e.elector.Start()
	}
}

// End follows the end of the session. The next may be in another cluster, whose terms can
// be lower, so nothing is kept of this one's.
func (o *Office) End() {
	o.self, o.won, o.election = 0, 0, &election{}
	o.deposed, o.resigned, o.orphaned = 0, 0, true
	o.announce(Leader{})
}

// Close ends this node's term, if it has one, and lets it take no other. It still takes part
// in elections.
func (o *Office) Close() {
	o.closed = true
	o.announce(Leader{})
}

// SetLabel gives the label for this node's terms. A term keeps its label, so that watchers
// miss no change, and one that began with another is given up unless its work is running.
func (o *Office) SetLabel(label string) {
	if label != o.label {
		o.label, o.relabelled = label, true
	}
}

// Label returns what SetLabel was given.
func (o *Office) Label() string { return o.label }

// Receive handles an election's message that was sent in the given view.
func (o *Office) Receive(from alg.Session, sentIn uint64, m alg.Message) {
	o.election.receive(from, sentIn, m)
}

// Requests returns what the node asks of the next view: the version of the electors whose
// election it has won, and the last term that it has finished with.
func (o *Office) Requests() (won uint64, resigned int64) { return o.won, o.resigned }

// BeginWork notes that the leader's work is running, and that no other leader should
// start until EndWork. The last change must have named this node.
func (o *Office) BeginWork() { o.working, o.orphaned = o.leader.Term, false }

// Working reports whether the leader's work is running.
func (o *Office) Working() bool { return o.working != 0 }

// StepDown ends the term whose work is running. The next begins at EndWork, or once a
// view has dropped this session.
func (o *Office) StepDown() {
	if !o.orphaned {
		o.deposed = max(o.deposed, o.working)
	}
}

// EndWork notes that the leader's work has returned, which ends its term.
func (o *Office) EndWork() {
	o.StepDown()
	o.working = 0
}

// Review acts on whatever has changed.
func (o *Office) Review() {
	if o.self != 0 && !o.closed {
		// A term that has yet to begin here may overlap one that the members have forgotten, or be lower.
		if v := o.view; v.Leader == o.self && v.Term != o.leader.Term && v.Withholds() {
			o.deposed = max(o.deposed, v.Term)
		}
		o.seekOrYield()
		o.announce(o.current())
	}
	if o.working != o.deposed {
		o.resigned = o.deposed
	}
}

func (o *Office) announce(l Leader) {
	if l != o.leader {
		o.leader = l
		o.cfg.Changed(l)
	}
}

// seekOrYield asks for a term if this node has won the election, and gives up the one that it has if
// another should lead, or if the term has an old label.
func (o *Office) seekOrYield() {
	v := o.view
	leads := v.Leader == o.self && v.Term > o.deposed
	if o.election.winner == o.self && !leads {
		o.won = v.ElectorsVersion
	}
	if !leads {
		return
	}
	stays := o.working == v.Term && !o.cfg.Preemptible
	mislabelled := o.relabelled && v.LeaderLabel != o.label && o.working != v.Term
	switch {
	case o.outranked() && !stays:
		o.deposed = v.Term
	case mislabelled:
		o.deposed, o.relabelled = v.Term, false
	}
}

// outranked reports whether the view or the election prefers another node to this one.
func (o *Office) outranked() bool {
	winner := o.election.winner
	return o.view.Outranked || winner != 0 && winner != o.self
}

// current returns the leader that the view names, unless that term is known to be over.
func (o *Office) current() Leader {
	v := o.view
	who, alive := o.describe()
	if !alive || v.Term <= o.deposed {
		return Leader{}
	}
	return Leader{ID: who.ID, Addr: who.Addr, Term: v.Term, Self: v.Leader == o.self, Label: v.LeaderLabel}
}

// describe returns whom the view names. A leader whose node has since started a new
// session is as good as dead.
func (o *Office) describe() (who view.Contact, alive bool) {
	v, e := o.view, o.election
	if c := v.LeadingClient; c.ID != "" {
		return c, v.Leader == o.self || !view.Owns(v.Session(o.self).Incarnation, v.Leader)
	}
	rank := e.rankOf(v.Leader)
	if rank < 0 {
		return who, false
	}
	id := e.electors[rank].ID
	return view.Contact{ID: id, Addr: v.Member(id).Addr}, true
}
