package membership

import (
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

var errFounded = errors.New("its data directory belongs or belonged to a cluster, and a new member needs an empty one")

// A Bootstrap is the options of a node whose store has never had a vote.
type Bootstrap struct {
	Settings view.Settings
	Members  []string // the IDs in its peer list, in order
}

// Bootstrap returns this node's.
func (c *Config) Bootstrap() *Bootstrap {
	b := &Bootstrap{Settings: c.Settings, Members: make([]string, len(c.Seeds))}
	for i, m := range c.Seeds {
		b.Members[i] = m.ID
	}
	return b
}

// Found returns the view that would found the cluster, for the first time or again, or
// nil if it is not time for one. Every member in it must agree.
func Found(f Facts) *view.View {
	v := *f.View
	if v.Number == 0 {
		v.Cluster, v.Settings, v.Floor, v.Ceiling = uint64(f.Incarnation), f.Settings, f.Floor, f.Floor
		v.Members = f.founders(&v.Settings)
	} else {
		v.Members = f.refounders()
	}
	if !v.IsVoter(f.Store) {
		return nil
	}
	// A founding waits as long as a quarantine would, so none need follow.
	if noted := f.noteRestarts(v.Members); noted != nil {
		v.Members = noted
	}
	v.Number++
	v.Quarantine, v.Doubted, v.Remainders = 0, false, view.Remainders{}
	v.Sessions, v.Leader, v.LeadingClient, v.LeaderLabel, v.Outranked = nil, 0, view.Contact{}, "", false
	v.MembersVersion, v.Epoch, v.ElectorsVersion, v.ClientVersion = v.Number, v.Number, v.Number, v.Number
	v.Floor, v.Ceiling = v.NextRange(f.TimeOfDay(view.Voters(v.Members))+f.TokenLead, f.Range, false)
	return &v
}

// founders returns the listed members and merges their settings, if all are blank and
// have the same list. A majority is not enough: when one member grows to three, the two
// new ones are a majority.
func (f Facts) founders(settings *view.Settings) (members []view.Member) {
	for _, m := range f.Seeds {
		m.Store = f.Store
		if m.ID != f.ID {
			c, ok := f.Peers.At(m.Addr)
			if !ok || f.cofounder(c, m.ID, settings) != nil {
				return nil
			}
			m.Store = c.Store
		}
		members = append(members, m)
	}
	*settings = settings.Or(catalog.Defaults)
	return members
}

// refounders returns the members with the stores that they have now, if a majority of
// the old ones is lost and every member answers, or has been removed by an operator.
func (f Facts) refounders() (members []view.Member) {
	if !f.Lost() {
		return nil
	}
	for _, m := range f.View.Members {
		switch c, ok := f.successor(m); {
		case f.Peers.Reaches(m.Store):
		case f.isSelf(m):
			m.Store = f.Store
		case ok && f.canSwapIn(c, m):
			m.Store = c.Store
		case f.absent(m) && slices.Contains(f.Removed, m.ID): // the view may be from before its removal
			continue
		default:
			return nil
		}
		members = append(members, m)
	}
	return members
}

// absent reports whether nothing is heard of a member, with its store or with another.
func (f Facts) absent(m view.Member) bool {
	_, heard := f.Peers.With(m.Store)
	_, replaced := f.successor(m)
	return !heard && !replaced && !f.isSelf(m)
}

// Deciders returns the stores that choose the next view: the voters, and once a majority of
// those is lost, also the blank stores that have taken their places.
func (f Facts) Deciders() peer.Voters {
	if !f.Lost() {
		return f.Voters
	}
	stores := slices.Clone(f.Voters)
	for _, m := range f.View.Members {
		if c, replaced := f.successor(m); replaced {
			stores = append(stores, c.Store)
		}
	}
	return stores
}

// successor returns the process that answers as the member m with another store.
func (f Facts) successor(m view.Member) (Contact, bool) {
	c, ok := f.Peers.At(m.Addr)
	return c, ok && c.ID == m.ID && !f.View.IsVoter(c.Store)
}

// canSwapIn reports whether a member's successor is blank, and has taken to this cluster.
func (f Facts) canSwapIn(c Contact, m view.Member) bool {
	settings := f.View.Settings
	return c.Profile.Cluster == f.View.Cluster && fits(c, m.ID, &settings) == nil
}

// Lost reports whether so many members have come back without their stores that the
// rest are no majority. One that is silent is never counted as lost.
func (f Facts) Lost() bool {
	return f.View.Number > 0 && !f.Voters.Majority(func(s peer.StoreID) bool {
		if _, heard := f.Peers.With(s); heard {
			return true
		}
		m := *f.View.Voter(s)
		_, replaced := f.successor(m)
		return !replaced && !f.isSelf(m)
	})
}

// cofounder checks that c can found a cluster as the member id.
func (f Facts) cofounder(c Contact, id string, settings *view.Settings) error {
	if err := fits(c, id, settings); err != nil {
		return err
	}
	if c.Profile.Cluster != 0 {
		return errFounded
	}
	if ours, theirs := f.Bootstrap().Members, c.Profile.Bootstrap.Members; !slices.Equal(ours, theirs) {
		return fmt.Errorf("the peer list (WithPeers) differs: %q here, %q there", ours, theirs)
	}
	return nil
}

// fits checks that c can become the member id, and merges in its settings.
func fits(c Contact, id string, settings *view.Settings) (err error) {
	switch {
	case c.ID != id:
		return fmt.Errorf("the node there has the ID %q", c.ID)
	case c.Profile.Bootstrap == nil:
		return errFounded
	}
	*settings, err = settings.Merge(c.Profile.Bootstrap.Settings)
	return err
}
