// Package courier carries the service's messages between the sessions of a view. It sets
// up their links, and gives each packet the sender's view and Lamport clock.
//
// It guarantees that a message is delivered only from a session of the view, and after the
// clock has passed the sender's. It assumes that a packet is held back until its view is installed.
package courier

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// patience is how many TTLs a live session may leave its link undrained.
const patience = 8

// assumedRate is the bytes a second that a node's connection is taken to carry until
// its links have measured it. A first burst at that rate lasts one heartbeat.
const assumedRate = 64_000

// framing is about the bytes that a packet adds to each message.
const framing = 2

// Config is a Courier's inputs and effects.
type Config struct {
	Node       *membership.Config
	PacketSize int // in messages
	Peers      *detector.Detector[membership.Profile]
	Clock      *view.Clock
	// ViewFor returns a client's copy of the view.
	ViewFor func(peer.Process) *view.View

	// Send must not keep d.
	Send    func(via peer.Incarnation, d *wire.Data)
	Deliver func(from alg.Session, message []byte)
	// Stuck reports a live session that has taken no message for too long.
	Stuck func(alg.Session)
}

// A Courier is one node's links, through all its sessions.
type Courier struct {
	*link.Links[[]byte]

	cfg    Config
	now    peer.Time
	view   *view.View
	self   alg.Session
	data   wire.Data // scratch
	posted uint64
}

// New returns a courier with no session. SetView must follow.
func New(cfg Config) *Courier {
	c := &Courier{cfg: cfg}
	c.Begin(0)
	return c
}

// Advance tells the time.
func (c *Courier) Advance(now peer.Time) { c.now = now }

// SetView tells the newest view.
func (c *Courier) SetView(v *view.View) { c.view = v }

// Begin drops all links, and starts those of a new session. Under session 0 no message passes.
func (c *Courier) Begin(self alg.Session) {
	c.self = self
	c.Links = link.New(link.Config[[]byte]{
		PacketSize: c.cfg.PacketSize, Size: func(message *[]byte) int { return framing + len(*message) },
		Lookup: c.linkPeer, Reachable: c.cfg.Peers.Reachable, Relays: c.relays,
		Send: c.send, Deliver: c.cfg.Deliver, Stuck: c.cfg.Stuck,
	}, self)
}

// linkPeer allows for the peer, which may wait for its next tick to acknowledge. A link
// may delay the heartbeats of either end by one beat, and starts with an even share of that.
func (c *Courier) linkPeer(id alg.Session) (link.Peer, bool) {
	s, ttl := c.view.Session(id), c.cfg.Node.TTL
	if s == nil || s.Incarnation == c.cfg.Node.Incarnation { // dead, or an ended one of this process
		return link.Peer{}, false
	}
	delay, links := lease.Heartbeat(min(ttl, s.TTL)), max(len(c.view.Members), len(c.view.Sessions))
	return link.Peer{
		Session: id, Process: s.Process(),
		Timeout: lease.Tick(s.TTL) + 2*lease.Tick(ttl), Patience: patience * max(ttl, s.TTL),
		Delay: delay, Burst: int(assumedRate*delay.Seconds()) / links,
	}, true
}

func (c *Courier) relays() (members []peer.Incarnation) {
	for _, m := range c.view.Members {
		if m.Store != c.cfg.Node.Store && c.cfg.Peers.Reaches(m.Store) {
			contact, _ := c.cfg.Peers.With(m.Store)
			members = append(members, contact.Incarnation)
		}
	}
	return members
}

// Post queues a message to a session. It is dropped if either end is dead.
func (c *Courier) Post(to alg.Session, message []byte, tag link.Tag) {
	if c.Links.Post(c.now, to, message, tag) {
		c.posted++
	}
}

// Posted counts the messages to other sessions so far.
func (c *Courier) Posted() uint64 { return c.posted }

func (c *Courier) send(via peer.Incarnation, to link.Peer, p *link.Packet[[]byte], firstOfView bool) {
	c.data = wire.Data{To: to.Incarnation, View: c.view.Number, Clock: c.cfg.Clock.Now(), Packet: *p}
	if to.Store == 0 && firstOfView {
		c.data.News = c.cfg.ViewFor(to.Process)
	}
	c.cfg.Send(via, &c.data)
}

// Receive handles a packet, from its sender's process or from a voter that relays it.
func (c *Courier) Receive(from peer.Process, d *wire.Data) {
	sender := c.view.Session(d.Packet.From)
	if sender == nil || d.Packet.To != c.self {
		return
	}
	direct := !d.Relayed && from.Incarnation == sender.Incarnation
	if vouchedFor := d.Relayed && c.view.IsVoter(from.Store); !direct && !vouchedFor {
		return
	}
	c.cfg.Clock.Witness(d.Clock)
	c.Links.Receive(c.now, from.Incarnation, &d.Packet)
}
