package driver

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/internal/node"
)

// step runs one step of the machine on the calling goroutine. There is no event loop to
// hand over to. Nothing in a step may block or call users' code.
func (d *Driver) step(event func()) {
	outgoing := d.takeStep(false, event)
	outgoing.Flush()
}

// callStep is step for Lock and Unlock, of which there may be thousands at once. They
// pass a gate first, so that a heartbeat waits for the mutex behind one of them and not all.
// An event whose caller awaits no answer, such as an Unlock, gathers its messages to share the next step's packets.
func (d *Driver) callStep(gather bool, event func()) {
	d.gate.Lock()
	// Another call is also likely to follow a grant to another caller.
	outgoing := d.takeStep(gather || d.waking.Load() > 0, event)
	d.gate.Unlock()
	outgoing.Flush()
}

// takeStep returns what the step has sent, which the caller must flush once it holds up no other step.
func (d *Driver) takeStep(gather bool, event func()) (outgoing mesh.Batch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runMachine(gather, event)
	outgoing, d.outgoing = d.outgoing, mesh.Batch{}
	return outgoing
}

func (d *Driver) runMachine(gather bool, event func()) {
	pending := event != nil
	once := func() {
		if pending {
			pending = false
			event()
		}
	}
	defer func() {
		defer d.stopOnPanic()
		once() // if a panic came first, so that the event finds the node stopped
	}()
	defer d.stopOnPanic()

	o := d.node.Step(node.Step{Now: d.clock.Now(), Event: once, Gather: gather})
	d.leadership.review(d.node)
	if o.Closed {
		d.halt()
		return
	}
	d.deadline.Store(int64(d.node.Deadline()))
	if ready := d.node.Ready(); ready != d.ready {
		d.ready = ready
		d.changed.raise()
	}
	if d.node.Stopped() != nil {
		d.stop()
	}
	d.hosting.watch(d.node)
	d.monitor.Stepped()
	if o.Behind || o.Gathered {
		select {
		case d.stepDue <- struct{}{}:
		default:
		}
	}
	if o.Wake < d.wakeAt {
		d.wakeAt = o.Wake
		d.timer.Reset(o.Wake - d.node.Now())
	}
}

// stopOnPanic turns a broken invariant into a stopped node, not a crashed host.
func (d *Driver) stopOnPanic() {
	if r := recover(); r != nil && !d.halted {
		d.monitor.Log(slog.LevelError, "stopping on an internal error; please report it",
			slog.String("panic", fmt.Sprint(r)), slog.String("stack", string(debug.Stack())))
		d.halt()
		defer d.stopOnPanic() // Abort may trip over the same fault
		defer d.leadership.review(d.node)
		d.node.Abort(fmt.Errorf("%w: internal error, please report it: %v", errs.ErrClosed, r))
	}
}

func (d *Driver) halt() {
	if !d.halted {
		d.halted, d.ready = true, false
		d.deadline.Store(0)
		d.stop()
		d.finish()
	}
}

// stop fails the calls that await anything.
func (d *Driver) stop() {
	if !isClosed(d.stopping) {
		close(d.stopping)
	}
}
