// Package group makes true what the textbook algorithms assume: that messages
// arrive once and in order, and that a process which is called dead has stopped.
//
// Each node runs as a session under a lease from a majority of members. The
// members agree on a series of views, which list the sessions. A view drops a
// session only on proof that it has stopped. Between the sessions of a view run
// reliable links, which carry a Lamport clock.
//
// A Group is a pure state machine. One step is Advance, any number of events,
// Work until Idle, and Transmit.
package group

import (
	"cmp"
	"errors"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/journal"
)

// ErrRemoved is why a member stops once the cluster has removed it.
var ErrRemoved = errors.New("this member was removed from the cluster; to add it again, start it with an empty data directory")

// Config describes a node.
type Config struct {
	ID   string
	Run  uint64 // random, below 2⁶³, and new for each process
	Disk uint64 // 0 for a client
	TTL  time.Duration

	// Seeds is the peer list, by ID. A client's may lack IDs.
	Seeds    []Member
	Settings Settings

	// For founding.
	Defaults Settings
	Unix     time.Duration // the wall clock at Time 0
	Range    int64

	// Packet is the most messages in a packet, or 0 for the usual number.
	Packet int

	// Seats picks the coordinators of a view.
	Seats func(*View) []alg.Seat
}

// A Network carries envelopes.
type Network interface {
	// Send must keep neither e nor e.Packet and its entries. All else that they
	// point to is immutable.
	Send(to Address, e *Envelope)

	// Keep sets the addresses that envelopes may be sent to.
	Keep(addrs []string)
}

// A Tenant is the layer above. Its methods may call those of the Group.
type Tenant interface {
	// Installed reports a new view.
	Installed()

	// Ended reports that the session has ended.
	Ended()

	// Notice returns how long Ended may take to tell every holder.
	Notice() time.Duration

	// Deliver hands over a message that was sent in the given view.
	Deliver(from alg.Session, view uint64, m alg.Message)

	// Stop reports that the node has no place in the cluster.
	Stop(reason error)
}

// A Group is one node's part in the cluster.
type Group struct {
	cfg     Config
	net     Network
	tenant  Tenant
	journal *journal.Journal

	now      Time
	pace     time.Duration // the smallest TTL that this node has to watch
	nextTick Time
	nextBeat Time
	stirred  bool // something has happened that may call for a view

	view        *View
	core        []Session // its members' sessions
	installedAt Time
	enrolled    bool // this disk has voted in some view, so views are stored
	clock       int64
	posted      uint64

	contacts
	lease
	diskWatch
	grantor
	auditor
	acceptor
	proposer
	links
	orders

	out      Envelope   // scratch
	loopback []Envelope // from this process to itself
	early    []Envelope // from views that it does not have yet
	weight   int        // of early, in bytes
}

// These bound Group.early. The excess is sent again.
const (
	maxEarly  = 256
	maxWeight = 4 << 20
)

// New returns a node that starts at Time 0 with what it had stored.
func New(cfg Config, net Network, tenant Tenant, j *journal.Journal, stored []journal.Record) (*Group, error) {
	cfg.Packet = cmp.Or(cfg.Packet, packetSize)
	g := &Group{cfg: cfg, net: net, tenant: tenant, journal: j, view: &View{}, pace: cfg.TTL}
	g.contacts = newContacts(cfg)
	g.guests = make(map[alg.Session]*guest)
	g.linkTo = make(map[alg.Session]*link)
	if err := g.load(stored); err != nil {
		return nil, err
	}
	g.newSession()
	return g, nil
}

// View returns the newest view known.
func (g *Group) View() *View { return g.view }

// Now returns the time of the current step.
func (g *Group) Now() Time { return g.now }

// Votes reports whether this node is a voting member.
func (g *Group) Votes() bool { return g.view.Votes(g.cfg.Disk) }

// Advance begins a step. The time must have been read after the step's events
// happened. The lease is checked before all else, so that nothing revives it.
func (g *Group) Advance(now Time) {
	g.now = max(g.now, now)
	if g.deadline != 0 && g.now >= g.Deadline() {
		g.endSession()
	}
}

// Wake returns when the next step is due, if no event comes first.
func (g *Group) Wake() Time {
	wake := min(g.nextTick, g.nextBeat)
	for _, t := range []Time{g.Deadline(), g.proposeAt} {
		if t > g.now {
			wake = min(wake, t)
		}
	}
	return wake
}

// Idle reports whether Work has nothing to do.
func (g *Group) Idle() bool {
	return !g.stirred && len(g.loopback)+len(g.toSelf) == 0 && g.now < min(g.nextTick, g.nextBeat) &&
		(g.proposeAt == 0 || g.now < g.proposeAt)
}

// Work does what is due.
func (g *Group) Work() {
	if g.now >= g.nextBeat {
		g.nextBeat = g.now + Heartbeat(g.cfg.TTL)
		g.forgetSilent()
		g.forgetGuests()
		g.pingAll()
	}
	if g.now >= g.nextTick {
		g.nextTick = g.now + tick(g.pace)
		g.stirred = true
		g.watchDisk()
		g.announceLeave()
		g.audit()
		g.retryProposal()
		g.retryLinks()
	}
	for i := 0; i < len(g.loopback); i++ {
		e := g.loopback[i]
		g.dispatch(&e)
	}
	g.loopback = g.loopback[:0]
	g.deliverToSelf()
	if g.stirred || g.proposeAt != 0 && g.now >= g.proposeAt {
		g.stirred = false
		g.runErrands()
		g.propose()
	}
}

// Receive handles an envelope, and may keep what it points to.
func (g *Group) Receive(e *Envelope) {
	if refusal := g.screen(e); refusal != "" {
		g.refuse(e, refusal)
		return
	}
	if e.News != nil && g.trusts(e) {
		g.install(e.News)
	}
	g.dispatch(e)
}

func (g *Group) dispatch(e *Envelope) {
	switch {
	case e.Ping != nil:
		g.onPing(e)
	case e.Pong != nil:
		g.onPong(e)
	case e.Paxos != nil:
		g.onPaxos(e)
	case e.Cluster == 0:
	case e.Packet != nil:
		g.onPacket(e)
	case e.Audit != nil:
		g.onAudit(e)
	case e.Order != nil:
		g.onOrder(e)
	case e.Outcome != nil:
		g.onOutcome(e)
	case e.Leave != 0:
		g.onLeave(e)
	}
}

func (g *Group) send(to Address, e Envelope) {
	e.Cluster, e.Run, e.Disk, e.View = g.view.Cluster, g.cfg.Run, g.cfg.Disk, g.view.Number
	if to.Run == g.cfg.Run {
		g.loopback = append(g.loopback, e)
	} else {
		g.out = e
		g.net.Send(to, &g.out)
	}
}

func (g *Group) reply(to *Envelope, e Envelope) { g.send(Address{Run: to.Run}, e) }

// broadcast sends to the members that have been heard from, this one included.
func (g *Group) broadcast(members []Member, e Envelope) {
	for _, m := range members {
		if c := g.byDisk[m.Disk]; c != nil {
			g.send(Address{Run: c.run}, e)
		}
	}
}

// postpone keeps an envelope until a newer view arrives, and asks for that view.
func (g *Group) postpone(e *Envelope) {
	if len(g.early) == 0 && e.Disk != 0 {
		g.ping(Address{Run: e.Run})
	}
	size, ok := weigh(e)
	if !ok {
		return
	}
	if g.weight += size; len(g.early) == maxEarly || g.weight > maxWeight {
		g.early, g.weight = nil, size
	}
	g.early = append(g.early, *e)
}
