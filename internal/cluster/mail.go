package cluster

import (
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// These bound the envelopes that wait for a view. The excess is sent again.
const (
	maxFuture      = 256
	maxFutureBytes = 4 << 20
)

// mail sends a node's envelopes, and keeps those that it can't handle yet.
type mail struct {
	network Network
	self    peer.Incarnation
	peers   *detector.Detector[membership.Profile]
	stamp   func(*wire.Envelope) // fills in what an envelope says about its sender
	deaf    bool                 // see [Faults]

	out         wire.Envelope   // scratch
	own         []wire.Envelope // from this process to itself
	future      []wire.Envelope // from views that it does not have yet
	futureBytes int
}

func (m *mail) send(to wire.Address, e wire.Envelope) {
	m.out = e
	m.stamp(&m.out)
	if to.Incarnation == m.self {
		m.own = append(m.own, m.out)
	} else {
		m.network.Send(to, &m.out)
	}
}

func (m *mail) sendTo(to peer.Incarnation, e wire.Envelope) { m.send(wire.Address{Incarnation: to}, e) }

// broadcast sends to the voters that are heard from, this one included.
func (m *mail) broadcast(to peer.Voters, e wire.Envelope) {
	for _, s := range to {
		if c, ok := m.peers.With(s); ok {
			m.sendTo(c.Incarnation, e)
		}
	}
}

// receiveOwn hands over what the node has sent itself, and reports whether there was any.
func (m *mail) receiveOwn(route func(*wire.Envelope)) bool {
	i := 0
	for ; i < len(m.own); i++ {
		route(&m.own[i])
	}
	m.own = m.own[:0]
	return i > 0
}

// postpone keeps an envelope for takePostponed, and reports whether none was waiting.
func (m *mail) postpone(e *wire.Envelope) (first bool) {
	first = len(m.future) == 0
	if size, ok := encodedSize(e); ok {
		m.futureBytes += size
		if len(m.future) == maxFuture || m.futureBytes > maxFutureBytes {
			m.future, m.futureBytes = nil, size
		}
		m.future = append(m.future, *e)
	}
	return first
}

func (m *mail) takePostponed() (future []wire.Envelope) {
	future, m.future, m.futureBytes = m.future, nil, 0
	return future
}

// encodedSize returns the size of an envelope as this node would send it, and whether it
// could. What a peer has sent may be too large, since it can leave fields out.
func encodedSize(e *wire.Envelope) (size int, ok bool) {
	data, err := codec.Marshal(e)
	return len(data), err == nil
}
