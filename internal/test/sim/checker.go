package sim

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// A checker watches for broken promises, and for broken invariants that would lead
// to one only with more bad luck.
type checker struct {
	world  *World
	err    error
	serial uint64 // counts the ends of holds

	// Grants counts the locks granted.
	Grants int
	// Reached counts the rare paths taken.
	Reached Paths
	// Finals lists the checks at the end of an exploration that need an undisturbed cluster.
	Finals []Final

	holds
	view  *view.View // the newest chosen
	views map[uint64]*view.View
	base  int64 // the first view's floor, to make tokens readable
	terms exclusion.Checker[*process]

	// historyLost is set from when a majority of disks is lost, or one goes back in time, until the
	// cluster has one history again. Meanwhile views may reuse numbers, and tokens rise only by the
	// time of day. After a loss, the next founding ends that.
	historyLost, awaitsFounding bool
	historyFrom                 *view.View // the first of the present history, unless it is the only one
	resumedAt                   time.Duration
	fewestVoters                int
	// split is set while the world breaks an assumption of the guarantees, so that names may have two holders.
	split bool

	// forged is set once a test has injected an envelope.
	forged bool

	contact contact
	// mayLose, if set, names the only nodes that may lose a lock, even among those that have had no majority.
	mayLose func(*Node) bool
}

func newChecker(w *World) checker {
	return checker{
		world: w, fewestVoters: view.MaxMembers, holds: newHolds(), view: &view.View{},
		views: make(map[uint64]*view.View), contact: contact{world: w},
	}
}

// Err returns the first broken promise, after which the world runs no further.
func (k *checker) Err() error { return k.err }

// View returns the newest view that any node has installed.
func (k *checker) View() *view.View { return k.view }

func (k *checker) failf(format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("at %v: %s", k.world.now, fmt.Sprintf(format, args...))
		k.world.logf("FAILED %v", k.err)
	}
}

// breach fails the world, unless that promise is not made at present.
func (k *checker) breach(err error) {
	if err != nil && !k.split && (!errors.Is(err, exclusion.ErrToken) || !k.historyLost || !k.world.clocksUntrusted()) {
		k.failf("%v", err)
	}
}

// checkLeader checks promise 8, and promise 2 for terms.
func (k *checker) checkLeader(p *process, l leader.Leader) {
	k.terms.ReleaseFunc(func(q *process) bool { return q == p || !q.leader.Self || !q.leased() })
	if err := k.terms.Grant(exclusion.Hold[*process]{Holder: p, Token: l.Term}); err != nil {
		k.breach(fmt.Errorf("leaders: %w", err))
	}
}

// checkWork checks that a leader which stepped down was waited for.
func (k *checker) checkWork(p *process) {
	for _, n := range k.world.Nodes {
		q := n.proc
		if q != nil && q != p && q.working != 0 && q.leased() && q.Session() == q.workingIn && k.view.Has(q.workingIn) {
			k.breach(fmt.Errorf("%s leads while the work of %s is still running", p.node.ID, n.ID))
		}
	}
}

func (k *checker) checkStep(p *process) {
	k.noteDeadlocks(p)
	k.contact.noteStep(p)
	for _, c := range p.calls {
		if c.superseded {
			k.failf("%s still holds %q after another was granted it", p.node.ID, c.call.Name)
		}
	}
	v := p.View()
	k.reach(ClockRanOut, v.Number > 0 && p.Base().Clock.Now() == v.Ceiling-view.Step)
	if v == p.view || v.Number == 0 || p.node.Client || k.world.fleet.superseded(p) {
		return
	}
	p.view = v
	if from := k.historyFrom; from != nil && !k.historyLost && (v.Cluster != from.Cluster || v.Floor < from.Floor) {
		if v.Number > 1 || v.Cluster == from.Cluster {
			return // this member has yet to hear that its history has ended
		}
	}
	known := k.views[v.Number]
	if known == nil || k.historyLost {
		k.views[v.Number] = v
	} else if known != v && !reflect.DeepEqual(normal(*known), normal(*v)) {
		k.failf("two views numbered %d:\n%+v\n%+v", v.Number, known, v)
	}
	// Under wrong clocks, a founding may start below the last, if that is of another cluster or has been lost.
	foundsAnew := v.Number == 1 && v.Cluster != k.view.Cluster
	foundsAgain := k.awaitsFounding && known == k.view && v.MembersVersion == v.Number && v.Floor != known.Floor
	if v.Floor > k.view.Floor || (foundsAnew || foundsAgain) && k.world.clocksUntrusted() {
		prev := k.view
		k.checkView(prev, v)
		k.view, k.fewestVoters = v, min(k.fewestVoters, len(view.Voters(v.Members)))
		k.reviewLoss(prev, v)
		k.noteLoss()
	}
}

// normal leaves out what is no part of the value that was chosen.
func normal(v view.View) view.View {
	v.Doubted = false
	if len(v.Sessions) == 0 {
		v.Sessions = nil
	}
	return v
}

// checkView checks what all else rests on: a session that a view drops has stopped.
func (k *checker) checkView(prev, next *view.View) {
	if k.base == 0 {
		k.base = next.Floor - view.Step
	}
	if k.world.Log != nil {
		k.world.logf("%s", k.describeView(next))
	}
	for _, s := range prev.Sessions {
		// A quarantine waits out the sessions that restored disks have forgotten.
		forgotten := k.historyLost && next.Withholds()
		p := k.world.byIncarnation[s.Incarnation]
		if !next.Has(s.ID) && p.leased() && p.Session() == s.ID && !forgotten {
			k.breach(fmt.Errorf("view %d drops %s, whose lease still stands", next.Number, s.Node))
		}
	}
	changes := 0
	for _, pair := range [][2]*view.View{{prev, next}, {next, prev}} {
		for _, m := range pair[0].Members {
			if m.Store != 0 && !pair[1].IsVoter(m.Store) {
				changes++
			}
		}
	}
	if changes > 1 {
		k.noteLoss() // a disk is also lost if its member crashes before its first commit
	}
	if changes > 1 && next.Number == prev.Number+1 && prev.Number > 0 && !k.historyLost {
		k.failf("view %d changes %d voters at once", next.Number, changes)
	}
	k.noteView(prev, next)
}

// settled reports whether the cluster is whole and at rest.
func (k *checker) settled() bool {
	if f := k.world.fleet; f != nil {
		return f.settled()
	}
	v, sessions, leader := k.view, 0, k.rightfulLeader()
	for _, n := range k.world.Nodes {
		p := n.proc
		if p == nil || v.Number > 0 && !n.Client && v.Member(n.ID) == nil && p.Session() == 0 {
			continue
		}
		sessions++
		s := v.Session(p.Session())
		if s == nil || s.Status.Candidate != p.candidate || !p.Ready() || p.Stopped() != nil ||
			p.View().Cluster != v.Cluster || p.View().Number < v.ClientVersion ||
			(n.Client || !k.world.Hosted) && (p.leader.ID != leader || p.leader.Term != v.Term) {
			return false
		}
	}
	return sessions == len(v.Sessions) && sessions > 0
}
