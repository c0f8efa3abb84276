package sim

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// sickness has the faults that make one node sick, and demand that it harms only itself.
type sickness struct{ *exploration }

// expectServed demands that a node other than the sick one gets some unused names promptly.
func (x sickness) expectServed(sick *Node) {
	n := x.bystander(sick)
	var calls []*Call
	for range 3 {
		calls = append(calls, n.Lock(fmt.Sprint("unused", x.rand.Uint32())))
	}
	x.demand("unused names, although "+sick.ID+" is sick", x.TTL/2, func() bool {
		return !slices.ContainsFunc(calls, func(c *Call) bool { return !c.Held() })
	})
	for _, c := range calls {
		c.Unlock()
	}
}

func (x sickness) bystander(sick *Node) *Node {
	return pick(x.World, slices.DeleteFunc(x.lockers(), func(n *Node) bool { return n == sick })...)
}

// dieHolding has n take a name and die. The function that it returns demands that the
// name was free within three TTLs.
func (x sickness) dieHolding(n *Node, die func()) (expectFree func()) {
	const name = "the dead holder's"
	held := n.Lock(name)
	x.demand("a lock to die with", 3*x.TTL, held.Held)
	rival, deadline := x.bystander(n).Call(alg.Request{Name: name}), x.now+3*n.TTL
	die()
	return func() {
		x.demand("a dead holder's lock", max(deadline-x.now, 0), rival.Held)
		if rival.Acquired > deadline {
			x.failf("a dead holder's lock was free %v too late", rival.Acquired-deadline)
		}
		rival.Unlock()
	}
}

// outvotes reports whether every name has a majority of coordinators without any one member.
func (x sickness) outvotes() bool {
	return x.Settings.Algorithm == "lin" && x.Settings.Replicas >= 3
}

// canSpare reports whether Lin can take n's seat away. It can't while an earlier victim's probation leaves too
// few members steady.
func (x sickness) canSpare(n *Node) bool {
	flapping := func(v alg.Peer) bool { return v.ID != n.ID && v.Flapping }
	voters := x.view.Peers().Voters
	steady := len(slices.DeleteFunc(slices.Clone(voters), flapping)) - 1
	return x.Settings.Algorithm != "lin" || steady >= x.Settings.Replicas
}

func (x sickness) deadHolder(n *Node) {
	if n.Client && !x.clients {
		return
	}
	if n.Client && x.chance(0.5) {
		x.deadClientInAHandover(n)
		return
	}
	expectFree := x.dieHolding(n, pick(x.World, n.Crash, n.Kill))
	if n.Client || x.outvotes() {
		x.expectServed(n)
	}
	expectFree()
}

// deadClientInAHandover has a member exit cleanly while the client's lease runs.
func (x sickness) deadClientInAHandover(n *Node) {
	n.Crash()
	leaver := pick(x.World, slices.DeleteFunc(x.running(), func(m *Node) bool { return m.Client })...)
	for _, c := range slices.Clone(leaver.proc.calls) {
		c.Unlock()
	}
	leaver.Close()
	x.demand("a clean exit", x.TTL*3/2, func() bool { return leaver.proc == nil })
	x.expectServed(n)
}

func (x sickness) crashLooping(n *Node) {
	if n.Client {
		return
	}
	period, looping := x.TTL/4+x.upTo(x.TTL), true
	var loop func()
	loop = func() {
		if looping {
			pick(x.World, n.Crash, n.Kill)()
			n.Start()
			x.After(period, loop)
		}
	}
	expectFree := x.dieHolding(n, loop)
	harmless := x.now + 2*period + 3*n.TTL/2 // its last session with a seat has expired
	for end := harmless + 2*period; x.now < end && x.err == nil; x.Run(x.upTo(x.TTL)) {
		if x.now >= harmless && x.canSpare(n) || x.outvotes() {
			x.expectServed(n)
		}
	}
	expectFree()
	looping = false
}

func (x sickness) stalledDisk(n *Node) {
	stall := 2*x.TTL + x.upTo(x.TTL)
	n.StallDisk(stall)
	for end := x.now + stall; x.now < end && x.err == nil; x.Run(x.upTo(x.TTL)) {
		if x.Settings.Algorithm != "lin" || x.outvotes() {
			x.expectServed(n)
		}
	}
}
