package peerlock

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/wire"
)

// step runs one step of the machine on the calling goroutine, with event in the
// middle. There is no event loop to hand over to. Nothing in a step may block or
// call users' code.
func (n *Node) step(event func()) {
	n.stepLocked(false, event)
	n.mesh.Flush()
}

// callStep is step for Lock and Unlock, of which there may be thousands at once.
// They pass a gate first, so that a heartbeat waits for the mutex behind one of
// them and not all.
func (n *Node) callStep(unlocking bool, event func()) {
	n.gate.Lock()
	// Another call is likely to follow an Unlock, or a grant to another caller.
	n.stepLocked(unlocking || n.waking.Load() > 0, event)
	n.gate.Unlock()
	n.mesh.Flush()
}

// stepLocked leaves its messages to a later step if more are coming, so that all
// share a packet.
func (n *Node) stepLocked(moreComing bool, event func()) {
	n.mu.Lock()
	defer n.finishStep()
	g := n.machine.Group
	if !n.halted {
		n.machine.Advance(n.clock.Now())
	}
	event()
	switch n.settle(); {
	case n.halted || !g.Untransmitted():
	case moreComing:
		signal(n.sends)
	default:
		g.Transmit()
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// finishStep turns a broken invariant into a stopped node, not a crashed host.
func (n *Node) finishStep() {
	if r := recover(); r != nil && !n.halted {
		n.report(slog.LevelError, "stopping on an internal error; please report it", slog.String("panic", fmt.Sprint(r)), slog.String("stack", string(debug.Stack())))
		n.machine.Abort(fmt.Errorf("%w: internal error, please report it: %v", ErrClosed, r))
		n.halt()
	}
	n.mu.Unlock()
}

// settle lets the machine do what is due, and acts on the result.
func (n *Node) settle() {
	if n.halted {
		return
	}
	m := n.machine
	m.Settle()
	n.deadline.Store(int64(m.Group.Deadline()))
	if ready := m.Group.Ready(); ready != n.ready || m.Stopped() != nil {
		n.ready = ready
		n.notify()
	}
	if m.CommitReady() {
		signal(n.commits)
	}
	if wake := m.Group.Wake(); wake < n.wakeAt {
		n.wakeAt = wake
		n.timer.Reset(wake - m.Group.Now())
	}
	if m.Closed() {
		n.halt()
	}
}

func (n *Node) halt() {
	n.halted, n.ready = true, false
	n.deadline.Store(0)
	n.notify()
	close(n.finished)
}

// run keeps time until the machine has closed, then releases everything.
func (n *Node) run() {
	var helpers sync.WaitGroup
	var storeErr error
	if n.store != nil {
		helpers.Go(func() { storeErr = n.writeStore() })
	}
	helpers.Go(n.writeLog)
	for running := true; running; {
		select {
		case <-n.timer.C:
			n.step(func() {
				n.wakeAt = 1<<63 - 1
				n.watch()
			})
		case <-n.sends:
			runtime.Gosched() // to the callers that are ready to run
			n.step(func() {})
		case <-n.finished:
			running = false
		}
	}
	n.timer.Stop()
	meshErr := n.mesh.Close()
	helpers.Wait()
	n.closeErr = errors.Join(meshErr, storeErr)
	close(n.done)
}

// host is a Node as the machine and the mesh see it.
type host Node

// event runs a step for the mesh, which may still call after the machine has closed.
func (h *host) event(handle func(*group.Group)) {
	(*Node)(h).step(func() {
		if !h.halted {
			handle(h.machine.Group)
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
		h.stats.BadFrames += uint64(len(frames) - len(in.envelopes))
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
		(*Node)(h).reportDial(addr, err)
		if err != nil {
			g.Dialled(addr, err.Error())
		} else {
			g.Dialled(addr, "")
		}
	})
}
