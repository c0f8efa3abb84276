package locks

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/service/control"
)

// A TryLock is a Lock that gives up on proof that the name was held during the
// call. The algorithm says whom to probe. Only a caller's own node knows whether
// it holds: a vote or a deferred OK may belong to a request that never wins.
//
// A TryRLock gives up on proof of a writer. One that only waits counts too, because no reader
// overtakes it, and it may be waiting for readers that hold for long.

// maxProbes is enough for every session of a full cluster, through each coordinator.
const maxProbes = 40_000

// A probe waits at a node that wants a name, in case it comes to hold it.
type probe struct {
	from   alg.Session // the answer goes back this way: clients can't reach each other
	try    alg.Request
	serial uint64 // in the order of arrival
}

// refuses reports whether this node's calls are reason for a try to fail. Holding a semaphore's
// turnstile is none, unless there proves to be no room.
func (q *queue) refuses(shared bool) bool {
	if shared {
		return q.writers > 0 || q.holders.Len() > 0 && !q.held.shared
	}
	return q.holders.Len() > 0 && q.kind != Semaphore
}

func (t *Table) refuse(q *queue, p probe) {
	m := control.Message{Kind: control.Busy, Request: p.try}
	if q.holders.Len() > 0 && q.holders.Front().Kind <= Role {
		holding := q.holders.Front().describe(t.cfg.ID).Holding(t.now)
		m.Holding = &holding
	}
	t.cfg.Send(p.from, m)
}

// Probe handles the question whether a caller here holds what a TryLock wants.
func (t *Table) Probe(from alg.Session, try alg.Request) {
	q := t.queues.Get(try.Name)
	if q == nil {
		return // the algorithm will hear of the release, and probe whoever is next
	}
	if q.refuses(try.Shared) {
		t.refuse(q, probe{from: from, try: try})
		return
	}
	if q.kept() {
		t.noteRival(q)
	}
	// A node asks with one try of each mode at a time, so its newest probe is the only live one.
	q.probes = slices.DeleteFunc(q.probes, func(p probe) bool {
		sameAsker := p.from == from && p.try.Stamp.Session == try.Stamp.Session
		return sameAsker && p.try.Shared == try.Shared && !try.Stamp.Before(p.try.Stamp)
	})
	if len(q.probes) == maxProbes {
		q.probes = q.probes[1:]
	}
	t.probes++
	q.probes = append(q.probes, probe{from, try, t.probes})
	if q.kind == Semaphore && q.holders.Len() > 0 {
		q.holders.Front().whole().Parts.stir()
	}
}

// nowBusy follows a grant.
func (t *Table) nowBusy(q *queue) {
	q.probes = slices.DeleteFunc(q.probes, func(p probe) bool {
		refused := q.refuses(p.try.Shared)
		if refused {
			t.refuse(q, p)
		}
		return refused
	})
	for _, shared := range [...]bool{false, true} {
		for calls := &q.triesOf(shared).calls; calls.Len() > 0 && q.refuses(shared); {
			t.Fail(calls.Front(), errs.ErrLocked)
		}
	}
}

// Busy handles the answer to a probe. It fails the tries that had begun when the
// probed request was made.
func (t *Table) Busy(m control.Message) {
	if m.Stamp.Session != t.cfg.Session() {
		if t.cfg.Member {
			t.cfg.Send(m.Stamp.Session, m)
		}
		return
	}
	q := t.queues.Get(m.Name)
	if q == nil {
		return
	}
	ts := q.triesOf(m.Shared)
	if m.Holding != nil && q.batch.Len() > 0 {
		h := Described(q.batch.Front().Name, false, m.Holding, t.now)
		q.seen = &h
	}
	current := ts.state == asked && ts.stamp == m.Stamp
	ts.curious = ts.curious && !current
	if current && m.Shared {
		q.writerSeen = m.Stamp.Time
	}
	for ts.calls.Len() > 0 && ts.calls.Front().clock < m.Stamp.Time {
		t.Fail(ts.calls.Front(), errs.ErrLocked)
	}
	if current && ts.stamp == m.Stamp { // unless the last failure has released the claim
		t.release(q, &ts.claim) // later ones need a probe of their own
		t.review(q)
	}
}

// expireTries fails TryLocks that are about to have waited a TTL, if something keeps the node
// from taking locks. Those that are nearly due go too, so that a stream of them doesn't cost
// a look at every name for each.
func (t *Table) expireTries() {
	if t.calls.tries == 0 || t.now < t.nextTrySweep {
		return
	}
	problem, patience := t.cfg.Problem(), lease.Within(t.cfg.TTL)
	if problem == "" {
		return
	}
	t.nextTrySweep = t.now + patience
	expire := func(c *Call) bool {
		if t.now < c.at+patience-t.cfg.TTL/32 {
			t.nextTrySweep = min(t.nextTrySweep, c.at+patience)
			return false
		}
		t.Fail(c, fmt.Errorf("%w: %s", errs.ErrNoQuorum, problem))
		return true
	}
	// A call with parts goes by its own age, since it starts them again under a new session.
	for ps := range t.unfinished.All() {
		if c := (*ps).call; c.Try {
			expire(c)
		}
	}
	for q := range t.queues.All() {
		for i := range q.tries {
			for _, c := range slices.Collect(q.tries[i].calls.All()) {
				if c.whole() == c && !expire(c) {
					break
				}
			}
		}
	}
}
