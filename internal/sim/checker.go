package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/journal"
)

// A checker watches for broken promises, and for broken invariants that would lead
// to one only with more bad luck.
type checker struct {
	world   *World
	err     error
	stalled bool   // err is a lack of progress
	serial  uint64 // counts the ends of holds

	// Grants counts the locks granted.
	Grants int
	// Excused is set if a run lost a majority of disks, so that only its safety counts.
	Excused bool
	// Reached counts the rare paths taken.
	Reached Paths

	names map[string]*history
	view  *group.View // the newest chosen
	views map[uint64]*group.View
	base  int64 // the first view's floor, to make tokens readable
	term  int64

	// mayLose tells whether a node has an excuse for losing a lock.
	mayLose func(*Node) bool
}

type history struct {
	holders              []*Call
	closing              []*Call // ended by Close, and in the way until they are unlocked
	lastEnd              uint64
	topToken, topWriters int64
}

func newChecker(w *World) checker {
	return checker{world: w, names: make(map[string]*history), view: &group.View{}, views: make(map[uint64]*group.View)}
}

// Err returns the first broken promise, after which the world runs no further.
func (k *checker) Err() error { return k.err }

// View returns the newest view that any node has installed.
func (k *checker) View() *group.View { return k.view }

func (k *checker) failf(format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("at %v: %s", k.world.now, fmt.Sprintf(format, args...))
		k.world.logf("FAILED %v", k.err)
	}
}

func (k *checker) history(name string) *history {
	if k.names[name] == nil {
		k.names[name] = &history{}
	}
	return k.names[name]
}

// checkGrant checks promises 1, 2 and 3.
func (k *checker) checkGrant(c *Call) {
	k.Grants++
	r, h, id := c.request, k.history(c.call.Name), c.proc.node.ID
	if c.Ended {
		k.failf("ghost: %s was granted %q after its call had ended", id, r.Name)
	}
	for _, other := range h.holders {
		switch {
		case !other.request.Conflicts(r):
			k.reach(SharedHold, true)
		case other.proc.leased():
			k.failf("two holders of %q: %s and %s", r.Name, other.proc.node.ID, id)
		case !other.proc.paused():
			k.failf("%s was granted %q before %s heard of its loss", id, r.Name, other.proc.node.ID)
		default:
			other.superseded = true
			k.reach(PausedHolder, true)
		}
	}
	floor := h.topToken
	if r.Shared {
		floor = h.topWriters
	}
	if c.Token <= floor {
		k.failf("the token of %q fell: %s has %d after %d", r.Name, id, k.short(c.Token), k.short(floor))
	}
	h.holders, h.topToken = append(h.holders, c), max(h.topToken, c.Token)
	if !r.Shared {
		h.topWriters = c.Token
	}
}

// checkEnd checks promises 4 and 7.
func (k *checker) checkEnd(c *Call) {
	h, n := k.history(c.call.Name), c.proc.node
	if c.Token != 0 {
		k.serial++
		h.holders, h.lastEnd = slices.DeleteFunc(h.holders, func(other *Call) bool { return other == c }), k.serial
	}
	if c.Token != 0 && errors.Is(c.Err, core.ErrClosed) && c.proc.alive() {
		h.closing = append(h.closing, c)
	}
	lost := errors.Is(c.Err, core.ErrLost)
	k.reach(LostLock, lost)
	if lost && k.mayLose != nil && !k.mayLose(n) {
		k.failf("%s lost %q although it reached a majority", n.ID, c.call.Name)
	}
	if errors.Is(c.Err, core.ErrLocked) && len(h.holders)+len(h.closing) == 0 && h.lastEnd <= c.serial {
		k.failf("TryLock on %s says that %q was held, and it was not", n.ID, c.call.Name)
	}
}

func (k *checker) noteUnlock(c *Call) {
	h := k.history(c.call.Name)
	if i := slices.Index(h.closing, c); i >= 0 {
		k.serial++
		h.closing, h.lastEnd = slices.Delete(h.closing, i, i+1), k.serial
	}
}

