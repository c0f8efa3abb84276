package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/monitor"
	"github.com/peerlock/peerlock/internal/service"
)

// A Hold is one call for a lock, and then the lock.
type Hold struct {
	Tenure
	call    service.Call
	decided chan struct{} // closed when the machine has granted or refused it
	token   int64
	record  monitor.Call
	wanted  atomic.Pointer[chan struct{}] // made on demand

	traceEnd func(error) // nil without a tracer; only its first call counts
}

// A Handle is the caller's reference to a Hold. The node keeps none for long, so that it can
// notice when the caller has dropped it.
type Handle struct {
	*Hold
	Ctx context.Context // the call's, with what a tracer has added; the parent for [Tenure.Context]
}

// WhenDropped implements [monitor.Handle].
func (h *Handle) WhenDropped(f func()) (stop func()) {
	return runtime.AddCleanup(h, func(f func()) { f() }, f).Stop
}

// Acquire waits for a lock.
func (d *Driver) Acquire(ctx context.Context, r Request) (h *Handle, err error) {
	if d.config.Tracer != nil && r.Kind != Role { // a term is too long for a span
		h, err = d.acquireTraced(ctx, r)
	} else {
		h, err = d.acquire(ctx, r)
	}
	if errors.Is(err, errs.ErrDeadlock) {
		d.callStep(false, func() { d.monitor.Stats.Deadlocks++ })
	}
	return h, err
}

func (d *Driver) acquire(ctx context.Context, r Request) (*Handle, error) {
	label := labelOf(ctx)
	if err := cmp.Or(r.check(), checkLabel(label)); err != nil {
		return nil, err
	}
	outer := enclosing(ctx)
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		h := &Hold{Tenure: Tenure{driver: d}, decided: make(chan struct{})}
		handle := &Handle{h, ctx}
		h.nesting, h.call = nesting{hold: h}, r.call(label, h)
		d.callStep(false, func() {
			d.monitor.Asked(&h.record, &h.call, handle)
			d.node.Service.Lock(&h.call, d.under(outer)...)
		})
		h.waitForGrant(ctx)
		if h.token != 0 {
			d.waking.Add(-1)
		}
		// The process may have been paused since the grant.
		switch err := h.Err(); {
		case err == nil:
			return handle, nil
		case h.token == 0:
			return nil, err
		}
		_ = h.Unlock() // so that Close does not wait for it
	}
}

// waitForGrant returns when the call is decided, and ends it if ctx ends first. Shortly before a
// deadline it asks who is in the way, for the error to name.
func (h *Hold) waitForGrant(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		defer time.AfterFunc(left-min(left/2, monitor.Notice), h.inquire).Stop()
	}
	h.driver.wait(ctx, h.decided, h.giveUp)
}

func (h *Hold) inquire() {
	h.driver.callStep(false, func() { h.driver.node.Service.Inquire(&h.call) })
}

// giveUp withdraws a call whose context has ended, within a step.
func (h *Hold) giveUp(ended error) {
	d := h.driver
	blocker := d.node.Service.Blocker(&h.call)
	d.node.Service.Unlock(&h.call)
	if errors.Is(ended, context.DeadlineExceeded) {
		d.monitor.TimedOut(&h.record)
	}
	d.monitor.Ended(&h.record, ended)
	why := d.whyWaiting(service.Key(blocker.Kind, blocker.Name), ended)
	h.end(fmt.Errorf("%w, waiting for %s", why, describe(blocker)))
}

func describe(blocker service.Holder) string {
	text := fmt.Sprintf("the %v %q", blocker.Kind, blocker.Name)
	if blocker.Token != 0 {
		text += fmt.Sprintf(", last seen held by %q", blocker.ID)
	}
	if blocker.Label != "" {
		text += fmt.Sprintf(" for %q", blocker.Label)
	}
	return text
}

// Token returns the fencing token.
func (h *Hold) Token() int64 { return h.token }

// Unlock releases the lock, and returns why it had already ended, if it had.
func (h *Hold) Unlock() (err error) {
	h.driver.callStep(true, func() {
		err = h.reason()
		h.Failed(errs.ErrNotHeld)
		h.driver.node.Service.Unlock(&h.call)
	})
	if h.traceEnd != nil {
		h.traceEnd(h.loss())
	}
	return err
}

// Granted implements [service.Caller].
func (h *Hold) Granted(token int64) {
	d := h.driver
	h.token, h.cluster = token, d.node.View().Cluster
	d.monitor.Granted(&h.record, token)
	d.waking.Add(1)
	close(h.decided)
}

// Failed implements [service.Caller].
func (h *Hold) Failed(err error) {
	wasLive := h.end(h.driver.hosting.explainLoss(err))
	if !wasLive {
		return
	}
	h.driver.monitor.Ended(&h.record, err)
	if h.token == 0 {
		close(h.decided)
	} else {
		h.traceLoss()
	}
}
