package membership

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// nextMembers returns the members after one change, or nil if none is due.
func (p Planner) nextMembers() []view.Member {
	v := p.View
	for _, req := range p.Requests.admin {
		if req.Version == v.MembersVersion && req.expires > p.Now {
			if members := req.apply(v); members != nil && p.viable(members) {
				return members
			}
		}
	}
	// A blank store under a known ID is swapped in by two views: the old store out,
	// then the new one in. While the old one has a session, it may be alive.
	for i, m := range v.Members {
		c, ok := p.successor(m)
		if !ok || !p.canSwapIn(c, m) {
			continue
		}
		members := slices.Clone(v.Members)
		if m.Store == 0 {
			members[i].Store = c.Store
		} else if v.Latest(m) == nil && !p.Peers.Reaches(m.Store) {
			members[i].Store = 0
		}
		if members[i] != m && p.viable(members) {
			return members
		}
	}
	return nil
}

// viable reports whether members has a majority that can choose a view, and adds
// nobody who is not answering.
func (f Facts) viable(members []view.Member) bool {
	voters := view.Voters(members)
	silentNewcomer := func(s peer.StoreID) bool { return !f.View.IsVoter(s) && !f.Peers.Reaches(s) }
	return voters.Majority(f.healthy) && !slices.ContainsFunc(voters, silentNewcomer)
}

// apply returns the members after a change, or nil if there is nothing to change.
func (r AdminRequest) apply(v *view.View) []view.Member {
	members := slices.Clone(v.Members)
	byID := func(m view.Member, id string) int { return cmp.Compare(m.ID, id) }
	i, there := slices.BinarySearchFunc(members, r.ID, byID)
	switch {
	case r.Kind == Void:
		return members
	case r.Kind == Remove && there:
		return slices.Delete(members, i, i+1)
	case r.Kind == Add && there && members[i].Addr != r.Addr:
		members[i].Addr = r.Addr
		return members
	case r.Kind == Add && !there && r.Store != 0 && !v.IsVoter(r.Store) && len(members) < view.MaxMembers:
		return slices.Insert(members, i, view.Member{ID: r.ID, Addr: r.Addr, Store: r.Store})
	}
	return nil
}

// stillNew reports whether a node's word that it was never a member is newer than the
// last change of members. If not, it may have been added and removed behind this node's
// back, and would stop just as it was added again.
func (f Facts) stillNew(r Profile) bool {
	return r.View >= f.View.MembersVersion || r.View == 0 && r.AskedAt >= f.MembersChangedAt
}

// review reports whether a member change is done, or what stands in its way.
func (op *operation) review(f Facts) (done bool, obstacle error) {
	m := f.View.Member(op.ID)
	isThere := m != nil && m.Addr == op.Addr && m.Store != 0
	if op.Kind == Remove && m == nil || op.Kind == Add && isThere {
		return true, nil
	}
	if op.Kind == Add {
		if err := op.checkNewcomer(f, m); err != nil {
			return false, err
		}
	}
	if op.Kind == Remove && len(f.View.Members) == 1 {
		return false, errors.New("it is the last member; to end the cluster, stop it")
	}
	if members := op.apply(f.View); members != nil && !f.viable(members) {
		return false, errNoMajorityLeft
	}
	return false, nil
}

// checkNewcomer checks the process that is to become the member m, which may be nil,
// and notes its store.
func (op *operation) checkNewcomer(f Facts, m *view.Member) error {
	v := f.View
	occupies := func(other view.Member) bool { return other.Addr == op.Addr && other.ID != op.ID }
	if i := slices.IndexFunc(v.Members, occupies); i >= 0 {
		return fmt.Errorf("%s is the address of the member %q", op.Addr, v.Members[i].ID)
	}
	c, answers := f.Peers.At(op.Addr)
	switch {
	case m == nil && len(v.Members) == view.MaxMembers:
		return fmt.Errorf("the cluster has its limit of %d members", view.MaxMembers)
	case !answers:
		return fmt.Errorf("nothing answers at %s%s; start the member first, with a peer list that includes it",
			op.Addr, f.trouble(op.Addr))
	case c.Profile.Cluster != 0 && c.Profile.Cluster != v.Cluster:
		return fmt.Errorf("the node at %s belongs to another cluster, and a new member needs an empty data directory",
			op.Addr)
	case m != nil && c.Store == m.Store:
		return nil
	case m != nil && f.Peers.Reaches(m.Store):
		return fmt.Errorf("the ID %q is in use by a live member", op.ID)
	}
	op.Store = c.Store
	settings := v.Settings
	return fits(c, op.ID, &settings)
}
