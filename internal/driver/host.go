package driver

import (
	"sync"

	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/wire"
)

// host is a Driver as the machine and the mesh see it.
type host Driver

// event runs a step for the mesh, which may still call after the machine has closed.
func (h *host) event(handle func(*group.Group)) {
	(*Driver)(h).Step(func() {
		if !h.halted {
			handle(h.Machine.Group)
		}
	})
}

func (h *host) Send(to group.Address, e *group.Envelope) {
	frame, err := h.encoder.Encode(e)
	switch {
	case err != nil:
		panic(err) // the limits on views and packets keep every envelope encodable
	case to.Run != 0:
		h.mesh.Send(to.Run, frame)
	default:
		h.mesh.SendTo(to.Addr, frame)
	}
}

func (h *host) LeaderChanged(l core.Leader) { h.hooks.LeaderChanged(l) }

func (h *host) Keep(addrs []string) { h.mesh.Keep(addrs) }

// An inbox decodes frames outside the mutex.
type inbox struct {
	decoder   wire.Decoder
	envelopes []group.Envelope
}

var inboxes = sync.Pool{New: func() any { return new(inbox) }}

// Frames takes all that one read brought in one step, so that the answers share
// packets and commits.
func (h *host) Frames(from uint64, frames [][]byte) {
	in := inboxes.Get().(*inbox)
	for _, frame := range frames {
		in.envelopes = append(in.envelopes, group.Envelope{})
		if last := len(in.envelopes) - 1; in.decoder.Decode(frame, &in.envelopes[last]) != nil || in.envelopes[last].Run != from {
			in.envelopes[last] = group.Envelope{}
			in.envelopes = in.envelopes[:last]
		}
	}
	h.event(func(g *group.Group) {
		h.BadFrames += uint64(len(frames) - len(in.envelopes))
		for i := range in.envelopes {
			g.Receive(&in.envelopes[i])
		}
	})
	clear(in.envelopes)
	in.envelopes = in.envelopes[:0]
	inboxes.Put(in)
}

func (h *host) Up(run uint64)   { h.event(func(g *group.Group) { g.Connected(run) }) }
func (h *host) Down(run uint64) { h.event(func(g *group.Group) { g.Disconnected(run) }) }

func (h *host) Trouble(addr string, err error) {
	h.event(func(g *group.Group) {
		(*Driver)(h).reportDial(addr, err)
		if err != nil {
			g.Dialled(addr, err.Error())
		} else {
			g.Dialled(addr, "")
		}
	})
}
