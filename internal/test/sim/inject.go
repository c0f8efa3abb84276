package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/message"
)

// maxFlurry is far more events than any one frame or heartbeat leads to.
const maxFlurry = 100_000

// Inject sends a running node a frame that the test has made, which may name any sender.
// It takes the network's Delay, and no fault touches it.
func (w *World) Inject(to *Node, frame []byte) {
	p := w.emptyParcel()
	if err := codec.Unmarshal(frame, &p.Envelope); err != nil {
		w.failf("the frame for %s is unreadable: %v", to.ID, err)
		return
	}
	w.forged = true
	// A stranger may join a view, where the checks see it as a process that has died.
	if from := p.From.Incarnation; w.byIncarnation[from] == nil {
		w.byIncarnation[from] = &process{w: w, node: &Node{ID: "stranger", Client: true, w: w}, incarnation: from}
	}
	w.events.push(event{at: w.now + w.Delay, to: to.proc, parcel: p})
}

// Post makes a running node send a message over its link to another. No part of the service
// has sent it, so it need not keep their rules. What follows from it is checked as usual.
func (n *Node) Post(to *Node, m message.Message) {
	p, session := n.proc, to.proc.Session()
	p.do(func() {
		m.View = p.View().Number
		p.Base().Post(session, message.Encode(m), link.Tag{})
	})
}

// Messages returns those of the service that an envelope carries over a link.
func Messages(e *wire.Envelope) (messages []message.Message) {
	if e.Data != nil {
		for _, data := range e.Data.Packet.Messages {
			messages = append(messages, message.Decode(data))
		}
	}
	return messages
}

// EndLease moves a running node's clock to the end of its lease, as a suspension does.
func (n *Node) EndLease() {
	p := n.proc
	p.jumped, p.unfitAt = p.jumped+max(p.Deadline()-p.clock(), 0), n.w.now
}

// Drain is Run for a network with no Delay, on which messages that went round for ever
// would keep time from passing. It fails the world instead.
func (w *World) Drain(d time.Duration) {
	events := 0
	if w.Until(d, func() bool { events++; return events > maxFlurry }) {
		w.failf("messages go round for ever")
	}
}
