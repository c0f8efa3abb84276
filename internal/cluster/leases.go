package cluster

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// leases is a voter's side of all leases: its own promises, and what a majority says of theirs.
type leases struct {
	*lease.Grantor
	expired, overdue *lease.Prover
	mail             *mail
}

func newLeases(ttl time.Duration, m *mail) leases {
	prover := func(overdue bool) *lease.Prover {
		return lease.NewProver(lease.ProverConfig{
			Overdue: overdue, Timeout: ttl, Reachable: m.peers.Reachable,
			Send:      func(to peer.Incarnation, q *lease.Query) { m.sendTo(to, wire.Envelope{Expiry: q}) },
			Broadcast: func(to peer.Voters, q *lease.Query) { m.broadcast(to, wire.Envelope{Expiry: q}) },
		})
	}
	return leases{lease.NewGrantor(), prover(false), prover(true), m}
}

// watch turns to a view's sessions, and returns the shortest of their TTLs.
func (l leases) watch(now peer.Time, v *view.View) (shortest time.Duration) {
	watched, shortest := make([]lease.Lease, len(v.Sessions)), view.MaxTTL
	for i, s := range v.Sessions {
		watched[i] = lease.Lease{Session: s.ID, TTL: s.TTL, Barred: s.Evicting}
		shortest = min(shortest, s.TTL)
	}
	l.Watch(now, watched)
	return shortest
}

// adopt drops the proofs that a view has made void or needless.
func (l leases) adopt(v *view.View, voters peer.Voters) {
	for _, p := range [...]*lease.Prover{l.expired, l.overdue} {
		p.SetVoters(voters, v.MembersVersion)
		p.Forget(v.Has)
	}
}

// ask looks for a majority that shares this voter's suspicions.
func (l leases) ask(now peer.Time) {
	l.expired.Ask(now, l.Expired(now))
	l.overdue.Ask(now, l.Overdue(now))
}

// receive handles another voter's question or answer, and reports whether that has proved anything.
func (l leases) receive(now peer.Time, from peer.Process, q *lease.Query) (proved bool) {
	if !q.Reply {
		l.mail.sendTo(from.Incarnation, wire.Envelope{Expiry: l.Answer(now, q)})
		return false
	}
	return l.expired.Receive(now, from, q) || l.overdue.Receive(now, from, q)
}

func (c *Cluster) onExpiry(e *wire.Envelope) {
	v := c.View()
	amongVoters := e.Expiry.Voters == v.MembersVersion && c.IsVoter() && v.IsVoter(e.From.Store)
	if !amongVoters {
		return
	}
	if proved := c.leases.receive(c.now, e.From, e.Expiry); proved {
		c.reviewDue = true
	}
}
