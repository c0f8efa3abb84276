package sim

import (
	"errors"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// A Final is a check at the end of an exploration. It is skipped if a straggling admin request or lease has
// changed the cluster meanwhile, so runs that skip most of them prove little.
type Final struct {
	Name    string
	Skipped bool
}

// finals has the checks that show best in a quiet cluster.
type finals struct{ *exploration }

// undisturbed reports whether the cluster is still as it was in a view, so that a final check applies. It
// notes the check as made or skipped.
func (x *exploration) undisturbed(check string, since *view.View) bool {
	same := slices.Equal(since.Sessions, x.view.Sessions) && since.MembersVersion == x.view.MembersVersion &&
		x.settled()
	x.Finals = append(x.Finals, Final{Name: check, Skipped: !same})
	return same
}

// settle demands that the cluster comes to rest, with an operator's help.
func (x *exploration) settle() {
	x.demand("the cluster to settle", 20*x.TTL, func() bool {
		x.operate()
		return x.settled()
	})
}

// finish checks what shows best in a quiet cluster: promises 6, 7 and 10, and the
// list of holders.
func (x *exploration) finish() {
	x.settle()
	if x.err != nil {
		return
	}
	limit := 4 * x.TTL
	finals{x}.checkTries(limit)
	if x.chance(0.2) {
		checkWanted(x, limit)
	}
	if x.counted > 0 {
		finals{x}.fillSemaphore()
	}
	if x.nesting {
		x.checkRing()
		x.checkWatchers()
	}
	jobLoad{x}.finish()
	x.demand("unused names to be forgotten", 4*x.TTL+2*ledger.Linger+ledger.MaxQuiet, func() bool {
		x.operate()
		return !slices.ContainsFunc(x.running(), (*Node).remembers)
	})
}

// checkTries checks that one of the tries for a free name wins, and is listed as its holder.
func (x finals) checkTries(limit time.Duration) {
	name, before := pick(x.World, x.names...), x.view
	var tries []*Call
	for _, n := range x.lockers() {
		tries = append(tries, n.Call(alg.Request{Name: name, Try: true}))
	}
	x.demand("every TryLock to return", limit, func() bool { return !slices.ContainsFunc(tries, (*Call).waiting) })
	winners := slices.DeleteFunc(tries, func(c *Call) bool { return errors.Is(c.Err, errs.ErrLocked) })
	listed := x.list(survey.Query{Name: pick(x.World, "", name)}, limit)
	switch {
	case !x.undisturbed("one try wins, and is listed", before):
	case len(winners) != 1 || !winners[0].Held():
		x.failf("%d of the TryLocks of a free name won", len(winners))
	case len(listed) != 1 || listed[0].Token != winners[0].Token || listed[0].ID != winners[0].proc.node.ID:
		x.failf("the holders are listed as %+v", listed)
	case x.chance(0.1):
		x.checkWaiters(name, limit)
	}
	for _, c := range winners {
		c.Unlock()
	}
}

// list has some node survey the others.
func (x finals) list(q survey.Query, limit time.Duration) (listed []locks.Holder) {
	asker, answered := pick(x.World, x.running()...).proc, false
	asker.do(func() { asker.Service.Survey(q, func(h []locks.Holder) { listed, answered = h, true }) })
	x.demand("the end of a survey", limit, func() bool { return answered || !asker.alive() })
	return listed
}

// checkWaiters checks that a call behind the winner is listed, with its label.
func (x finals) checkWaiters(name string, limit time.Duration) {
	n, before := pick(x.World, x.lockers()...), x.view
	waiter := n.begin(&Call{names: []string{name}, call: locks.Call{Name: name, Label: "next"}})
	defer waiter.Unlock()
	listed := x.list(survey.Query{Waiters: true}, limit)
	if x.undisturbed("a waiter is listed", before) &&
		(len(listed) != 1 || listed[0].ID != n.ID || listed[0].Name != name || listed[0].Label != "next") {
		x.failf("the waiters are listed as %+v", listed)
	}
}

// fillSemaphore checks that no permit idles: of the tries for an unused semaphore, as many win as fit.
func (x finals) fillSemaphore() {
	var tries []*Call
	size, before := x.sizes[0], x.view
	for _, n := range x.lockers() {
		tries = append(tries, n.Acquire("unused", size, 1, true), n.Acquire("unused", size, 1, true))
	}
	x.demand("every TryAcquire to return", 8*x.TTL, func() bool {
		return !slices.ContainsFunc(tries, (*Call).waiting)
	})
	want := min(size, len(tries))
	winners := slices.DeleteFunc(tries, func(c *Call) bool { return !c.Held() })
	if x.undisturbed("tries fill a semaphore", before) && len(winners) != want {
		x.failf("%d tries got a permit, and not %d", len(winners), want)
	}
	for _, c := range winners {
		c.Unlock()
	}
}

// remembers reports whether any name takes room on the node's disk or in its memory.
func (n *Node) remembers() bool {
	for key := range n.disk.records {
		if key >= journal.FirstVoteKey {
			return true
		}
	}
	return n.proc.Service.Remembered() > 0
}
