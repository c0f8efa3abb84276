package driver

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/node"
)

// step runs one step of the machine on the calling goroutine. There is no event loop to
// hand over to. Nothing in a step may block or call users' code.
func (d *Driver) step(event func()) { d.takeStep(false, event) }

// callStep is step for Lock and Unlock, of which there may be thousands at once. They
// pass a gate first, so that a heartbeat waits for the mutex behind one of them and not all.
func (d *Driver) callStep(unlocking bool, event func()) {
	d.gate.Lock()
	defer d.gate.Unlock()
	// Another call is likely to follow an Unlock, or a grant to another caller.
	d.takeStep(unlocking || d.waking.Load() > 0, event)
}

func (d *Driver) takeStep(gather bool, event func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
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
	if o.Closed {
		d.halt()
		return
	}
	d.deadline.Store(int64(d.node.Deadline()))
	if ready := d.node.Ready(); ready != d.ready || d.node.Stopped() != nil {
		d.ready = ready
		d.notify()
	}
	d.hosting.watch(d.node)
	d.monitor.watchView(d.node)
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
		d.monitor.report(slog.LevelError, "stopping on an internal error; please report it", slog.String("panic", fmt.Sprint(r)), slog.String("stack", string(debug.Stack())))
		d.halt()
		defer d.stopOnPanic() // Abort may trip over the same fault
		d.node.Abort(fmt.Errorf("%w: internal error, please report it: %v", errs.ErrClosed, r))
	}
}

func (d *Driver) halt() {
	if !d.halted {
		d.halted, d.ready = true, false
		d.deadline.Store(0)
		d.notify()
		close(d.finished)
	}
}

// await waits until cond, which runs within a step, reports true.
func (d *Driver) await(ctx context.Context, cond func() bool) (err error) {
	for {
		changed, over := d.finished, false // as they stay if the step panics
		ended := ctx.Err()                 // not within the step: a lock's context may take one
		d.step(func() {
			switch err = d.node.Stopped(); {
			case err != nil || cond():
			case ended != nil:
				err = d.whyWaiting("", ended)
			default:
				if d.changed == nil {
					d.changed = make(chan struct{})
				}
				changed = d.changed
				return
			}
			over = true
		})
		if over {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// ask starts an operation of the machine, and waits for its result.
func ask[T any](ctx context.Context, d *Driver, start func(done func(T)) (cancel func())) (result T, err error) {
	var cancel func()
	answered := false
	d.step(func() {
		cancel = start(func(r T) {
			result, answered = r, true
			d.notify()
		})
	})
	err = d.await(ctx, func() bool { return answered })
	if d.step(cancel); answered {
		return result, nil // even if the node has stopped since, having removed itself
	}
	return result, err
}

// notify wakes all who await.
func (d *Driver) notify() {
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// whyWaiting returns the error for a call whose context has ended, within a step. The
// name is that of its lock, if it has one.
func (d *Driver) whyWaiting(name string, ended error) error {
	if problem := d.hosting.explain(d.node.Problem()); problem != "" {
		return fmt.Errorf("%w: %s: %w", errs.ErrNoQuorum, problem, ended)
	}
	if holdup, _ := d.node.Service.Holdup(name); holdup.Why != "" {
		return fmt.Errorf("peerlock: %s: %w", holdup.Why, ended)
	}
	return ended
}
