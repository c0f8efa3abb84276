package group

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

const (
	// packetSize is the default of Config.Packet.
	packetSize = 256
	// patience is how many TTLs a live session may leave its link undrained.
	patience = 8
)

// A link delivers messages to one session once and in order, by go-back-N.
type link struct {
	peer Session

	queue    []Entry // not yet acknowledged; at most a window
	acked    uint64  // how many came before those
	sent     int     // how many of queue are in flight
	doubtful bool    // after a timeout, one packet at a time
	movedAt  Time    // when the oldest entry became so
	resendAt Time
	backlog  backlog

	received uint64
	owed     int // received and not yet acknowledged
	ackNow   bool

	relay    uint64 // the member to go through when the peer is out of reach
	viewSent uint64
	listed   bool // in links.busy
}

type links struct {
	linkTo map[alg.Session]*link
	all    []*link
	busy   []*link // may have something to transmit
	toSelf []Entry
	packet Packet // scratch
}

// window bounds the messages in flight on a link, and so how much lock traffic a
// heartbeat can ever queue behind.
func (g *Group) window() int { return 8 * g.cfg.Packet }

// Post queues a message to a session. It is dropped if either end is dead.
func (g *Group) Post(to alg.Session, m alg.Message) {
	if !g.joined {
		return
	}
	if to == g.session {
		g.toSelf = append(g.toSelf, Entry{g.view.Number, m})
	} else if l := g.link(to); l != nil {
		if len(l.queue) == 0 {
			l.movedAt = g.now
		}
		if e := (Entry{g.view.Number, m}); len(l.queue) < g.window() {
			l.queue = append(l.queue, e)
		} else {
			l.backlog.push(e)
		}
		g.posted++
		g.list(l)
	}
}

// Posted returns how many messages have been queued to other nodes.
func (g *Group) Posted() uint64 { return g.posted }

func (g *Group) deliverToSelf() {
	for i := 0; i < len(g.toSelf); i++ {
		g.tenant.Deliver(g.session, g.toSelf[i].View, g.toSelf[i].Message)
	}
	g.toSelf = emptied(g.toSelf)
}

// emptied keeps a small buffer for reuse and lets go of a large one.
func emptied(entries []Entry) []Entry {
	if cap(entries) > packetSize {
		return nil
	}
	clear(entries)
	return entries[:0]
}

func (g *Group) link(to alg.Session) *link {
	l := g.linkTo[to]
	if l == nil {
		if s := g.view.Session(to); s != nil && s.Run != g.cfg.Run { // not an ended one of ours
			l = &link{peer: *s}
			g.linkTo[to], g.all = l, append(g.all, l)
		}
	}
	return l
}

func (g *Group) list(l *link) {
	if !l.listed {
		l.listed, g.busy = true, append(g.busy, l)
	}
}

func (g *Group) pruneLinks() {
	dead := func(l *link) bool { return !g.view.Has(l.peer.ID) }
	for _, l := range g.all {
		if dead(l) {
			delete(g.linkTo, l.peer.ID)
		}
	}
	g.all, g.busy = slices.DeleteFunc(g.all, dead), slices.DeleteFunc(g.busy, dead)
}

// Untransmitted reports whether Transmit may have anything to send.
func (g *Group) Untransmitted() bool { return len(g.busy) > 0 }

// Transmit ends a step. It sends what the step has queued, in as few packets as
// it can.
func (g *Group) Transmit() {
	for _, l := range g.busy {
		l.listed = false
		limit := len(l.queue)
		if l.doubtful {
			limit = min(limit, g.cfg.Packet)
		}
		for l.sent < limit || l.ackNow {
			g.transmit(l, min(limit, l.sent+g.cfg.Packet))
		}
	}
	g.busy = g.busy[:0]
}

func (g *Group) transmit(l *link, end int) {
	end = max(end, l.sent)
	g.packet = Packet{
		From: g.session, To: l.peer.ID, ToRun: l.peer.Run, View: g.view.Number, Clock: g.clock,
		Ack: l.received, Offset: l.acked + uint64(l.sent), Entries: l.queue[l.sent:end],
	}
	if l.peer.Disk == 0 && l.viewSent < g.view.Number {
		g.packet.News, l.viewSent = g.viewFor(l.peer.Run, 0), g.view.Number
	}
	if l.sent == 0 {
		g.expectAck(l)
	}
	l.sent, l.owed, l.ackNow = end, 0, false
	g.send(Address{Run: g.route(l)}, Envelope{Packet: &g.packet})
}

