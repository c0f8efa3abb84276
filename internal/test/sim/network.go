package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// Network is how envelopes travel.
type Network struct {
	Delay  time.Duration // of every envelope
	Jitter time.Duration // up to this much more, which reorders them
	Loss   float64
	Repeat float64 // the chance of a second copy, up to a TTL later

	// Intercept sees each envelope that would arrive. It returns a further delay,
	// or Drop. It must not call a Node.
	Intercept func(from, to *Node, e *wire.Envelope) time.Duration

	limits  map[*Node]*limit
	cut     map[route]bool
	resetAt map[route]time.Duration
	encoder codec.Encoder[wire.Envelope]

	delivered []*parcel // to be used again: a node may keep only what an envelope points to
}

// Drop is what Intercept returns to lose an envelope.
const Drop time.Duration = -1

type route struct{ from, to *Node }

// A parcel is an envelope on its way.
type parcel struct {
	wire.Envelope
	from   *Node
	sentAt time.Duration
	size   int // in bytes, if it was encoded
}

// Cut silently loses all that one node sends to another.
func (w *World) Cut(from, to *Node) {
	w.logf("cut %s -> %s", from.ID, to.ID)
	if w.cut == nil {
		w.cut = make(map[route]bool)
	}
	w.cut[route{from, to}] = true
}

// Partition cuts the given nodes off from all others.
func (w *World) Partition(side ...*Node) {
	for _, a := range side {
		for _, b := range w.Nodes {
			if !slices.Contains(side, b) {
				w.Cut(a, b)
				w.Cut(b, a)
			}
		}
	}
}

// Heal undoes every cut.
func (w *World) Heal() {
	w.logf("heal")
	w.cut = nil
}

// Reset breaks the connection between two nodes, with all that is in flight on it,
// and makes a new one.
func (w *World) Reset(a, b *Node) {
	if a.proc == nil || b.proc == nil || a == b {
		return
	}
	w.logf("reset %s - %s", a.ID, b.ID)
	if w.resetAt == nil {
		w.resetAt = make(map[route]time.Duration)
	}
	for _, r := range []route{{a, b}, {b, a}} {
		w.resetAt[r] = w.now
		p, peer := r.from.proc, r.to.proc
		p.later(0, func() { p.Disconnected(peer.incarnation) })
		p.connect(peer)
	}
}

// connect tells p of a new connection, a round trip from now.
func (p *process) connect(peer *process) {
	if w := p.w; !w.cut[route{p.node, peer.node}] && !w.cut[route{peer.node, p.node}] {
		p.later(2*w.Delay, func() {
			p.Connected(peer.incarnation)
			if slices.Contains(p.kept, peer.node.Addr) {
				p.Dialled(peer.node.Addr, "")
			}
		})
	}
}

// Keep implements node.Host.
func (p *process) Keep(addrs []string) {
	old := p.kept
	p.kept = addrs
	for _, addr := range addrs {
		if peer := p.listener(addr); peer != nil && !slices.Contains(old, addr) {
			p.w.contact.disturb(p.node, peer.node) // it has only now learnt the address
			p.connect(peer)
		}
	}
}

func (p *process) listener(addr string) *process {
	if r := p.node.replica; r != nil {
		return r.dial(p.node, addr)
	}
	for _, n := range p.w.Nodes {
		if n.Addr == addr {
			return n.proc
		}
	}
	return nil
}

// Send implements node.Host.
func (p *process) Send(to wire.Address, e *wire.Envelope) {
	w := p.w
	peer := w.byIncarnation[to.Incarnation]
	if to.Incarnation == 0 && slices.Contains(p.kept, to.Addr) {
		peer = p.listener(to.Addr)
	}
	if peer == nil || peer.node.proc != peer || p.node.Client && peer.node.Client {
		if w.Wire {
			w.wrap(&Node{ID: p.node.ID}, &Node{}, e) // the driver would encode it, though no byte is sent
		}
		return
	}
	w.observe(e)
	delay := w.delay(p.node, peer.node, e)
	if delay == Drop {
		w.contact.noteEnvelope(p, peer, e, Drop)
		return
	}
	w.contact.noteEnvelope(p, peer, e, delay+w.queued(p.node, peer.node))
	w.carry(w.wrap(p.node, peer.node, e), peer, delay)
	if w.chance(w.Repeat) {
		w.carry(w.wrap(p.node, peer.node, e), peer, delay+w.upTo(w.TTL))
	}
}

// delay draws how long an envelope is on its way, or Drop.
func (w *World) delay(from, to *Node, e *wire.Envelope) time.Duration {
	if w.cut[route{from, to}] || w.chance(w.Loss) {
		return Drop
	}
	delay, more := w.Delay+w.upTo(w.Jitter), time.Duration(0)
	if w.Intercept != nil {
		more = w.Intercept(from, to, e)
	}
	if more == Drop {
		return Drop
	}
	return delay + more
}

func (w *World) wrap(from, to *Node, e *wire.Envelope) *parcel {
	p := w.emptyParcel()
	p.Envelope, p.from, p.sentAt, p.size = *e, from, w.now, 0
	if w.Wire || w.limits[from] != nil || w.limits[to] != nil {
		frame, err := w.encoder.Encode(e)
		if err == nil && w.Wire {
			err = codec.Unmarshal(frame, &p.Envelope)
		}
		if err != nil {
			w.failf("%s sent what the codec refuses: %v", from.ID, err)
		}
		p.size = len(frame)
		from.BytesSent += len(frame)
		to.BytesReceived += len(frame)
	}
	if !w.Wire && e.Data != nil {
		data := *e.Data
		data.Packet.Messages = slices.Clone(data.Packet.Messages)
		p.Data = &data
	}
	return p
}

func (w *World) emptyParcel() (p *parcel) {
	last := len(w.delivered) - 1
	if last < 0 {
		return new(parcel)
	}
	p, w.delivered = w.delivered[last], w.delivered[:last]
	return p
}

func (w *World) survives(p *parcel, to *Node) bool {
	at, reset := w.resetAt[route{p.from, to}]
	return !reset || p.sentAt > at
}
