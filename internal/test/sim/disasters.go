package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// disasters has the explorations in which disks are lost or go back in time, or clocks are wrong.
type disasters struct{ *exploration }

// setClocks gives every node a wrong time of day, or one, or none.
func (x disasters) setClocks() {
	x.wrongClocks = x.chance(0.25)
	for i, n := range x.Nodes {
		if x.wrongClocks || i == 0 && x.Members >= 3 && x.chance(0.5) {
			n.ClockError = x.upTo(2*today) - today
		}
	}
	if x.wrongClocks && x.scheduled { // and then all are put back, under a job that has ticked
		x.After(x.TTL/2+x.upTo(x.TTL), func() {
			for _, n := range x.Nodes {
				n.ClockError -= time.Hour
			}
		})
	}
}

// clocksUntrusted reports whether wrong clocks may have been half of some view's voters.
func (w *World) clocksUntrusted() bool {
	return w.wrongClocks || w.fewestVoters < 3 &&
		slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.ClockError != 0 })
}

// loseDisks wipes any number of disks amid other faults. Every promise must hold.
func (x disasters) loseDisks() {
	wipe := func(n *Node) {
		if !n.Client {
			n.Wipe()
			x.startLater(n)
		}
	}
	wipeAll := func(*Node) {
		for _, n := range x.Nodes {
			wipe(n)
		}
	}
	if x.Members >= 3 && x.chance(0.5) {
		x.Nodes[0].ClockError = today // ahead: a slow one could only fail to lift the tokens
	}
	if x.Members >= 2 && x.chance(0.25) {
		x.loseAllButOne(wipe)
	}
	x.certain = []fault{wipe, pick(x.World, wipe, wipeAll, (*Node).DeleteDirectory)}
	if x.Members >= 3 && x.chance(0.5) {
		if x.chance(0.5) {
			x.certain = []fault{x.wipeWithFirstList}
		}
		x.certain = append(x.certain, x.addMember, x.removeMember)
	}
	x.storm(x.commonFaults())
}

// loseAllButOne leaves one disk with the records of jobs, which must last.
func (x disasters) loseAllButOne(wipe fault) {
	members := x.Nodes[:x.Members]
	if !x.jobs {
		x.jobs = true
		jobLoad(x).runJobs(pick(x.World, members...))
	}
	x.Until(x.Wait+2*x.TTL, func() bool { return len(x.view.Jobs) > 0 })
	x.Run(x.upTo(x.TTL / 8))
	survivor := pick(x.World, members...)
	for _, n := range members {
		if n != survivor {
			wipe(n)
		}
	}
	x.Run(x.upTo(4 * x.TTL))
}

// foundUnderEarlierClocks wipes every disk just as all clocks are put back. Tokens and terms
// then fall, but clients must follow the new cluster, and all other promises hold.
func (x disasters) foundUnderEarlierClocks() {
	for _, n := range x.Nodes {
		n.ClockError = time.Hour
	}
	x.employ(x.NewClient())
	x.Nodes[len(x.Nodes)-1].Stand(true)
	x.Settle()
	x.Run(x.upTo(x.TTL / 2))
	for _, n := range x.Nodes {
		n.ClockError = 0
		if !n.Client {
			n.Wipe()
			x.startLater(n)
		}
	}
	x.Waited, x.wrongClocks = false, true
}

// wipeWithFirstList restarts a founder blank, with the list that it founded the cluster with.
// A majority keeps its disks.
func (x disasters) wipeWithFirstList(n *Node) {
	founders := x.Nodes[:x.Members]
	x.wipe(n)
	if n.proc == nil && slices.Contains(founders, n) {
		n.Peers = founders
		n.Start()
		n.Peers = nil
	}
}

// wipeWithOldList restarts a member blank, with the list that it would have founded a
// cluster of one with.
func (x disasters) wipeWithOldList(n *Node) {
	if !n.Client {
		n.Peers = []*Node{n}
		n.Wipe()
		n.Start()
		n.Peers = nil
	}
}

// goBackInTime restores disks, after which no name may have two holders. Or it runs a copy of a
// member, and checks that the split ends within a TTL of the sides meeting.
func (x disasters) goBackInTime() {
	x.Jitter, x.DiskDelay = pick(x.World, 0, 10*time.Millisecond), 5*time.Millisecond
	x.Settle()
	members, snapshots := slices.Clone(x.Nodes[:x.Members]), make(map[*Node]Snapshot)
	for _, n := range members {
		snapshots[n] = n.Snapshot()
	}
	victim, other := pick(x.World, members...), pick(x.World, members...)
	if x.chance(0.5) { // so that it stays as old as the snapshots
		pick(x.World, (*Node).Kill, func(n *Node) { x.Partition(n) })(other)
	}
	for range x.rand.IntN(4) {
		pick(x.World, x.newClient, x.evict, x.stand)(pick(x.World, x.Nodes...))
		x.Run(x.upTo(x.TTL / 2))
	}

	var twin *Node
	switch x.rand.IntN(min(2+x.Members, 4)) { // two copies of an only member never meet
	case 0:
		for _, n := range members {
			n.Restore(snapshots[n])
		}
		if n := pick(x.World, x.Nodes...); n.Client {
			pick(x.World, x.pause, x.isolate)(n)
		}
		for range pick(x.World, 0, 0, 1, 3) {
			x.After(x.upTo(x.TTL), func() { x.restartAll(nil) })
		}
	case 1:
		victim.Restore(snapshots[victim])
	case 2:
		x.Heal()
		pick(x.World, (*Node).Kill, (*Node).Crash)(victim)
		victim.Restore(snapshots[victim])
		for range 1 + x.rand.IntN(2) { // those who know better may be out of reach
			pick(x.World, x.pause, x.isolate, x.restart)(pick(x.World, x.Nodes...))
		}
	default:
		twin = victim.Copy()
		x.employ(twin)
		x.Partition(append(slices.DeleteFunc(slices.Clone(x.Nodes), func(n *Node) bool {
			return n == victim || n == twin || x.chance(0.5)
		}), twin)...)
	}
	x.Run(x.upTo(x.TTL / 8))
	for _, n := range x.Nodes {
		n.Start()
	}
	x.Run(x.outage())
	x.calm()
	x.Run(x.TTL)
	if twin != nil {
		defer twin.Kill()
		twin.removed = true
	}
	x.Reunite()
}

// AllowSplit says that the world is about to break an assumption of the guarantees. Names may have two
// holders from now until [World.Reunite].
func (w *World) AllowSplit() { w.split = true }

// Reunite demands that a split has ended.
func (w *World) Reunite() {
	w.split = false
	for name, h := range w.names {
		var live exclusion.Checker[*Call]
		live.NoTokens = true
		for _, hold := range h.Open() {
			if err := live.Grant(hold); err != nil {
				w.failf("the split goes on, for %q: %v", name, err)
			}
		}
	}
	if w.terms.ReleaseFunc(func(p *process) bool { return !p.leader.Self || !p.leased() }); len(w.terms.Open()) > 1 {
		w.failf("the split goes on, with the leaders %v\n%s", w.terms.Open(), w.describe())
	}
}