// expectAck allows for the peer, which may wait for its next tick to answer.
func (g *Group) expectAck(l *link) { l.resendAt = g.now + tick(l.peer.TTL) + 2*tick(g.cfg.TTL) }

// route goes through a third member while the peer is out of reach. If both
// ends reach a majority then some member reaches both, and timeouts find it.
func (g *Group) route(l *link) uint64 {
	if g.isNear(g.byRun[l.peer.Run]) {
		return l.peer.Run
	}
	if !g.isNear(g.byRun[l.relay]) {
		g.nextRelay(l)
	}
	if l.relay == 0 {
		return l.peer.Run
	}
	return l.relay
}

// nextRelay tries the reachable members in turn, and then the direct way.
func (g *Group) nextRelay(l *link) {
	passed := !g.isNear(g.byRun[l.relay])
	for _, m := range g.view.Members {
		c := g.byDisk[m.Disk]
		if !g.isNear(c) || c.run == g.cfg.Run || c.run == l.peer.Run {
			continue
		}
		if passed {
			l.relay = c.run
			return
		}
		passed = c.run == l.relay
	}
	l.relay = 0
}

func (g *Group) retryLinks() {
	for _, l := range g.all {
		if l.owed > 0 {
			l.ackNow = true
			g.list(l)
		}
		if l.sent == 0 || g.now < l.resendAt {
			continue
		}
		g.nextRelay(l)
		g.rewind(l)
		l.backlog.thin(g.window())
		if g.Votes() && g.now-l.movedAt > patience*max(g.cfg.TTL, l.peer.TTL) {
			g.take(Order{Kind: Evict, ID: l.peer.Node, Basis: l.peer.Joined}) // or the queue grows for ever
		}
	}
}

func (g *Group) rewind(l *link) {
	l.sent, l.doubtful, l.viewSent = 0, true, 0
	g.list(l)
}

// Connected reports a new connection to a process. What went over an earlier one
// may have been lost.
func (g *Group) Connected(run uint64) {
	for _, l := range g.all {
		if l.peer.Run == run {
			g.rewind(l)
		}
	}
}

func (g *Group) onPacket(e *Envelope) {
	p := e.Packet
	if p.ToRun != g.cfg.Run {
		g.forward(e)
		return
	}
	if p.News != nil && g.cfg.Disk == 0 && g.view.Number > 0 {
		g.install(p.News)
	}
	if p.View > g.view.Number {
		g.postpone(e)
		return
	}
	if !g.joined || p.To != g.session {
		return
	}
	l := g.link(p.From)
	if l == nil || !p.Relayed && e.Run != l.peer.Run || p.Relayed && !g.view.Votes(e.Disk) {
		return
	}
	if p.Relayed {
		l.relay = e.Run // it works one way, so it is the best guess for the other
	}
	g.witness(p.Clock)
	g.onAck(l, p.Ack)
	for i, entry := range p.Entries {
		if p.Offset+uint64(i) == l.received {
			l.received++
			g.tenant.Deliver(p.From, entry.View, entry.Message)
		}
	}
	// Otherwise the acknowledgement rides on the next message, or the next tick.
	if l.owed += len(p.Entries); l.owed >= g.cfg.Packet {
		l.ackNow = true
		g.list(l)
	}
}

// forward relays a packet, and so vouches for its sender.
func (g *Group) forward(e *Envelope) {
	p := e.Packet
	if p.Relayed || g.cfg.Disk == 0 || e.Cluster != g.view.Cluster || !owns(e.Run, p.From) || p.News != nil && !g.view.Votes(e.Disk) {
		return
	}
	if _, ok := weigh(e); ok {
		p.Relayed = true
		g.send(Address{Run: p.ToRun}, Envelope{Packet: p})
	}
}

func (g *Group) onAck(l *link, ack uint64) {
	if ack <= l.acked || ack-l.acked > uint64(len(l.queue)) {
		return
	}
	n := int(ack - l.acked)
	l.acked, l.sent, l.doubtful, l.movedAt = ack, max(l.sent-n, 0), false, g.now
	g.expectAck(l)
	switch {
	case n == len(l.queue):
		l.queue = emptied(l.queue)
	case len(l.queue) <= packetSize:
		l.queue = slices.Delete(l.queue, 0, n)
	default:
		clear(l.queue[:n])
		l.queue = l.queue[n:]
	}
	if l.queue = l.backlog.refill(l.queue, g.window()); len(l.queue) > 0 {
		g.list(l)
	}
}
