package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// setClocks gives every node a wrong time of day, or one, or none.
func (x *exploration) setClocks() {
	x.wrongClocks = x.chance(0.25)
	for i, n := range x.Nodes {
		if x.wrongClocks || i == 0 && x.Members >= 3 && x.chance(0.5) {
			n.ClockError = x.upTo(2*today) - today
		}
	}
}

// clocksUntrusted reports whether wrong clocks may have been half of some view's voters.
func (w *World) clocksUntrusted() bool {
	return w.wrongClocks || w.fewestVoters < 3 &&
		slices.ContainsFunc(w.Nodes, func(n *Node) bool { return n.ClockError != 0 })
}

// noteLoss looks whether half of the voters' disks are gone. A member change needs the
// old members too, until a further view has confirmed it.
func (k *checker) noteLoss() {
	if k.world.fleet != nil {
		return // no disk comes back, and each generation has its own history
	}
	lost := func(v *view.View) bool {
		return v != nil && v.Number > 0 && !view.Voters(v.Members).Majority(func(s peer.StoreID) bool {
			return slices.ContainsFunc(k.world.Nodes, func(n *Node) bool {
				return n.disk.identity == s &&
					(n.proc == nil && len(n.disk.records) > 0 || n.proc != nil && !n.proc.lostRecords())
			})
		})
	}
	k.historyLost = k.historyLost || lost(k.view) || !k.view.Confirmed() && lost(k.views[k.view.Number-1])
}

// loseDisks wipes any number of disks amid other faults. Every promise must hold.
func (x *exploration) loseDisks() {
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
	x.certain = []fault{wipe, pick(x.World, wipe, wipeAll, (*Node).DeleteDirectory)}
	if x.Members >= 3 && x.chance(0.5) {
		if x.chance(0.5) {
			x.certain = []fault{x.wipeWithFirstList}
		}
		x.certain = append(x.certain, x.addMember, x.removeMember)
	}
	x.storm(x.commonFaults())
}

// foundUnderEarlierClocks wipes every disk just as all clocks are put back. Tokens and terms
// then fall, but clients must follow the new cluster, and all other promises hold.
func (x *exploration) foundUnderEarlierClocks() {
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
func (x *exploration) wipeWithFirstList(n *Node) {
	founders := x.Nodes[:x.Members]
	x.wipe(n)
	if n.proc == nil && slices.Contains(founders, n) {
		n.Peers = founders
		n.Start()
		n.Peers = nil
	}
}

// restartAsDocumented gives a blank member the current list if it asks for that, and its old
// address if no majority is left to tell of the new one. It restarts a client of a lost cluster
// that waits for members which have been removed, since their silence tells it nothing.
// Blank members that wait for one keep each other's view alive, so it restarts them together.
// It empties a survivor that waits for one too.
func (x *exploration) restartAsDocumented(n *Node) {
	if p := n.proc; p != nil && n.Client && p.View().Cluster != x.view.Cluster && x.now > x.calmAt+2*x.TTL &&
		slices.ContainsFunc(p.View().Members, func(m view.Member) bool { return x.view.Member(m.ID) == nil }) {
		n.Kill()
		n.Start()
	}
	m := x.view.Member(n.ID)
	if m == nil || n.proc == nil || n.proc.IsVoter() || x.now < x.calmAt+2*x.TTL {
		return
	}
	if x.historyLost && m.Addr != n.Addr && !n.proc.Quorum() {
		n.Kill()
		n.Addr = m.Addr
	} else if strings.Contains(n.proc.Problem(), "list those members") {
		n.Kill()
	} else if x.now > x.calmAt+8*x.TTL && x.awaitsRemoved(n) {
		for _, other := range x.Nodes {
			switch {
			case other.proc == nil || other.Client:
			case !other.proc.IsVoter():
				other.Kill()
			case x.view.Member(other.ID) != nil && x.awaitsRemoved(other):
				other.Wipe()
			}
		}
	}
	n.Start()
}

// awaitsRemoved reports whether a founding waits for a member that was removed behind a node's back.
func (x *exploration) awaitsRemoved(n *Node) bool {
	return strings.Contains(n.proc.Problem(), "once every member is running") &&
		slices.ContainsFunc(n.proc.View().Members, func(m view.Member) bool { return x.view.Member(m.ID) == nil })
}

// wipeWithOldList restarts a member blank, with the list that it would have founded a
// cluster of one with.
func (x *exploration) wipeWithOldList(n *Node) {
	if !n.Client {
		n.Peers = []*Node{n}
		n.Wipe()
		n.Start()
		n.Peers = nil
	}
}

// goBackInTime restores or copies disks, and checks that any split ends within a TTL of
// the sides meeting.
func (x *exploration) goBackInTime() {
	x.Jitter, x.DiskDelay = pick(x.World, 0, 10*time.Millisecond), 5*time.Millisecond
	x.Settle()
	members, snapshots := slices.Clone(x.Nodes[:x.Members]), make(map[*Node]Snapshot)
	for _, n := range members {
		snapshots[n] = n.Snapshot()
	}
	victim, other := pick(x.World, members...), pick(x.World, members...)
	if x.chance(0.3) {
		other.Kill() // so that it stays as old as the snapshots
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
	case 1:
		victim.Restore(snapshots[victim])
	case 2:
		victim.Restore(snapshots[victim])
		pick(x.World, x.pause, x.isolate)(pick(x.World, x.Nodes...))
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

// Reunite demands that a split has ended, and resumes all checks.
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
