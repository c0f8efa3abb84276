package sim

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/service/locks"
)

// A limit is a node's slow connection to the network. All that the node sends waits in
// one queue, and all that it is sent in another. Neither drops anything, as under TCP.
type limit struct {
	rate     int           // bytes a second, each way
	up, down time.Duration // when each queue will be empty
}

// Throttle limits a node to so many bytes a second each way, or lifts its limit if that is 0.
func (w *World) Throttle(n *Node, rate int) {
	w.logf("%s's bandwidth is limited to %d bytes a second", n.ID, rate)
	if w.limits == nil {
		w.limits = make(map[*Node]*limit)
	}
	switch l := w.limits[n]; {
	case rate == 0:
		delete(w.limits, n)
	case l == nil:
		w.limits[n] = &limit{rate: rate}
	default:
		l.rate = rate
	}
}

// enqueue adds a parcel to one of l's queues, and returns when it will have passed.
func (l *limit) enqueue(queue *time.Duration, now time.Duration, p *parcel) time.Duration {
	*queue = max(*queue, now) + time.Duration(p.size)*time.Second/time.Duration(l.rate)
	return *queue
}

// queued returns how long it takes to send what is waiting on a route.
func (w *World) queued(from, to *Node) (d time.Duration) {
	if l := w.limits[from]; l != nil {
		d += max(l.up-w.now, 0)
	}
	if l := w.limits[to]; l != nil {
		d += max(l.down-w.now, 0)
	}
	return d
}

// carry takes a parcel through its sender's queue, the delay, and its receiver's queue.
func (w *World) carry(p *parcel, to *process, delay time.Duration) {
	at := w.now
	if l := w.limits[p.from]; l != nil {
		at = l.enqueue(&l.up, w.now, p)
	}
	l := w.limits[to.node]
	if l == nil {
		w.events.push(event{at: at + delay, to: to, parcel: p})
		return
	}
	w.events.push(event{at: at + delay, fn: func() {
		w.events.push(event{at: l.enqueue(&l.down, w.now, p), to: to, parcel: p})
	}})
}

// slowLink throttles a node, and has it or another lock more names at once than the
// link carries in a TTL.
func (x *exploration) slowLink(n *Node) {
	rate := pick(x.World, 32_000, 64_000)
	x.Throttle(n, rate)
	caller := pick(x.World, n, n, pick(x.World, x.Nodes...))
	if caller.Client && !x.clients || x.burst || x.chance(0.7) {
		return
	}
	x.burst = true // one is enough for a run, and they are slow to simulate
	for i := 0; i < int(x.TTL.Seconds()*float64(rate))/locks.MaxName && caller.proc != nil; i++ {
		c := caller.Lock(fmt.Sprintf("%-*d", locks.MaxName, i))
		c.Decided = func() { x.After(x.upTo(x.TTL), c.Unlock) }
	}
}
