package sim

import (
	"slices"
	"time"
)

// calm ends the faults, and starts whatever is down. Connections then keep their order, as TCP's do, if the
// world's packets are tiny: thousands that overtook each other would measure that, and nothing else.
func (x *exploration) calm() {
	x.Heal()
	x.calmAt, x.limits = x.now, nil
	x.Jitter, x.Loss, x.Repeat, x.Intercept = min(x.Jitter, 10*time.Millisecond), 0, 0, nil
	if x.Packet != 0 {
		x.Jitter = 0
	}
	x.DiskDelay, x.commitFate, x.dawdling = time.Millisecond, nil, min(x.dawdling, time.Millisecond)
	for _, n := range x.Nodes {
		n.MendDisk()
		n.Start()
		if n.proc != nil && n.proc.pausedUntil > x.now {
			x.Run(n.proc.pausedUntil - x.now)
		}
		if n.disk.stalledUntil > x.now { // a commit that has begun can't be hurried
			x.Run(n.disk.stalledUntil - x.now)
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
	x.settle()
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
