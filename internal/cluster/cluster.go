// Package cluster tells a node who is alive and which view is the newest, and carries its
// messages in order. It knows nothing of locks: those are the [Service] above it.
//
// Each part below this package has one protocol and keeps its own state. Paxos, lease, link and
// detector stand alone, and the rest build on them. This package routes envelopes to them, and
// turns their effects into envelopes and commits. Its own rules are in three types: heartbeats
// renews leases and tells the members what this node wants, views chooses, installs and spreads
// the views, and [Fleet] does what a member's replica asks of it.
//
// It guarantees that a view drops a session only after that session has ended, and that a
// message is delivered only once its sender's view is installed. It assumes that each step
// starts with [Cluster.Advance].
package cluster

import (
	"cmp"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/courier"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/store"
)

// DefaultPacketSize is the usual limit on the messages in a packet.
const DefaultPacketSize = 256

// Config describes a node to its cluster layer.
type Config struct {
	membership.Config

	// Warn, if set, is told of a fault in some store that the node has noticed.
	Warn func(string)

	// Locator, if set, finds members whose names still lead to their old addresses.
	Locator Locator

	// PacketSize is the most messages in a packet, or 0 for the usual number. Only the simulator sets it.
	PacketSize int

	// MayRenew is set on a member that a replica runs. It must read the clock, and report whether the member
	// has the right to renew a lease of that TTL.
	MayRenew func(ttl time.Duration) bool
}

// A Network carries envelopes. Its methods must not call the Cluster.
type Network interface {
	// Send must keep neither e, nor e.Data, nor its list of messages. All else that they
	// point to is immutable.
	Send(to wire.Address, e *wire.Envelope)

	// Keep sets the addresses that envelopes may be sent to.
	Keep(addrs []string)
}

// A Cluster is one process's part in agreeing on views.
type Cluster struct {
	cfg     Config
	service Service
	stop    func(reason error)
	now     peer.Time

	views      views
	heartbeats heartbeats
	mail       mail
	fleet      Fleet
	leases     leases // that this member grants

	session  *lease.Keeper // this node's own
	peers    *detector.Detector[membership.Profile]
	requests membership.Requests // of others, to this member
	admin    *membership.Admin   // this node's requests to the members
	screen   *screen.Screen
	courier  *courier.Courier
	clock    view.Clock

	storage      *storage.Storage
	saved        *storage.Saved // what the store held at the start, until Start
	storeFailing bool

	tickAt     peer.Time
	tickPeriod time.Duration // set by the shortest lease that this node watches
	reviewDue  bool          // something has happened that may call for a view
}

// New returns a cluster layer at Time 0, with what the member had stored, in key order. A
// member that has stored nothing takes cfg.Store as its store's ID. [Cluster.Start] must follow.
func New(cfg Config, network Network, records []store.Record) (*Cluster, error) {
	cfg.PacketSize = cmp.Or(cfg.PacketSize, DefaultPacketSize)
	if cfg.Warn == nil {
		cfg.Warn = func(string) {}
	}
	c := &Cluster{cfg: cfg}
	if err := c.load(records); err != nil {
		return nil, err
	}
	c.views.c, c.heartbeats.c = c, c
	c.peers = detector.New[membership.Profile](c.cfg.Process, cfg.ID)
	c.screen = screen.New(screen.Config{
		Facts: c.facts, Enrolled: c.views.enrolled, Seats: catalog.Seats, Peers: c.peers,
	})
	c.mail = mail{network: network, self: cfg.Incarnation, peers: c.peers, stamp: c.stamp}
	c.fleet = Fleet{c: c, asked: make(map[alg.Session]askedLease)}
	c.courier = c.newCourier()
	c.leases = newLeases(cfg.TTL, &c.mail)
	return c, nil
}

// Start takes up the stored view, under the service that runs above. The cluster calls stop
// if it finds that it has no place for this node.
func (c *Cluster) Start(service Service, stop func(reason error)) {
	saved := c.saved
	c.service, c.stop, c.saved = service, stop, nil
	c.session = lease.NewKeeper(lease.KeeperConfig{
		Self: c.cfg.Incarnation, TTL: c.cfg.TTL, Warning: service.Warning, Ended: c.sessionEnded,
	}, saved.Left)
	c.admin = membership.NewAdmin(membership.AdminConfig{
		RenewedSince: c.session.RenewedSince,
		Send: func(r membership.AdminRequest) {
			c.mail.broadcast(c.facts().Deciders(), wire.Envelope{Admin: &r})
		},
		Requery: func(p peer.Process, addr string) {
			c.views.sendTo(p)
			c.heartbeats.ping(wire.Address{Addr: addr})
		},
	})
	c.views.resume(saved.Acceptor)
	c.views.adopt(&saved.View)
	c.leases.Inherit(saved.Notes, saved.View.MembersVersion, c.cfg.Unix)
	if saved.Blank() {
		c.leases.SetFirst()
	}
	// A network in memory has no wait. Under a registry members have no disks, and always start blank.
	c.views.restarted = !saved.Blank() && c.cfg.FoundingWait > 0
	if saved.View.Number == 0 && saved.Acceptor.Instance > 1 {
		c.discardStore() // it has promised about a view that it no longer knows
	}
}

func (c *Cluster) sessionEnded() {
	c.courier.Begin(0)
	c.screen.Watch(nil) // nothing here relies on others' commits now
	c.service.EndSession()
}

func (c *Cluster) facts() membership.Facts {
	return membership.Facts{
		Config: &c.cfg.Config, Now: c.now, View: c.View(), Voters: c.views.voters, Peers: c.peers,
		MembersChangedAt: c.views.membersChangedAt, Removed: c.views.removed,
	}
}

// SetTimeOfDay tells the Unix time.
func (c *Cluster) SetTimeOfDay(unix time.Duration) { c.cfg.Unix = unix - c.now }
