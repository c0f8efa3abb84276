package link

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// window is how many full packets may be in flight on a link, however fast it is. It
// bounds the work that a heartbeat can queue behind, as a pace bounds the bytes.
const window = 8

// Config is the inputs and effects of Links.
type Config[M any] struct {
	PacketSize int // in messages
	// Size returns about the bytes that a message takes on the wire.
	Size func(*M) int

	// Lookup returns a session that a link may lead to.
	Lookup    func(alg.Session) (Peer, bool)
	Reachable func(peer.Incarnation) bool
	// Relays lists the other processes that are reachable and can pass packets on.
	Relays func() []peer.Incarnation

	// Send must not keep p. It is told whether p is the link's first packet since
	// Transmit's version rose, or since one may have been lost.
	Send    func(via peer.Incarnation, to Peer, p *Packet[M], first bool)
	Deliver func(from alg.Session, m M)
	// Stuck reports a peer that has taken no message for longer than its patience.
	Stuck func(alg.Session)
}

// Links is one session's links to all sessions, itself included.
type Links[M any] struct {
	cfg    Config[M]
	self   alg.Session
	byPeer map[alg.Session]*link[M]
	all    []*link[M] // in a fixed order, so that a run replays
	active []*link[M] // those that may have something to transmit
	toSelf []M
	packet Packet[M] // scratch
}

// New returns the links of a session. Those of session 0 drop all messages.
func New[M any](cfg Config[M], self alg.Session) *Links[M] {
	return &Links[M]{cfg: cfg, self: self, byPeer: make(map[alg.Session]*link[M])}
}

// Post queues a message, and reports whether it is bound for another session.
func (ls *Links[M]) Post(now peer.Time, to alg.Session, m M, tag Tag) bool {
	if to == ls.self && to != 0 {
		ls.toSelf = append(ls.toSelf, m)
	} else if l := ls.link(to); l != nil {
		l.push(now, m, tag, window*ls.cfg.PacketSize)
		ls.activate(l)
		return true
	}
	return false
}

func (ls *Links[M]) link(to alg.Session) *link[M] {
	l := ls.byPeer[to]
	if l == nil && ls.self != 0 {
		if p, ok := ls.cfg.Lookup(to); ok {
			l = newLink[M](p)
			ls.byPeer[to], ls.all = l, append(ls.all, l)
		}
	}
	return l
}

func (ls *Links[M]) activate(l *link[M]) {
	if !l.active {
		l.active, ls.active = true, append(ls.active, l)
	}
}

// Prune drops the links to dead sessions.
func (ls *Links[M]) Prune(live func(alg.Session) bool) {
	dead := func(l *link[M]) bool {
		if !live(l.Session) {
			delete(ls.byPeer, l.Session)
		}
		return ls.byPeer[l.Session] == nil
	}
	ls.all, ls.active = slices.DeleteFunc(ls.all, dead), slices.DeleteFunc(ls.active, dead)
}

// DeliverToSelf delivers what the session has sent itself, and reports whether there
// was anything.
func (ls *Links[M]) DeliverToSelf() bool {
	n := 0
	for ; n < len(ls.toSelf); n++ {
		ls.cfg.Deliver(ls.self, ls.toSelf[n])
	}
	ls.toSelf = dropFirst(ls.toSelf, n)
	return n > 0
}

// Pending reports whether Transmit may have anything to send.
func (ls *Links[M]) Pending() bool { return len(ls.active) > 0 }

// Transmit sends what has been queued, in as few packets as it can.
func (ls *Links[M]) Transmit(now peer.Time, version uint64) {
	ls.packet.From = ls.self
	for _, l := range ls.active {
		l.active = false
		for l.next(now, &ls.cfg, &ls.packet) {
			ls.cfg.Send(ls.route(l), l.Peer, &ls.packet, l.version < version)
			l.version = version
		}
	}
	ls.active = ls.active[:0]
}

// route goes through a third process while the peer is out of reach. If both ends
// reach a majority of the relays then one of them reaches both, and timeouts find it.
func (ls *Links[M]) route(l *link[M]) peer.Incarnation {
	if ls.cfg.Reachable(l.Incarnation) {
		return l.Incarnation
	}
	if !ls.cfg.Reachable(l.relay) {
		ls.nextRelay(l)
	}
	if l.relay == 0 {
		return l.Incarnation
	}
	return l.relay
}

// nextRelay tries the relays in turn, and then the direct way.
func (ls *Links[M]) nextRelay(l *link[M]) {
	relays := append(slices.DeleteFunc(ls.cfg.Relays(), func(r peer.Incarnation) bool { return r == l.Incarnation }), 0)
	l.relay = relays[(slices.Index(relays, l.relay)+1)%len(relays)]
}

// Retry schedules the acknowledgements that no message has carried, and a probe of each
// link that has waited too long for one.
func (ls *Links[M]) Retry(now peer.Time) {
	for _, l := range ls.all {
		if l.unacked > 0 {
			l.ackNow = true
			ls.activate(l)
		}
		if l.inFlight == 0 || now < l.timeoutAt {
			continue
		}
		if ls.cfg.Reachable(l.Incarnation) { // or else it is searching for a relay
			l.timeouts++
		}
		l.probe, l.timeoutAt = true, now+l.pace.timeout(l.Timeout, l.timeouts)
		ls.nextRelay(l)
		ls.activate(l)
		l.backlog.thin(window * ls.cfg.PacketSize)
		if now-l.movedAt > l.Patience {
			ls.cfg.Stuck(l.Session)
		}
	}
}

// Reconnected reports a new connection to a process. What went over an earlier one may
// have been lost.
func (ls *Links[M]) Reconnected(p peer.Incarnation) {
	for _, l := range ls.all {
		if l.Incarnation == p {
			l.rewind()
			ls.activate(l)
		}
	}
}

// Receive handles a packet, which came from its sender's process or through a relay.
func (ls *Links[M]) Receive(now peer.Time, via peer.Incarnation, p *Packet[M]) {
	l := ls.link(p.From)
	if l == nil || p.To != ls.self {
		return
	}
	if via != l.Incarnation {
		l.relay = via // it works one way, so it is the best guess for the other
	}
	l.acknowledge(now, p, window*ls.cfg.PacketSize)
	if len(l.queue) > l.inFlight {
		ls.activate(l)
	}
	gap := p.Offset > l.received && (len(p.Messages) > 0 || p.Urgent)
	if gap {
		l.gap = max(l.gap, p.Round)
	}
	for i, m := range p.Messages {
		if p.Offset+uint64(i) == l.received {
			l.received++
			ls.cfg.Deliver(p.From, m)
		}
	}
	// An acknowledgement that can wait rides on the next message, or goes with the next Retry.
	l.unacked += len(p.Messages)
	if gap || p.Urgent || l.unacked >= ls.cfg.PacketSize {
		l.ackNow = true
		ls.activate(l)
	}
}
