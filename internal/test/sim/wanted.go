package sim

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Watch has a holder ask to hear when it is wanted, and sets Wanted then.
func (c *Call) Watch() {
	c.proc.do(func() {
		if c.Held() {
			c.proc.Service.OnWanted(&c.call, func() { c.Wanted = true })
		}
	})
}

// checkWanted checks, in a quiet cluster, that a holder is told of a waiter and of nothing else. The
// name is a new one, since a request from the storm may still be on its way to some coordinator.
func checkWanted(x *exploration, limit time.Duration) {
	const name = "wanted"
	view, lockers := x.view, x.lockers()
	defer x.undisturbed("a holder is wanted", view)
	undisturbed := func() bool { return slices.Equal(view.Sessions, x.view.Sessions) }
	decided := func(c *Call) *Call {
		x.demand("a call for "+name+" to return", limit, func() bool { return !c.waiting() || !undisturbed() })
		return c
	}
	holder := decided(pick(x.World, lockers...).Call(alg.Request{Name: name, Shared: x.chance(0.5)}))
	defer holder.Unlock()
	if !holder.Held() || !undisturbed() {
		return
	}
	holder.Watch()
	decided(pick(x.World, x.lockers()...).Call(alg.Request{Name: name, Try: true})).Unlock()
	if holder.Wanted && holder.Held() {
		x.failf("%s is told that %q is wanted, and nobody has waited", holder, name)
	}
	if !undisturbed() {
		return
	}
	waiter := pick(x.World, x.lockers()...).Lock(name)
	defer waiter.Unlock()
	x.demand("a holder to hear of a waiter", limit, func() bool {
		return holder.Wanted || holder.Ended || waiter.Ended || !undisturbed()
	})
}
