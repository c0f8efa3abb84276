package lin

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A coordinator has one vote for each name, which readers may share. Only a
// release, a yield or a death frees it: never a timer.
type coordinator struct {
	host   alg.Env
	ledger alg.Ledger
	queues alg.Queues

	recovery

	unstored    compact.Table[string, string] // names whose next vote waits for the disk
	retryQueued bool                          // a task that has not yet begun will look at them all
}

// onRequest records a request as it arrives, not when its turn comes, so that
// handing a busy name from one waiter to the next needs no commit.
func (c *coordinator) onRequest(r alg.Request) {
	if !c.queues.Full(r.Stamp.Session) {
		c.ledger.Record(r.Name, r.Stamp.Session)
		c.queues.Insert(r)
		c.serve(r.Name)
	}
}

func (c *coordinator) onHeld(r alg.Request) {
	if !c.queues.Full(r.Stamp.Session) {
		if added := c.queues.Hold(r); added {
			c.ledger.RecordHeld(r.Name, r.Stamp.Session)
		}
		c.serve(r.Name)
	}
}

func (c *coordinator) onYield(r alg.Request) {
	if c.queues.Remove(r) {
		c.queues.Insert(r)
		c.serve(r.Name)
	}
}

func (c *coordinator) onRelease(r alg.Request) {
	if c.queues.Remove(r) {
		c.ledger.Release(r.Name, r.Stamp.Session)
		c.serve(r.Name)
	}
}

// Stored sends the votes that were waiting for the disk. After a stall there may be any
// number, so it is a task.
func (c *coordinator) Stored() {
	if c.loading || c.retryQueued || c.unstored.Len() == 0 {
		return
	}
	c.retryQueued = true
	var retry func() bool
	c.host.Defer(func() bool {
		if retry == nil {
			c.retryQueued, retry = false, c.unstored.Walk(func(name *string) { c.serve(*name) })
		}
		return retry()
	})
}

// serve votes for the oldest requests, or asks for the vote back if a younger
// one has it. The oldest request of all thus gets every vote that no winner has.
func (c *coordinator) serve(name string) {
	c.unstored.Delete(name)
	q := c.queues.Get(name)
	if q == nil {
		return
	}
	c.vote(name, q)
	if len(q.Waiters) > 0 {
		c.inquire(q)
		q.Notify(c.host)
		q.Probe(c.host)
	}
}

// vote admits waiters for as long as no vote, remembered or recovered, conflicts with the next.
func (c *coordinator) vote(name string, q *alg.Queue) {
	for r, ok := q.Next(); ok && c.blocked.Get(name) == 0; r, ok = q.Next() {
		if c.loading || !c.ledger.Recorded(name, r.Stamp.Session) {
			*c.unstored.Add(name) = name
			return
		}
		c.host.Send(r.Stamp.Session, q.Admit())
	}
}

// inquire asks, once, for each vote that a younger request keeps from the oldest waiter.
func (c *coordinator) inquire(q *alg.Queue) {
	oldest := q.Waiters[0].Request
	for i := range q.Holders {
		if h := &q.Holders[i]; !h.Inquired && h.Conflicts(oldest) && oldest.Stamp.Before(h.Stamp) {
			h.Inquired = true
			c.host.Send(h.Stamp.Session, alg.Message{Kind: alg.Inquire, Request: h.Request})
		}
	}
}
