package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

type fault = func(*Node)

func (x *exploration) commonFaults() []fault {
	return []fault{
		x.restart, x.restart, x.restartAll, x.crashLoop, x.close, x.pause, x.pauseHolder, x.jumpClock,
		x.stallDisk, x.failDisk, x.cutLink, x.isolate, x.partition, x.reset, x.evict, x.newClient, x.stand, x.slowLink,
	}
}

func (x *exploration) memberFaults() []fault {
	return []fault{x.wipe, x.addMember, x.removeMember, x.move}
}

// storm overlaps faults of a few kinds, at rates that the seed picks too.
func (x *exploration) storm(faults ...[]fault) {
	w := x.World
	w.Delay = pick(w, time.Millisecond, time.Millisecond, 20*time.Millisecond)
	w.Jitter = pick(w, 0, 2*time.Millisecond, 50*time.Millisecond, w.TTL/8)
	w.Loss, w.Repeat = pick(w, 0, 0, 0.02, 0.2), pick(w, 0, 0, 0.03)
	w.gathering = pick(w, 0, 0.3)
	w.dawdling = pick(w, 0, 0, time.Millisecond, w.TTL/32)
	w.DiskDelay = pick(w, time.Millisecond, 20*time.Millisecond, w.TTL/10)
	if w.chance(0.3) {
		w.Intercept = func(*Node, *Node, *wire.Envelope) time.Duration {
			if w.chance(0.03) {
				return w.upTo(3 * w.TTL / 2) // a straggler
			}
			return 0
		}
	}
	if w.chance(0.25) {
		w.commitFate = func(n *Node) {
			if w.chance(0.02) {
				w.reach(CrashAtCommit, true)
				x.restart(n)
			}
		}
	}
	if w.chance(0.85) { // or else they strike the founding too
		w.Until(w.Wait+2*w.TTL, func() bool { return w.Grants > 0 })
	}

	kinds := slices.Concat(faults...)
	w.rand.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = append(kinds[:1+w.rand.IntN(pick(w, 3, len(kinds)))], x.certain...)
	gap := w.TTL / pick[time.Duration](w, 1, 2, 4, 8, 8)
	for end := w.now + x.stormLength(); w.now < end && w.err == nil; w.Run(w.upTo(gap)) {
		pick(w, kinds...)(pick(w, w.Nodes...))
	}
}

func (x *exploration) stormLength() time.Duration {
	return x.TTL/2 + x.upTo(pick(x.World, x.TTL, x.TTL, x.TTL, 2*x.TTL, 5*x.TTL))
}

// oneFaultAtATime checks promise 4: only the victim may lose a lock.
func (x *exploration) oneFaultAtATime() {
	w, sick := x.World, sickness{x}
	w.Jitter, w.DiskDelay = pick(w, 0, 10*time.Millisecond), 5*time.Millisecond
	var victim *Node
	w.mayLose = func(n *Node) bool { return n == victim }
	slowLink := func(n *Node) {
		victim = nil // a slow link excuses no loss
		x.slowLink(n)
	}
	w.Settle()
	for range pick(w, 1, 1, 1, 2) {
		w.Run(w.upTo(w.TTL / 2))
		if w.err != nil || len(w.view.Members) < 3 {
			break
		}
		victim = pick(w, x.running()...)
		pick(w, x.restart, x.close, x.wipe, disasters{x}.wipeWithOldList, (*Node).DeleteDirectory, x.pause, x.stallDisk,
			x.cutLink, x.isolate, x.addMember, x.removeMember, x.move, x.evict, x.stand, slowLink,
			sick.deadHolder, sick.deadHolder, sick.crashLooping, sick.crashLooping, sick.stalledDisk)(victim)
		w.Run(w.TTL + w.upTo(w.TTL/2))
		x.calm()
		x.awaitOperations()
		w.Settle()
		w.Run(lease.Heartbeat(w.TTL) * 2) // for every lease to be renewed by all
	}
}

// outage returns how long a fault lasts: an instant, or about as long as a lease.
func (x *exploration) outage() time.Duration {
	return pick(x.World, x.upTo(x.TTL/50), x.upTo(x.TTL/2), x.TTL*3/4+x.upTo(x.TTL/2), x.upTo(2*x.TTL))
}

func (x *exploration) startLater(n *Node) {
	n.TTL = pick(x.World, x.TTL, x.TTL, x.TTL*3/4, x.TTL*3/2)
	x.After(x.outage(), n.Start)
}

