// Package courier carries the algorithms' messages between the sessions of a view. It sets
// up their links, and gives each packet the sender's view and Lamport clock.
//
// It guarantees that a message is delivered only from a session of the view, and after the
// clock has passed the sender's. It assumes that the node holds a packet back until its view is installed.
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
	"github.com/peerlock/peerlock/internal/cluster/wire/generic"
)

// patience is how many TTLs a live session may leave its link undrained.
const patience = 8

// assumedRate is the bytes a second that a node's connection is taken to carry until
// its links have measured it. A first burst at that rate lasts one heartbeat.
const assumedRate = 64_000

// Config is a Courier's inputs and effects.
type Config struct {
	Node       *membership.Config
	PacketSize int // in messages
	Peers      *detector.Detector[membership.Report]
	Clock      *view.Clock
	// ViewFor returns a client's copy of the view.
	ViewFor func(peer.Process) *view.View

	// Send must not keep d.
	Send    func(via peer.Incarnation, d *wire.Data)
	Deliver func(from alg.Session, m wire.Message)
	// Stuck reports a live session that has taken no message for too long.
	Stuck func(alg.Session)
	// Trace, if set, sees every message that is posted.
	Trace func(to alg.Session, m alg.Message)
}

// A Courier is one node's links, through all its sessions.
type Courier struct {
	*link.Links[wire.Message]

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
	c.self, c.Links = self, link.New(link.Config[wire.Message]{
		PacketSize: c.cfg.PacketSize, Size: messageSize, Lookup: c.linkPeer, Reachable: c.cfg.Peers.Reachable, Relays: c.relays,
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
		if contact, _ := c.cfg.Peers.With(m.Store); m.Store != c.cfg.Node.Store && c.cfg.Peers.Reaches(m.Store) {
			members = append(members, contact.Incarnation)
		}
	}
	return members
}

// Post queues a message to a session. It is dropped if either end is dead.
func (c *Courier) Post(to alg.Session, m alg.Message) {
	if c.cfg.Trace != nil {
		c.cfg.Trace(to, m)
	}
	// Lin goes on without a dead coordinator, and would otherwise queue every lock for it.
	var tag link.Tag
	if m.Stamp.Session == c.self {
		tag.Key = m.Stamp.Time
	}
	switch m.Kind {
	case alg.Ask:
		tag.Effect = link.Opens
	case alg.Release:
		tag.Effect = link.Cancels
	}
	c.post(to, wire.NewMessage(c.view.Number, m), tag)
}

// PostDirectory is [Courier.Post] for a directory's message.
func (c *Courier) PostDirectory(to alg.Session, d *generic.Directory) {
	c.post(to, wire.Message{View: c.view.Number, Kind: alg.Directory, Directory: d}, link.Tag{})
}

func (c *Courier) post(to alg.Session, m wire.Message, tag link.Tag) {
	if c.Links.Post(c.now, to, m, tag) {
		c.posted++
	}
}

// Posted counts the messages to other sessions so far.
func (c *Courier) Posted() uint64 { return c.posted }

func (c *Courier) send(via peer.Incarnation, to link.Peer, p *link.Packet[wire.Message], firstOfView bool) {
	c.data = wire.Data{To: to.Incarnation, View: c.view.Number, Clock: c.cfg.Clock.Now(), Packet: *p}
	if to.Store == 0 && firstOfView {
		c.data.News = c.cfg.ViewFor(to.Process)
	}
	c.cfg.Send(via, &c.data)
}

// Receive handles a packet, from its sender's process or from a voter that relays it.
func (c *Courier) Receive(from peer.Process, d *wire.Data) {
	sender := c.view.Session(d.Packet.From)
	if sender == nil || d.Packet.To != c.self || !d.Relayed && from.Incarnation != sender.Incarnation || d.Relayed && !c.view.IsVoter(from.Store) {
		return
	}
	c.cfg.Clock.Witness(d.Clock)
	c.Links.Receive(c.now, from.Incarnation, &d.Packet)
}
