package driver

import (
	"errors"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/store"
)

// A host carries out the machine's effects, within a step.
type host struct {
	driver  *Driver
	encoder codec.Encoder[wire.Envelope]
}

func (h *host) Send(to wire.Address, e *wire.Envelope) {
	frame, err := h.encoder.Encode(e)
	switch {
	case err != nil:
		panic(err) // the limits on views and packets keep every envelope encodable
	case to.Incarnation != 0:
		h.driver.mesh.Send(&h.driver.outgoing, uint64(to.Incarnation), frame)
	default:
		h.driver.mesh.SendTo(to.Addr, frame)
	}
}

func (h *host) Keep(addrs []string) { h.driver.mesh.Keep(addrs) }

func (h *host) LeaderChanged(l service.Leader) {
	if d := h.driver; d.leadership.follow(d.node, l) {
		if l.Term != 0 {
			d.monitor.Stats.LeaderChanges++
		}
		d.changed.raise()
	}
}

// Commit never blocks, because only one commit is in flight.
func (h *host) Commit(changes []store.Record) { h.driver.disk.commits <- changes }

// A receiver turns the mesh's news into steps.
type receiver struct{ driver *Driver }

// step drops an event that comes after the machine has closed.
func (r receiver) step(event func(*Driver)) {
	r.driver.step(func() {
		if !r.driver.halted {
			event(r.driver)
		}
	})
}

// Frames takes all that one read brought in one step, so that the answers share
// packets and commits.
func (r receiver) Frames(from uint64, frames [][]byte) {
	envelopes, good := make([]wire.Envelope, len(frames)), 0
	for _, frame := range frames { // outside the mutex
		if e := &envelopes[good]; codec.Unmarshal(frame, e) == nil && uint64(e.From.Incarnation) == from {
			good++
		}
	}
	r.step(func(d *Driver) {
		d.monitor.Stats.BadFrames += uint64(len(frames) - good)
		for i := range good {
			d.node.Receive(&envelopes[i])
		}
	})
}

func (r receiver) Up(p uint64) { r.step(func(d *Driver) { d.node.Connected(peer.Incarnation(p)) }) }
func (r receiver) Down(p uint64) {
	r.step(func(d *Driver) { d.node.Disconnected(peer.Incarnation(p)) })
}

func (r receiver) Trouble(addr string, err error) {
	r.step(func(d *Driver) {
		d.monitor.Dialled(addr, err)
		if errors.Is(err, mesh.ErrReplica) {
			d.hosting.foundReplica()
		}
		if err != nil {
			d.node.Dialled(addr, err.Error())
		} else {
			d.node.Dialled(addr, "")
		}
	})
}