func (x *exploration) restart(n *Node) {
	pick(x.World, n.Crash, n.Kill)()
	x.startLater(n)
}

// crashLoop gives a node several sessions at once, of which the newest leaves first.
func (x *exploration) crashLoop(n *Node) {
	n.Kill()
	n.Start()
	x.After(x.upTo(x.TTL/4), func() { x.close(n) })
}

func (x *exploration) restartAll(*Node) {
	for _, n := range x.Nodes {
		if !n.Client {
			x.restart(n)
		}
	}
}

func (x *exploration) close(n *Node) {
	p := n.proc
	if p == nil {
		return
	}
	n.Close()
	x.startLater(n)
	x.After(p.ttl*3/2, func() { // promise 9
		if p.alive() && p.pausedUntil == 0 {
			x.failf("%s is still closing", n.ID)
		}
		n.Start()
	})
}

// wipe leaves a majority of members their disks.
func (x *exploration) wipe(n *Node) {
	intact := 0
	for _, other := range x.Nodes {
		if x.view.IsVoter(other.disk.identity) {
			intact++
		}
	}
	first := x.view.Number == 0 && x.Members >= 3 && !x.wiped
	if !n.Client && (first || intact-1 > len(x.view.Members)/2) {
		x.wiped = true
		n.Wipe()
		x.startLater(n)
	}
}

func (x *exploration) pause(n *Node)     { n.Pause(x.outage()) }
func (x *exploration) stallDisk(n *Node) { n.StallDisk(x.outage()) }

// pauseHolder freezes a node that holds something, for longer than its lease.
func (x *exploration) pauseHolder(*Node) {
	holds := func(n *Node) bool { return n.proc != nil && slices.ContainsFunc(n.proc.calls, (*Call).Held) }
	if i := slices.IndexFunc(x.Nodes, holds); i >= 0 {
		x.Nodes[i].Pause(x.Nodes[i].proc.ttl*5/4 + x.upTo(x.TTL/2))
	}
}

func (x *exploration) failDisk(n *Node) {
	n.FailDisk()
	x.After(x.outage()+x.outage(), n.MendDisk)
}

// jumpClock is for clients only. On a member it would cut promises short, which is
// why clock rates are among the assumptions.
func (x *exploration) jumpClock(n *Node) {
	if p := n.proc; p != nil && n.Client {
		x.logf("%s's clock jumps", n.ID)
		p.jumped, p.unfitAt = p.jumped+x.outage(), x.now
		p.do(func() {})
	}
}

func (x *exploration) healLater() { x.After(x.outage()+x.outage(), x.Heal) }

func (x *exploration) cutLink(n *Node) {
	other := pick(x.World, x.Nodes...)
	x.Cut(n, other)
	if x.chance(0.5) {
		x.Cut(other, n)
	}
	if x.chance(0.5) {
		x.healLater()
	}
}

func (x *exploration) isolate(n *Node) {
	x.Partition(n)
	x.healLater()
}

func (x *exploration) partition(*Node) {
	x.Heal()
	x.Partition(slices.DeleteFunc(slices.Clone(x.Nodes), func(*Node) bool { return x.chance(0.5) })...)
	x.healLater()
}

func (x *exploration) reset(n *Node) { x.Reset(n, pick(x.World, x.Nodes...)) }

func (x *exploration) admin(kind membership.AdminKind, target *Node) {
	if running := x.running(); len(running) > 0 {
		x.operations = append(x.operations, pick(x.World, running...).Admin(kind, target))
	}
}

func (x *exploration) addMember(*Node) {
	if x.view.Number > 0 && len(x.Nodes) < x.maxNodes {
		n := x.NewMember()
		n.Start()
		x.employ(n)
		x.admin(membership.Add, n)
	}
}

func (x *exploration) removeMember(n *Node) {
	if !n.Client {
		x.admin(membership.Remove, n)
	}
}

// move restarts a member at a new address.
func (x *exploration) move(n *Node) {
	if x.view.IsVoter(n.disk.identity) && x.view.Number > 1 {
		n.Kill()
		n.Addr, x.movedAt = n.Addr+"0", x.now
		n.Start()
		x.admin(membership.Add, n)
	}
}

func (x *exploration) evict(n *Node) { x.admin(membership.Evict, n) }

func (x *exploration) newClient(*Node) {
	if len(x.Nodes) < x.maxNodes {
		x.employ(x.NewClient())
	}
}

func (x *exploration) stand(n *Node) { n.Stand(n.proc != nil && !n.proc.candidate) }
