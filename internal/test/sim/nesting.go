package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// Under returns a hold's node, which must start a call at once. That call is made under the hold's context.
func Under(hold *Call) *Node {
	hold.proc.w.under = append(slices.Clip(hold.under), hold)
	return hold.proc.node
}

// Stakes implements [deadlock.Hold].
func (c *Call) Stakes() []locks.Stake {
	if !c.Held() {
		return nil
	}
	return c.call.AppendStakes(nil, c.Token)
}

func (c *Call) outer() (holds []deadlock.Hold) {
	for _, h := range c.under {
		holds = append(holds, h)
	}
	return holds
}

// A wait is a call as the checker's own search for deadlocks sees it, which is all at one instant.
type wait struct {
	*Call
	want locks.Stake
	held []locks.Stake
}

// blockers returns those of others that keep w waiting.
func (k *checker) blockers(w wait, others []wait) (found []wait) {
	weights := make(map[int64]int)
	var sharers []wait
	for _, other := range others {
		for _, s := range other.held {
			switch {
			case s.Kind != w.want.Kind || s.Name != w.want.Name:
			case s.Weight > 0:
				weights[s.Token], sharers = s.Weight, append(sharers, other)
			case s.Kind == locks.Semaphore && other.Call == w.Call:
			case !s.Shared || !w.want.Shared || k.obstructed(w.Call): // by a writer, at some time in its wait
				found = append(found, other)
			}
		}
	}
	needed := w.want.Weight
	for _, weight := range weights {
		needed += weight
	}
	if needed > w.want.Size {
		found = append(found, sharers...)
	}
	return found
}

// noteDeadlocks marks those of p's calls that are on a cycle. A victim begins to confirm one in a
// step of its own, and claims that it was real at that instant.
func (k *checker) noteDeadlocks(p *process) {
	unmarked := func(c *Call) bool {
		return c.under != nil && c.Token == 0 && !c.deadlocked && k.world.now-c.Started > deadlock.Patience/2
	}
	if !slices.ContainsFunc(p.calls, unmarked) {
		return
	}
	var stuck []wait
	for _, n := range k.world.Nodes {
		for i := 0; n.proc != nil && i < len(n.proc.calls); i++ {
			c := n.proc.calls[i]
			if want, held, waiting := c.call.Awaits(nil); waiting && !c.call.Try {
				if held = append(held, c.outerStakes()...); held != nil {
					stuck = append(stuck, wait{c, want, held})
				}
			}
		}
	}
	for before := -1; before != len(stuck); {
		before = len(stuck)
		stuck = slices.DeleteFunc(slices.Clone(stuck), func(w wait) bool { return k.blockers(w, stuck) == nil })
	}
	for _, w := range stuck {
		reached := k.blockers(w, stuck)
		for i := 0; i < len(reached) && !w.deadlocked; i++ {
			w.deadlocked = reached[i].Call == w.Call
			for _, next := range k.blockers(reached[i], stuck) {
				if !slices.ContainsFunc(reached, func(r wait) bool { return r.Call == next.Call }) {
					reached = append(reached, next)
				}
			}
		}
	}
}

func (c *Call) outerStakes() (held []locks.Stake) {
	for _, h := range c.under {
		held = append(held, h.Stakes()...)
	}
	return held
}

// checkVictim checks that a call which is told of a deadlock was part of one.
func (k *checker) checkVictim(c *Call, err error) {
	if !errors.Is(err, errs.ErrDeadlock) {
		return
	}
	k.reach(CycleBroken, c.deadlocked)
	self := []wait{{held: c.outerStakes()}}
	waitsForItself := func(want locks.Stake) bool { return k.blockers(wait{Call: c, want: want}, self) != nil }
	if !c.deadlocked && !slices.ContainsFunc(c.call.AppendStakes(nil, 0), waitsForItself) {
		k.breach(fmt.Errorf("%s was on no cycle, and is told: %w", c.proc.node.ID, err))
	}
}

// nest is a caller that makes calls under its holds, in any order, and keeps each hold until those
// within it have ended. So a deadlock that is not broken shows as a lack of progress.
func (x *exploration) nest(n *Node) {
	x.After(x.upTo(2*x.think), func() {
		switch {
		case !x.busy || n.proc == nil && n.replica != nil:
		case n.proc == nil:
			x.nest(n)
		default:
			x.descend(n, pick(x.World, 1, 2, 2, 3), func() { x.nest(n) })
		}
	})
}

func (x *exploration) descend(n *Node, depth int, done func()) {
	var c *Call
	if x.chance(0.2) {
		c = n.LeadRole(x.names[0])
	} else {
		c = x.drawCall(n)
	}
	unlock := func() {
		c.Unlock()
		done()
	}
	c.Decided = func() {
		if c.Token == 0 {
			x.After(0, unlock)
			return
		}
		x.After(x.upTo(x.hold), func() {
			if depth > 1 && c.Held() && x.busy {
				x.descend(Under(c), depth-1, unlock)
			} else {
				unlock()
			}
		})
	}
	if x.chance(x.impatient) {
		x.After(x.upTo(x.TTL/2), c.Unlock)
	}
}

// lockers returns the running nodes that can lock.
func (x *exploration) lockers() []*Node {
	return slices.DeleteFunc(x.running(), func(n *Node) bool { return n.Client && !x.clients })
}

// checkRing closes a cycle in a calm cluster, and demands exactly one victim in time.
func (x *exploration) checkRing() {
	view, lockers := x.view, x.lockers()
	holds, waits := make([]*Call, 2+x.rand.IntN(3)), []*Call(nil)
	for i := range holds {
		holds[i] = pick(x.World, lockers...).Lock(fmt.Sprint("ring", i))
	}
	x.demand("the ring's locks", 4*x.TTL, func() bool {
		return !slices.ContainsFunc(holds, (*Call).waiting)
	})
	for i, h := range holds {
		if h.Held() {
			waits = append(waits, Under(h).Lock(fmt.Sprint("ring", (i+1)%len(holds))))
		}
	}
	victim := func(c *Call) bool { return errors.Is(c.Err, errs.ErrDeadlock) }
	x.Run(2 * time.Second)
	victims := slices.DeleteFunc(slices.Clone(waits), func(c *Call) bool { return !victim(c) })
	if len(victims) > 1 || x.undisturbed("a cycle has a victim", view) && len(victims) == 0 {
		x.failf("a cycle of %d has %d victims", len(holds), len(victims))
	}
	for _, c := range slices.Concat(waits, holds) {
		c.Unlock()
	}
}
