// Package link turns packets, which may be lost, repeated or reordered, into the
// channels that the textbook algorithms assume.
//
// It guarantees that messages from one session to another arrive once and in order, by
// go-back-N, for as long as both live and some process reaches both. It assumes that a
// session's ID is never used again, and gives messages no meaning.
//
// Packets travel over streams, where one that is late is rarely lost. So a timeout only
// sends an empty packet after the others. Messages are sent again when the receiver
// reports a gap, or the stream is replaced.
package link

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// overhead is about the bytes that a packet takes on the wire besides its messages.
const overhead = 96

// A Packet carries some of a link's messages, and acknowledges those of the other direction.
type Packet[M any] struct {
	From, To alg.Session
	Ack      uint64 // how many messages From has received
	Offset   uint64 // how many it sent before these
	Messages []M

	Urgent bool   // From is waiting for the acknowledgement
	Round  uint64 // counts from 1, and rises each time that From goes back
	Gap    uint64 // the Round of a packet that From got while it lacked an earlier one
}

// A Peer is the far end of a link.
type Peer struct {
	Session alg.Session
	peer.Process
	Timeout  time.Duration // the least wait for an acknowledgement
	Patience time.Duration // before a link that makes no progress is reported as stuck
	Delay    time.Duration // the round trip that the link's own traffic may cause
	Burst    int           // the bytes that it may send before it has measured that
}

// A link is both directions between this session and one other.
type link[M any] struct {
	Peer
	pace pace

	queue   []M    // not yet acknowledged; at most a window
	acked   uint64 // how many came before those
	sent    uint64 // how many have ever been sent
	backlog backlog[M]
	movedAt peer.Time

	round    uint64
	flight   []departure // the packets of this round that are not yet acknowledged
	inFlight int         // their messages, with which queue begins
	bytes    int         // and their size

	timeoutAt peer.Time
	timeouts  int  // since the peer last answered
	probe     bool // an urgent packet is due, be it empty

	received uint64
	unacked  int    // how many of those the peer has not been told of
	gap      uint64 // to report
	ackNow   bool

	relay   peer.Incarnation // to go through while the peer is out of reach
	version uint64           // the newest that it has carried since it last lost a packet
	active  bool             // it is in Links.active
}

// A departure is the record of a packet in flight.
type departure struct {
	at     peer.Time
	end    uint64 // the acknowledgement that covers it
	bytes  int
	flight int  // the bytes in flight once it had left
	repeat bool // so an acknowledgement may be for an earlier copy, and measures nothing
}

func newLink[M any](p Peer) *link[M] {
	return &link[M]{Peer: p, pace: newPace(p.Delay, p.Burst), round: 1}
}

func (l *link[M]) push(now peer.Time, m M, tag Tag, window int) {
	if len(l.queue) == 0 {
		if now-l.movedAt >= 2*l.pace.shortest {
			l.pace.restart()
		}
		l.movedAt = now
	}
	if len(l.queue) < window {
		l.queue = append(l.queue, m)
	} else {
		l.backlog.push(tagged[M]{tag, m})
	}
}

// next fills in the next packet, and reports whether one is due.
func (l *link[M]) next(now peer.Time, cfg *Config[M], p *Packet[M]) bool {
	messages, bytes := l.sendable(cfg)
	if len(messages) == 0 && !l.ackNow && !l.probe {
		return false
	}
	p.To, p.Ack, p.Offset, p.Messages = l.Session, l.received, l.acked+uint64(l.inFlight), messages
	p.Urgent, p.Round, p.Gap = l.probe, l.round, l.gap
	l.unacked, l.gap, l.ackNow, l.probe = 0, 0, false, false
	if len(messages) > 0 {
		if l.inFlight == 0 {
			l.timeoutAt = now + l.pace.timeout(l.Timeout, l.timeouts)
		}
		end := p.Offset + uint64(len(messages))
		l.inFlight, l.bytes = l.inFlight+len(messages), l.bytes+bytes
		l.flight = append(l.flight, departure{at: now, end: end, bytes: bytes, flight: l.bytes, repeat: end <= l.sent})
		l.sent = max(l.sent, end)
		p.Urgent = p.Urgent || l.bytes >= l.pace.window/2
	}
	return true
}

// sendable returns the messages that may go in the next packet, and its size. A packet
// takes up to half of the window, so that one travels while another is acknowledged. It
// waits for a quarter to be free, or else packets would get ever smaller.
func (l *link[M]) sendable(cfg *Config[M]) (messages []M, bytes int) {
	room := min(l.pace.window-l.bytes, l.pace.window/2)
	if room < l.pace.window/4 {
		return nil, 0
	}
	waiting, n := l.queue[l.inFlight:], 0
	for bytes = overhead; n < min(len(waiting), cfg.PacketSize) && bytes < room; n++ {
		bytes += cfg.Size(&waiting[n])
	}
	return waiting[:n], bytes
}

// rewind takes all that is in flight to be lost.
func (l *link[M]) rewind() {
	l.round++
	l.flight, l.inFlight, l.bytes, l.timeouts, l.version = nil, 0, 0, 0, 0
	l.pace.restart()
}

// acknowledge takes what a packet says about the messages that this end has sent.
func (l *link[M]) acknowledge(now peer.Time, p *Packet[M], window int) {
	if p.Ack > l.acked && p.Ack <= l.sent {
		n := int(p.Ack - l.acked)
		l.acked, l.inFlight, l.timeouts, l.movedAt = p.Ack, max(l.inFlight-n, 0), 0, now
		l.queue = l.backlog.refill(dropFirst(l.queue, n), window)
		l.land(now)
		l.timeoutAt = now + l.pace.timeout(l.Timeout, 0)
	}
	// One loss makes a gap before every later packet of its round, and counts once.
	if p.Gap == l.round && p.Ack == l.acked {
		l.rewind()
	}
}

// land takes the acknowledged packets out of flight, and measures by the last.
func (l *link[M]) land(now peer.Time) {
	n := 0
	for ; n < len(l.flight) && l.flight[n].end <= l.acked; n++ {
		l.bytes -= l.flight[n].bytes
	}
	if n > 0 && !l.flight[n-1].repeat {
		l.pace.measure(now-l.flight[n-1].at, l.flight[n-1].flight)
	}
	l.flight = dropFirst(l.flight, n)
}

// dropFirst keeps a small buffer for reuse, and lets go of a large one.
func dropFirst[M any](queue []M, n int) []M {
	switch {
	case n == len(queue) && cap(queue) > blockSize:
		return nil
	case len(queue) <= blockSize:
		return slices.Delete(queue, 0, n)
	}
	clear(queue[:n])
	return queue[n:]
}
