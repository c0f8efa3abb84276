// Package holdup tells what keeps names from being granted although a majority answers.
//
// It goes by heartbeats, so it may lag by one and may be wrong. No grant depends on it. It is for
// messages to people and for readiness, for failing a try that has waited a TTL, and for not blaming a
// writer in the search for deadlocks.
package holdup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A Notice is what a member says about itself as a coordinator.
type Notice struct {
	Awaits   string        // the node for which its handover waits, if any
	TTL      time.Duration // of that node
	Known    bool          // only the names that the node held or awaited are delayed
	Shut     bool          // all names are
	Stalled  bool          // its votes wait for its disk
	NoTokens bool          // its clock has used up the view's range
}

// Facts is what a node knows of those on whom its grants depend.
type Facts struct {
	View   *view.View
	Roster *alg.Roster // nil if the node can't ask for locks
	// Coordinators is how many a name has, of which it needs a majority. It is 0
	// if a name needs every member.
	Coordinators int
	NoTokens     bool // the view's range is used up
}

// A Holdup is why names are not granted. The zero value means that nothing is known.
type Holdup struct {
	Why string
	All bool // no name is granted
}

func (h Holdup) String() string {
	switch {
	case h.Why == "":
		return ""
	case h.All:
		return "no name can be granted: " + h.Why
	}
	return "some names are held up: " + h.Why
}

// A Tracker gathers the members' notices.
type Tracker struct {
	reachable func(peer.Incarnation) bool
	members   []member

	// When it last found no holdup at all, and none of every name.
	freeAt, servingAt peer.Time
}

type member struct {
	process peer.Incarnation
	Notice
	reaches []peer.Incarnation
}

// New returns a tracker that has no notices.
func New(reachable func(peer.Incarnation) bool) *Tracker {
	return &Tracker{reachable: reachable}
}

// Heard takes a member's notice, and the members that it reaches although this node does not.
func (t *Tracker) Heard(from peer.Incarnation, n Notice, reaches []peer.Incarnation) {
	if m := t.member(from); m != nil {
		m.Notice, m.reaches = n, reaches
	} else {
		t.members = append(t.members, member{from, n, reaches})
	}
}

func (t *Tracker) member(p peer.Incarnation) *member {
	for i := range t.members {
		if t.members[i].process == p {
			return &t.members[i]
		}
	}
	return nil
}

// Review keeps the time for Lasted, and forgets the members that have fallen silent.
func (t *Tracker) Review(now peer.Time, f Facts) {
	t.members = slices.DeleteFunc(t.members, func(m member) bool { return !t.reachable(m.process) })
	some, all := t.weigh(f, "", func(fault) {})
	if !some {
		t.freeAt = now
	}
	if !all {
		t.servingAt = now
	}
}

// Lasted returns for how long the reviews have found some names held up, and all.
func (t *Tracker) Lasted(now peer.Time) (some, all time.Duration) {
	return now - t.freeAt, now - t.servingAt
}

// Find returns what may hold up a name, or any name if that is empty. A fault that the
// other coordinators outvote is no holdup.
func (t *Tracker) Find(f Facts, name string) Holdup {
	var reasons []string
	some, all := t.weigh(f, name, func(cause fault) {
		if why := cause.String(); !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	})
	if !some {
		return Holdup{}
	}
	return Holdup{strings.Join(reasons, "; "), all}
}

// Impasse returns what holds names up for no set time, or "". All else is over when some lease ends.
// A range of tokens that any member has used up counts, since the node that has won a name may be the
// one that lacks a token.
func (t *Tracker) Impasse(f Facts) (why string) {
	f.NoTokens = f.NoTokens || slices.ContainsFunc(t.members, func(m member) bool { return m.NoTokens })
	var open fault
	some, _ := t.weigh(f, "", func(cause fault) {
		if cause.kind == noTokens || cause.kind == stalled {
			open = cause
		}
	})
	if !some {
		return ""
	}
	return open.String()
}

