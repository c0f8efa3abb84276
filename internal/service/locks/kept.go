package locks

import (
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A node that takes a name again soon after unlocking it keeps its claim for a moment, and grants its next
// calls under that claim, each with a new token and no message. To the cluster that is one long hold, so
// it is as safe as any. The node lets go as soon as another waits or tries, so nobody waits for the moment
// to pass, and a try is never refused for a claim that no caller is using.

const (
	// keepPeriod is how soon a name must be taken again, and the time between sweeps. The second sweep
	// after an Unlock releases the claim.
	keepPeriod = 8 * time.Millisecond

	// contendedFor is how long a name is not kept after another node has wanted it. Nodes that take
	// turns would otherwise each pay a round trip to call it back.
	contendedFor = 100 * time.Millisecond

	// maxKept bounds the work of a sweep.
	maxKept = 4096
)

// A keeper decides which claims to keep, and for how long.
type keeper struct {
	allowed bool
	ended   bool     // the node is shutting down
	recent  [256]use // by hash, so that new names cost nothing. A collision only costs a chance to keep.
	kept    []*queue // some may be in use again, or gone
	sweepAt peer.Time
}

// A use says when taking a name would count as taking it again.
type use struct {
	hash        uint32
	from, until peer.Time
}

func (k *keeper) useOf(q *queue) *use {
	h := fnv.New32a()
	_, _ = h.Write([]byte(q.key))
	hash := h.Sum32()
	u := &k.recent[hash%uint32(len(k.recent))]
	if u.hash != hash {
		*u = use{hash: hash}
	}
	return u
}

// AllowKeeping says whether the algorithm tells of waiters at no cost, which keeping relies on.
func (t *Table) AllowKeeping(allowed bool) { t.keeper.allowed = allowed }

// Due returns when Work must next be called.
func (t *Table) Due() peer.Time {
	if len(t.keeper.kept) == 0 {
		return math.MaxInt64
	}
	return t.keeper.sweepAt
}

// keepable reports whether c is a call that may make its name worth keeping.
func (c *Call) keepable() bool { return c.Kind == Plain && c.whole() == c }

// noteCall follows the start of a call.
func (k *keeper) noteCall(now peer.Time, q *queue, c *Call) {
	if !q.repeated && c.keepable() {
		u := k.useOf(q)
		q.repeated = u.from <= now && now < u.until
	}
}

// noteUnlock precedes the end of a hold.
func (k *keeper) noteUnlock(now peer.Time, q *queue, c *Call) {
	q.fresh = true
	if !q.repeated && c.keepable() {
		k.useOf(q).until = now + keepPeriod
	}
}

// noteRival follows a sign that another node is after the name.
func (t *Table) noteRival(q *queue) {
	if q.kind == Plain {
		t.keeper.useOf(q).from = t.now + contendedFor
		t.stopKeeping(q)
	}
}

func (t *Table) stopKeeping(q *queue) {
	if q.repeated {
		q.repeated = false
		t.schedule(q)
	}
}

// kept reports whether the queue has won a claim that no call is using.
func (q *queue) kept() bool { return q.held.state == won && q.holders.Len() == 0 }

// reusable reports whether the claim that has won may serve more calls. It must not stand in the
// way of another of this node's, of which no algorithm would tell.
func (k *keeper) reusable(q *queue) bool {
	if !q.repeated || q.held.state != won || q.held.wanted || !k.allowed || k.ended {
		return false
	}
	pending := q.pending()
	return !slices.ContainsFunc(pending[:], func(c *claim) bool {
		return c.state >= asked || c.state == unstamped && c.shared != q.held.shared
	})
}

// reuse grants the calls of c under the claim that has won, and reports false if it lacks a token.
// Nothing else keeps this node's writers apart, so one waits here for the last to unlock.
func (t *Table) reuse(q *queue, c *claim) bool {
	if !c.shared && q.holders.Len() > 0 {
		return true
	}
	t.watch(q)
	return t.enter(q, c)
}

// keepOrRelease deals with a claim whose last holder has gone.
func (t *Table) keepOrRelease(q *queue) {
	k := &t.keeper
	if !t.keeper.reusable(q) || !q.listed && len(k.kept) == maxKept {
		t.release(q, &q.held)
	} else {
		t.watch(q)
		k.list(q, t.now)
	}
	if q.next.state == unstamped { // it has been waiting to reuse the claim
		t.schedule(q)
	}
}

func (k *keeper) list(q *queue, now peer.Time) {
	if len(k.kept) == 0 {
		k.sweepAt = now + keepPeriod
	}
	if !q.listed {
		k.kept, q.listed = append(k.kept, q), true
	}
}

// sweepKept releases the claims that have not been used since the last sweep. A listed queue may have
// been deleted, and must then not be reviewed, which would delete its successor. It has no claim.
func (t *Table) sweepKept() {
	k := &t.keeper
	if len(k.kept) == 0 || t.now < k.sweepAt {
		return
	}
	k.sweepAt = t.now + keepPeriod
	k.kept = slices.DeleteFunc(k.kept, func(q *queue) bool {
		if q.kept() && !q.fresh {
			q.repeated = false
			t.review(q)
		}
		q.fresh, q.listed = false, q.kept()
		return !q.listed
	})
}
