package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// contact checks promise 4 under any faults. It keeps the world's own account of who could hear whom: when a
// heartbeat was last lost or late on each route, and when each process was last unable to do its part. It
// does not look at the heartbeats that got through, so a node that fails to send them has no excuse.
type contact struct {
	world    *World
	troubled map[route]time.Duration
}

// disturb notes that heartbeats have not been passing on a route.
func (c *contact) disturb(from, to *Node) {
	if c.troubled == nil {
		c.troubled = make(map[route]time.Duration)
	}
	c.troubled[route{from, to}] = c.world.now
}

func isHeartbeat(e *wire.Envelope) bool { return e.Ping != nil || e.Pong != nil }

// noteEnvelope takes the delay of an envelope, which may be Drop.
func (c *contact) noteEnvelope(from, to *process, e *wire.Envelope, delay time.Duration) {
	if !isHeartbeat(e) {
		return
	}
	// A member that lags in one quarantine takes a session that has seen the next for one that it has forgotten.
	lags := from.View().Quarantine != 0 && from.View().LastQuarantine != c.world.view.LastQuarantine
	if delay == Drop || delay > min(from.ttl, to.ttl)/6 || lags {
		c.disturb(from.node, to.node)
	}
}

// noteStep follows each step of a process.
func (c *contact) noteStep(p *process) {
	if s := p.Session(); s != p.session {
		p.session, p.joinedAt = s, c.world.now
	}
	if renews := p.IsVoter() && p.Stopped() == nil; renews != p.renews {
		p.unfitAt, p.renews = c.world.now, renews
	}
}

// keptMajority reports whether promise 4 applies to a process whose session is just ending.
func (c *contact) keptMajority(p *process) bool {
	w := c.world
	historyEnded := w.historyLost || p.joinedAt <= w.resumedAt && w.historyFrom != nil || w.fleet.superseded(p)
	if historyEnded || w.forged || p.node.dismissed || p.deletedStore != 0 {
		return false
	}
	if m := p.View().Member(p.node.ID); p.node.copied && m != nil && p.View().Latest(*m) == nil {
		return false // its copy took its place
	}
	// That is time for a heartbeat to fall due, and for its round trip with some to spare.
	since := w.now - p.ttl*5/8
	if s := p.View().Session(p.session); s == nil || s.Evicting {
		since = min(since, p.joinedAt) // the view may have been long on its way, from a time when it had none
	}
	reached := func(v *view.View) bool {
		return view.Voters(v.Members).Majority(func(s peer.StoreID) bool { return c.reached(p, s, since) })
	}
	return max(p.unfitAt, p.pausedUntil) < since && reached(p.View()) && reached(w.view)
}

// reached reports whether p has been in touch with a voter throughout.
func (c *contact) reached(p *process, voter peer.StoreID, since time.Duration) bool {
	n := c.world.keeper(voter)
	if n == nil || n.proc == nil {
		return false
	}
	q := n.proc
	// Its last process may be taken for a live copy until that has been silent for long enough.
	upAt := q.started + lease.Silence(max(p.ttl, q.ttl))
	troubledAt := max(c.troubled[route{p.node, n}], c.troubled[route{n, p.node}], upAt, q.unfitAt, q.pausedUntil)
	return q == p || troubledAt < since && q.renews && slices.Contains(p.kept, n.Addr)
}
