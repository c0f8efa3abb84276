package sim

import (
	"errors"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// calm ends the faults, and starts whatever is down.
func (x *exploration) calm() {
	x.Heal()
	x.calmAt, x.limits = x.now, nil
	x.Jitter, x.Loss, x.Repeat, x.Intercept = min(x.Jitter, 10*time.Millisecond), 0, 0, nil
	x.DiskDelay, x.commitFate, x.dawdling = time.Millisecond, nil, min(x.dawdling, time.Millisecond)
	for _, n := range x.Nodes {
		n.MendDisk()
		n.Start()
		if n.proc != nil && n.proc.pausedUntil > x.now {
			x.Run(n.proc.pausedUntil - x.now)
		}
	}
}

func (x *exploration) awaitOperations() {
	x.demand("admin requests to end", 20*x.TTL, func() bool {
		x.operate()
		return !slices.ContainsFunc(x.operations, func(o *Operation) bool {
			return !o.Done && o.by.alive() && !x.stranded(o.by.node)
		})
	})
}

// recover demands promise 5: once all is mended, every waiter is served, although
// others keep calling.
func (x *exploration) recover() {
	x.rough = false
	x.calm()
	x.awaitOperations()
	x.demand("the cluster to settle", 20*x.TTL, func() bool {
		x.operate()
		return x.settled()
	})
	if x.historyLost && x.err == nil {
		x.resumeHistory()
	}
	x.hold = min(x.hold, x.TTL/16)
	var waiting []*Call
	for _, n := range x.running() {
		waiting = append(waiting, n.proc.calls...)
	}
	x.demand("every waiter to be served", 20*x.TTL, func() bool {
		x.operate()
		return !slices.ContainsFunc(waiting, func(c *Call) bool { return c.waiting() && x.view.Has(c.proc.Session()) })
	})
	x.busy = false
	x.stopJobs()
	for _, n := range x.Nodes {
		for n.proc != nil && len(n.proc.calls) > 0 && x.err == nil {
			n.proc.calls[0].Unlock()
		}
	}
	for _, c := range x.ousted { // they have ended, but are in the way until they are unlocked
		c.Unlock()
	}
	x.shards.finish()
}

// finish checks what shows best in a quiet cluster: promises 6, 7 and 10, and the
// list of holders.
func (x *exploration) finish() {
	x.demand("the cluster to settle", 20*x.TTL, func() bool {
		x.operate()
		return x.settled()
	})
	if x.err != nil {
		return
	}
	name, view := pick(x.World, x.names...), x.view
	var tries []*Call
	for _, n := range x.lockers() {
		tries = append(tries, n.Call(alg.Request{Name: name, Try: true}))
	}
	limit := 4 * x.TTL
	if x.burst || x.Packet != 0 { // a flooded link, or one with tiny packets, may still have a backlog
		limit *= 5
	}
	x.demand("every TryLock to return", limit, func() bool {
		return !slices.ContainsFunc(tries, (*Call).waiting)
	})
	winners := slices.DeleteFunc(tries, func(c *Call) bool { return errors.Is(c.Err, errs.ErrLocked) })
	listed := x.list(survey.Query{Name: pick(x.World, "", name)}, limit)
	if x.chance(0.1) {
		x.checkWaiters(name, winners, limit)
	}

	// A straggling admin request or lease may yet have cost someone a session.
	if slices.Equal(view.Sessions, x.view.Sessions) && view.MembersVersion == x.view.MembersVersion && x.settled() {
		if len(winners) != 1 || !winners[0].Held() {
			x.failf("%d of the TryLocks of a free name won", len(winners))
		} else if len(listed) != 1 || listed[0].Token != winners[0].Token || listed[0].ID != winners[0].proc.node.ID {
			x.failf("the holders are listed as %+v", listed)
		}
	}
	for _, c := range winners {
		c.Unlock()
	}
	if x.chance(0.2) {
		checkWanted(x, limit)
	}
	if x.counted > 0 {
		x.fillSemaphore()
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

// list has some node survey the others.
func (x *exploration) list(q survey.Query, limit time.Duration) (listed []locks.Holder) {
	asker, answered := pick(x.World, x.running()...).proc, false
	asker.do(func() { asker.Service.Survey(q, func(h []locks.Holder) { listed, answered = h, true }) })
	x.demand("the end of a survey", limit, func() bool { return answered || !asker.alive() })
	return listed
}

// checkWaiters checks that a call behind the winner is listed, with its label.
func (x *exploration) checkWaiters(name string, winners []*Call, limit time.Duration) {
	n, view := pick(x.World, x.lockers()...), x.view
	waiter := n.begin(&Call{names: []string{name}, call: locks.Call{Name: name, Label: "next"}})
	defer waiter.Unlock()
	listed := x.list(survey.Query{Waiters: true}, limit)
	if slices.ContainsFunc(winners, (*Call).Held) && waiter.waiting() &&
		slices.Equal(view.Sessions, x.view.Sessions) && x.settled() &&
		(len(listed) != 1 || listed[0].ID != n.ID || listed[0].Name != name || listed[0].Label != "next") {
		x.failf("the waiters are listed as %+v", listed)
	}
}

// fillSemaphore checks that no permit idles: of the tries for an unused semaphore, as many win as fit.
func (x *exploration) fillSemaphore() {
	var tries []*Call
	size, view := x.sizes[0], x.view
	for _, n := range x.lockers() {
		tries = append(tries, n.Acquire("unused", size, 1, true), n.Acquire("unused", size, 1, true))
	}
	x.demand("every TryAcquire to return", 8*x.TTL, func() bool {
		return !slices.ContainsFunc(tries, (*Call).waiting)
	})
	want := min(size, len(tries))
	died := slices.ContainsFunc(tries, func(c *Call) bool { return !c.proc.alive() })
	winners := slices.DeleteFunc(tries, func(c *Call) bool { return !c.Held() })
	if len(winners) != want && !died && slices.Equal(view.Sessions, x.view.Sessions) && x.settled() {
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
