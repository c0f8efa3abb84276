// Package node wires the protocols into one pure state machine. The library drives it
// with real sockets, disks and clocks, and the simulator with false ones.
//
// Each part keeps its own state and knows nothing of the others. This package routes
// envelopes to those that agree on views, and turns their effects into envelopes and commits.
// It hands each view on to the courier, which carries messages between sessions, and to the
// service, which locks and leads. All of that happens within [Node.Step].
package node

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
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/store"
)

// Config describes a node.
type Config struct {
	membership.Config

	// Warn, if set, is told of a fault in some store that the node has noticed.
	Warn func(string)

	// Locator, if set, finds members whose names still lead to their old addresses.
	Locator Locator

	// Preemption lets an election take the lead from this node while its work is running.
	Preemption bool

	// PacketSize is the most messages in a packet, or 0 for the usual number.
	PacketSize int

	// Trace, if set, sees every message that an algorithm or election sends.
	Trace func(to alg.Session, m alg.Message)
}

// A Host carries out a Node's effects. Its methods must not call the Node.
type Host interface {
	// Send must keep neither e nor e.Data and its messages. All else that they point to
	// is immutable.
	Send(to wire.Address, e *wire.Envelope)

	// Keep sets the addresses that envelopes may be sent to.
	Keep(addrs []string)

	// Commit starts to store changes. The host answers with [Node.Committed] or
	// [Node.CommitFailed], and gets no more until then.
	Commit(changes []store.Record)

	// LeaderChanged reports that a term has ended or begun.
	LeaderChanged(leader.Leader)
}

// A Node is one process's part in a cluster. Its methods that change anything must be
// called from a step's event.
type Node struct {
	Service *service.Service
	Courier *courier.Courier

	cfg  Config
	host Host
	now  peer.Time

	// Agreeing on views.
	peers    *detector.Detector[membership.Report]
	session  *lease.Keeper
	leases   leases
	requests membership.Requests
	admin    *membership.Admin
	paxos    *paxos.Participant[view.View]
	current  installed
	clock    view.Clock
	founder  *membership.Founder // of a member whose store has never had a vote, or a voter that finds its view's majority lost
	screen   *screen.Screen

	// The jobs that views record.
	runner   *once.Runner
	recorder *once.Recorder

	// Storing.
	storage *storage.Storage
	ledger  *ledger.Ledger

	mail      mail
	heartbeat heartbeat
	schedule  schedule
	shutdown  shutdown
}

// New returns a node that starts at Time 0 with what it had stored, in key order. A member
// that has stored nothing takes cfg.Store as its store's ID.
func New(cfg Config, host Host, records []store.Record) (*Node, error) {
	cfg.PacketSize = cmp.Or(cfg.PacketSize, defaultBudget)
	if cfg.Warn == nil {
		cfg.Warn = func(string) {}
	}
	n := &Node{cfg: cfg, host: host}
	saved, err := n.load(records)
	if err != nil {
		return nil, err
	}

	n.peers = detector.New[membership.Report](n.cfg.Process, cfg.ID)
	n.screen = screen.New(screen.Config{Facts: n.facts, Enrolled: n.enrolled, Seats: catalog.Seats, Peers: n.peers})
	n.mail = mail{host: host, self: cfg.Incarnation, peers: n.peers, stamp: n.stamp, hosted: func() bool { return true }}
	n.Courier = n.newCourier()
	n.Service = service.New(service.Config{
		Node: &n.cfg.Config, Preemption: cfg.Preemption, Peers: n.peers, Clock: &n.clock, Ledger: n.ledger, Courier: n.Courier,
		View: n.View, Session: n.Session, Problem: n.Problem, LeaderChanged: host.LeaderChanged,
		Stalled: func() bool { return n.heartbeat.storeFailing || n.storage.Stalled(n.now) },
	})
	n.runner, n.recorder = n.newRunner(), once.NewRecorder(n.sendReplies)

	n.session = lease.NewKeeper(lease.KeeperConfig{Self: cfg.Incarnation, TTL: cfg.TTL, Warning: n.Service.Locks.Warning, Ended: n.sessionEnded}, saved.Left)
	n.leases = newLeases(cfg.TTL, &n.mail)
	n.admin = membership.NewAdmin(membership.AdminConfig{
		RenewedSince: n.session.RenewedSince,
		Send:         func(r membership.AdminRequest) { n.mail.broadcast(n.current.voters, wire.Envelope{Admin: &r}) },
		Requery: func(p peer.Process, addr string) {
			n.sendView(p)
			n.ping(wire.Address{Addr: addr})
		},
	})
	if n.paxos = n.newPaxos(saved.Acceptor); cfg.Store != 0 {
		n.founder = membership.NewFounder(0)
	}
	n.adopt(&saved.View)
	n.leases.Inherit(saved.Notes, saved.View.MembersVersion, cfg.Unix)
	if saved.View.Number == 0 && saved.Acceptor.Instance > 1 {
		n.discardStore() // it has promised about a view that it no longer knows
	}
	return n, nil
}

func (n *Node) newPaxos(saved storage.Acceptor) *paxos.Participant[view.View] {
	return paxos.New(paxos.Config[view.View]{
		Self: n.cfg.Incarnation, MaxResend: lease.Heartbeat(n.cfg.TTL), Peers: n.peers,
		Send:      func(to peer.Incarnation, m *wire.Paxos) { n.mail.sendTo(to, wire.Envelope{Paxos: m}) },
		Broadcast: func(to peer.Voters, m *wire.Paxos) { n.mail.broadcast(to, wire.Envelope{Paxos: m}) },
		Save:      n.storage.SaveAcceptor, Chosen: n.announce,
	}, saved)
}

func (n *Node) sessionEnded() {
	n.Courier.Begin(0)
	n.screen.Watch(nil) // nothing here relies on others' commits now
	n.Service.End()
	n.runner.End()
}

func (n *Node) facts() membership.Facts {
	return membership.Facts{
		Config: &n.cfg.Config, Now: n.now, View: n.View(), Voters: n.current.voters, Peers: n.peers,
		MembersChangedAt: n.current.membersChangedAt,
	}
}

// SetTimeOfDay tells the Unix time.
func (n *Node) SetTimeOfDay(unix time.Duration) { n.cfg.Unix = unix - n.now }

// Admin asks the members for a change, and calls done when it is made or refused.
func (n *Node) Admin(req membership.AdminRequest, done func(error)) (cancel func()) {
	n.schedule.beat = n.now
	return n.admin.Start(n.now, req, done)
}

// ListClients asks the members for their clients.
func (n *Node) ListClients(done func([]view.Client)) (cancel func()) {
	n.schedule.beat = n.now
	return n.admin.ListClients(n.now, done)
}