// weigh visits the faults that bear on a name, and reports whether they hold up some names,
// and all. It runs on every tick, so it leaves the wording to those who need it.
func (t *Tracker) weigh(f Facts, name string, visit func(fault)) (some, all bool) {
	switch {
	case f.Roster == nil:
		return false, false
	case f.NoTokens:
		visit(fault{kind: noTokens})
		return true, true
	}
	needed := f.needed(make([]alg.Seat, 0, 8), name)
	var faulty, stopped int
	for _, seat := range needed {
		if cause := t.fault(f.View, seat); cause.kind != healthy {
			faulty++
			if cause.all {
				stopped++
			}
			visit(cause)
		}
	}
	if f.Coordinators == 0 || faulty == 0 {
		return faulty > 0, stopped > 0
	}
	// Some name may lack a majority if the faulty fill half of its places, and every name
	// does if the rest can't fill more.
	places := min(f.Coordinators, len(needed))
	some = faulty >= places-places/2
	return some, some && len(needed)-stopped <= places/2
}

// needed returns those who have a say in a name, or in any. It may use seats for room.
func (f Facts) needed(seats []alg.Seat, name string) []alg.Seat {
	switch r := f.Roster; {
	case f.Coordinators == 0:
		for _, p := range r.Peers {
			seats = append(seats, alg.Seat{ID: p.ID, Session: p.Session})
		}
	case name == "":
		return r.Seats
	default:
		for _, i := range r.Ring.AppendOwners(nil, name, f.Coordinators) {
			seats = append(seats, r.Seats[i])
		}
	}
	return seats
}

// A fault is what holds up the names of one seat.
type fault struct {
	kind faultKind
	node string
	ttl  time.Duration // of that node
	all  bool          // none of the seat's names is granted
}

type faultKind uint8

const (
	healthy faultKind = iota
	noTokens
	down
	restarted
	silent
	awaitsUnknown
	awaitsKnown
	stalled
)

func (f fault) String() string {
	const awaits = "a handover waits for %.128q to say what it holds, or for its lease of %v to end"
	switch f.kind {
	case noTokens:
		return "the range of tokens is used up, and the members have yet to agree on the next"
	case down:
		return fmt.Sprintf("%q is down or has yet to rejoin", f.node)
	case restarted:
		return fmt.Sprintf("%q has restarted, and its last lease of %v has yet to end", f.node, f.ttl)
	case silent:
		return fmt.Sprintf("%q does not answer, and its lease of %v has yet to end", f.node, f.ttl)
	case awaitsUnknown:
		return fmt.Sprintf(awaits, f.node, f.ttl)
	case awaitsKnown:
		return fmt.Sprintf(awaits+"; only the names that it held or awaited are delayed", f.node, f.ttl)
	case stalled:
		return fmt.Sprintf("%q has a stalled or failed disk, for which its votes wait", f.node)
	default:
		return ""
	}
}

func (t *Tracker) fault(v *view.View, seat alg.Seat) fault {
	s := v.Session(seat.Session)
	if s == nil {
		return fault{down, seat.ID, 0, true}
	}
	switch m, r := v.Member(s.Node), t.member(s.Incarnation); {
	case m != nil && m.Latest > s.Joined:
		return fault{restarted, s.Node, s.TTL, true}
	case !t.answers(s.Incarnation):
		return fault{silent, s.Node, s.TTL, true}
	case r == nil:
	case r.Awaits != "" && r.Known:
		return fault{awaitsKnown, r.Awaits, r.TTL, r.Shut}
	case r.Awaits != "":
		return fault{awaitsUnknown, r.Awaits, r.TTL, r.Shut}
	case r.Stalled:
		return fault{stalled, s.Node, s.TTL, s.Status.StoreFailing}
	}
	return fault{}
}

// answers allows for a member that relays.
func (t *Tracker) answers(p peer.Incarnation) bool {
	return t.reachable(p) || slices.ContainsFunc(t.members, func(relay member) bool {
		return slices.Contains(relay.reaches, p) && t.reachable(relay.process)
	})
}
