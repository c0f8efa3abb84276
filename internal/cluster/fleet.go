package cluster

import (
	"maps"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// noRight is a member's refusal to renew a lease beyond its [fleet.Right].
const noRight = "its members have yet to renew their right to serve in the registry"

// Fleet is a node's side of package fleet: what that machine sees of the node, and has it do. Its methods
// that change anything must be called from a step's event.
type Fleet struct {
	c          *Cluster
	generation uint64 // that a client has been told to join

	// asked has the sessions outside the view that want a longer lease than this member's own.
	asked    map[alg.Session]askedLease
	askedTTL time.Duration // the longest

	partner membership.Contact // the other of two members, as it was last heard
}

type askedLease struct {
	ttl   time.Duration
	until peer.Time
}

// Fleet returns the node's.
func (c *Cluster) Fleet() *Fleet { return &c.fleet }

// Generation returns the one that a client has been told to join, or 0.
func (f *Fleet) Generation() uint64 { return f.generation }

// Used reports whether the cluster's members run on replicas.
func (f *Fleet) Used() bool { return f.generation != 0 || f.c.cfg.MayRenew != nil }

// Outlook returns the cluster as the node sees it.
func (f *Fleet) Outlook() fleet.Outlook {
	c := f.c
	o := fleet.Outlook{View: c.View(), AskedTTL: f.askedTTL}
	for i, m := range o.View.Members {
		if !c.peers.Reaches(m.Store) {
			o.Down |= 1 << i
		}
	}
	o.Serving = c.Session() != 0 && o.Quorum() && c.session.RenewedSince(c.now-lease.Silence(c.cfg.TTL))
	return o
}

// Follow tells a client where the members of a generation are. It gives up any other generation.
func (f *Fleet) Follow(generation uint64, seeds []view.Member) {
	c := f.c
	if generation != f.generation {
		c.views.follow(new(view.View))
	}
	f.generation, c.cfg.Seeds = generation, seeds
	c.heartbeats.hurry()
}

// Change asks the voters once for a change of members. Only this member itself can be added.
func (f *Fleet) Change(req membership.AdminRequest) {
	if req.Kind == membership.Add {
		req.Store = f.c.cfg.Store
	}
	f.c.mail.broadcast(f.c.views.voters, wire.Envelope{Admin: &req})
}

// GoAlone makes this member, which is one of two at that version, the only one. The other must be unable to
// do the same. No view is chosen without this member, so it may decide the next: that is the one which it has
// accepted, if any, since the other may take that as chosen.
func (f *Fleet) GoAlone(version uint64) {
	c, vs := f.c, &f.c.views
	if accepted := vs.paxos.Accepted(); accepted != nil {
		vs.announce(accepted)
	}
	if c.View().MembersVersion == version && len(vs.voters) == 2 && c.IsVoter() && !c.Quorum() {
		planner := vs.planner(c.facts())
		planner.Alone, planner.Peers = true, withPartner{planner.Peers, f.partner}
		vs.announce(planner.Plan())
	}
}

// withPartner still hears the other of two members. What that last said of its promises stays true, and lets
// the count of a dead holder's lease carry on.
type withPartner struct {
	membership.Peers
	partner membership.Contact
}

func (p withPartner) With(s peer.StoreID) (membership.Contact, bool) {
	if s == p.partner.Store {
		return p.partner, true
	}
	return p.Peers.With(s)
}

// told keeps a voter's last word, which the detector forgets once that is silent.
func (f *Fleet) told(s peer.StoreID) {
	if other, heard := f.c.peers.With(s); heard && s != f.c.cfg.Store {
		f.partner = other
	}
}

// mayRenew reports whether this member may promise a session that lease. One that the view lacks is noted, so
// that the registry states its TTL for as long as the promise may stand.
func (f *Fleet) mayRenew(s alg.Session, ttl time.Duration) bool {
	c := f.c
	if c.cfg.MayRenew == nil {
		return true
	}
	may := c.cfg.MayRenew(ttl)
	if ttl > c.cfg.TTL && !c.View().Has(s) && len(f.asked) < maxPromises {
		stands := lease.Silence(ttl)
		if may {
			stands = ttl
		}
		f.asked[s], f.askedTTL = askedLease{ttl, max(f.asked[s].until, c.now+stands)}, max(f.askedTTL, ttl)
	}
	return may
}

// forget drops the notes of leases that have ended, or that the view now states.
func (f *Fleet) forget() {
	if len(f.asked) == 0 {
		return
	}
	maps.DeleteFunc(f.asked, func(s alg.Session, l askedLease) bool { return l.until <= f.c.now || f.c.View().Has(s) })
	f.askedTTL = 0
	for _, l := range f.asked {
		f.askedTTL = max(f.askedTTL, l.ttl)
	}
}
