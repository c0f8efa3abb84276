package cluster

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A Locator knows the network's own addresses. Its methods must not call the Cluster.
type Locator interface {
	// Locate returns the IP address of a connected process, or "".
	Locate(peer.Incarnation) string

	// Seek tries to reach the member with that address where it was seen, and not where its name leads.
	Seek(addr string, seen wire.Sighting)
}

// A lookout compares which voters this node reaches with which others do.
type lookout struct {
	self    peer.StoreID
	views   *views
	peers   *detector.Detector[membership.Profile]
	locator Locator // may be nil
}

func (c *Cluster) lookout() lookout { return lookout{c.cfg.Store, &c.views, c.peers, c.cfg.Locator} }

// missing lists the voters that this node does not reach.
func (l lookout) missing() (missing peer.Voters) {
	for _, s := range l.views.voters {
		if !l.peers.Reaches(s) {
			missing = append(missing, s)
		}
	}
	return missing
}

// sightings tells which of another node's missing voters this one reaches, and where.
func (l lookout) sightings(missing peer.Voters) (seen []wire.Sighting) {
	for _, s := range l.views.voters {
		if !missing.Has(s) || !l.peers.Reaches(s) || s == l.self {
			continue
		}
		c, _ := l.peers.With(s)
		sighting := wire.Sighting{Process: c.Process}
		if l.locator != nil {
			sighting.IP = l.locator.Locate(c.Incarnation)
		}
		seen = append(seen, sighting)
	}
	return seen
}

// seek follows a voter's sightings.
func (l lookout) seek(seen []wire.Sighting) {
	for _, m := range l.views.current.Members {
		i := slices.IndexFunc(seen, func(s wire.Sighting) bool { return s.Process.Store == m.Store })
		if i >= 0 && l.locator != nil && !l.peers.Reaches(m.Store) {
			l.locator.Seek(m.Addr, seen[i])
		}
	}
}
