package sim

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

// An operator does what docs/operations.md leaves to one, and no more. It starts nodes, restarts those
// whose peer lists are out of date, and tells the cluster of members that have moved or are gone.
// It never touches a member's disk, and reads no error.
type operator struct{ *exploration }

// operate has the operator look at every node.
func (x *exploration) operate() { operator{x}.tend() }

func (x operator) tend() {
	for _, n := range x.Nodes {
		n.Start()
		if n.proc == nil || n.replica != nil { // replicas need no operator
			continue
		}
		overdue := x.now > x.calmAt+2*x.TTL // the cluster has had time to mend itself
		if x.stranded(n) || overdue && x.hasOutdatedList(n) {
			n.Kill()
			n.Start()
		}
		if overdue && n.proc != nil && !n.proc.Quorum() {
			x.helpFounding(n)
		}
		if m := x.view.Member(n.ID); m != nil && m.Addr != n.Addr && !x.operating() {
			x.admin(membership.Add, n)
		}
	}
}

func (x operator) operating() bool {
	return slices.ContainsFunc(x.operations, func(o *Operation) bool { return !o.Done && o.by.alive() })
}

// stranded reports whether a node knows the address of no current member.
func (x *exploration) stranded(n *Node) bool {
	known := func(m *Node) bool { return x.view.Member(m.ID) != nil && slices.Contains(n.proc.kept, m.Addr) }
	outsider := n.Client || x.view.Member(n.ID) == nil
	return x.view.Number > 0 && outsider && len(n.proc.kept) > 0 && !slices.ContainsFunc(x.Nodes, known)
}

// hasOutdatedList reports whether a node is kept out by its idea of who or where the members are.
func (x operator) hasOutdatedList(n *Node) bool {
	p := n.proc
	gone := func(m view.Member) bool { return x.view.Member(m.ID) == nil }
	switch {
	case x.view.Number == 0:
		return false
	case x.movedAt != 0 && p.started <= x.movedAt && !p.Quorum():
		return true
	case n.Client: // of a lost cluster, whose removed members' silence tells it nothing
		return p.View().Cluster != x.view.Cluster && slices.ContainsFunc(p.View().Members, gone)
	}
	return x.view.Member(n.ID) != nil && p.View().Number == 0 && slices.ContainsFunc(p.seeds, gone)
}

// helpFounding is for a member that finds no majority. If it is blank and has moved, it goes back to
// where the others look for it. If its view has a member that was removed, that is removed again, and
// started blank if the lost disks are too few for a founding without it.
func (x operator) helpFounding(n *Node) {
	p, m := n.proc, x.view.Member(n.ID)
	if m == nil || !x.historyLost {
		return
	}
	if !p.IsVoter() && m.Addr != n.Addr {
		n.Kill()
		n.Addr = m.Addr
		n.Start()
		return
	}
	for _, gone := range x.Nodes {
		removed := p.View().Member(gone.ID) != nil && x.view.Member(gone.ID) == nil
		if removed && !slices.Contains(p.removing, gone) {
			p.removing = append(p.removing, gone)
			n.Admin(membership.Remove, gone)
		}
		if removed && gone.removed && x.lostAMinority(p.View()) {
			gone.Wipe()
			gone.removed, gone.Peers = false, x.membersOf(p.View())
			gone.Start()
			gone.Peers = nil
		}
	}
}

// lostAMinority reports whether some of a view's voters have lost their disks, but the rest are a majority.
func (x operator) lostAMinority(v *view.View) bool {
	kept := func(s peer.StoreID) bool {
		return slices.ContainsFunc(x.Nodes, func(n *Node) bool { return !n.Client && n.disk.identity == s })
	}
	voters := view.Voters(v.Members)
	return voters.Majority(kept) && slices.ContainsFunc(voters, func(s peer.StoreID) bool { return !kept(s) })
}

func (x operator) membersOf(v *view.View) []*Node {
	return slices.DeleteFunc(slices.Clone(x.Nodes), func(n *Node) bool { return v.Member(n.ID) == nil })
}