// checkLeader checks promise 8, and promise 2 for terms.
func (k *checker) checkLeader(p *process, l core.Leader) {
	for _, n := range k.world.Nodes {
		if q := n.proc; q != nil && q != p && q.leader.Self && q.leased() {
			k.failf("two leaders: %s and %s", n.ID, p.node.ID)
		}
	}
	if l.Term <= k.term {
		k.failf("the term fell: %s has %d after %d", p.node.ID, k.short(l.Term), k.short(k.term))
	}
	k.term = l.Term
}

// checkWork checks that a leader which stepped down was waited for.
func (k *checker) checkWork(p *process) {
	for _, n := range k.world.Nodes {
		q := n.proc
		if q != nil && q != p && q.working != 0 && q.pausedUntil == 0 && q.jumped == 0 && q.leased() {
			if s := k.view.Session(q.Group.Session()); s != nil && k.views[s.Joined] != nil && k.views[s.Joined].Floor <= q.working {
				k.failf("%s leads while the work of %s is still running", p.node.ID, n.ID)
			}
		}
	}
}

func (k *checker) checkStep(p *process) {
	for _, c := range p.calls {
		if c.superseded {
			k.failf("%s still holds %q after another was granted it", p.node.ID, c.call.Name)
		}
	}
	v := p.Group.View()
	k.reach(ClockRanOut, v.Number > 0 && p.Group.Clock() == v.Ceiling-1)
	if v == p.view || v.Number == 0 || p.node.Client {
		return
	}
	p.view = v
	if known := k.views[v.Number]; known == nil {
		k.views[v.Number] = v
	} else if known != v && !reflect.DeepEqual(normal(*known), normal(*v)) {
		k.failf("two views numbered %d:\n%+v\n%+v", v.Number, known, v)
	}
	if v.Number > k.view.Number {
		k.checkView(k.view, v)
		k.view = v
	}
}

func normal(v group.View) group.View {
	if len(v.Sessions) == 0 {
		v.Sessions = nil
	}
	return v
}

// checkView checks what all else rests on: a session that a view drops has stopped.
func (k *checker) checkView(prev, next *group.View) {
	if k.base == 0 {
		k.base = next.Floor - 1
	}
	if k.world.Log != nil {
		k.world.logf("%s", k.describeView(next))
	}
	for _, s := range prev.Sessions {
		if p := k.world.byRun[s.Run]; !next.Has(s.ID) && p.leased() && p.Group.Session() == s.ID {
			k.failf("view %d drops %s, whose lease still stands", next.Number, s.Node)
		}
	}
	changes := 0
	for _, pair := range [][2]*group.View{{prev, next}, {next, prev}} {
		for _, m := range pair[0].Members {
			if m.Disk != 0 && !pair[1].Votes(m.Disk) {
				changes++
			}
		}
	}
	if changes > 1 && next.Number == prev.Number+1 && prev.Number > 0 {
		k.failf("view %d changes %d voters at once", next.Number, changes)
	}
	k.noteView(prev, next)
}

// checkMessage checks that a vote is on disk before it is sent.
func (k *checker) checkMessage(p *process, m alg.Message) {
	k.noteMessage(p, m)
	if m.Kind != alg.Grant || k.world.Settings.Algorithm != "lin" {
		return
	}
	for key, value := range p.node.disk.records {
		if key >= journal.FirstVoteKey && alg.Session(binary.BigEndian.Uint64(value)) == m.Stamp.Session && string(value[8:]) == m.Name {
			return
		}
	}
	k.failf("%s votes for %q with no record on its disk", p.node.ID, m.Name)
}

// settled reports whether the cluster is whole and at rest.
func (k *checker) settled() bool {
	v, sessions := k.view, 0
	var leader string
	for _, e := range v.Electors() {
		if e.Session != 0 {
			leader = e.ID
		}
	}
	for _, n := range k.world.Nodes {
		p := n.proc
		if p == nil || v.Number > 0 && !n.Client && v.Member(n.ID) == nil && p.Group.Session() == 0 {
			continue
		}
		sessions++
		s := v.Session(p.Group.Session())
		if s == nil || s.Stance.Standing != p.standing || !p.Group.Ready() || p.Stopped() != nil ||
			p.Group.View().Number < v.Notice || p.leader.ID != leader || p.leader.Term != v.Term {
			return false
		}
	}
	return sessions == len(v.Sessions) && sessions > 0
}
