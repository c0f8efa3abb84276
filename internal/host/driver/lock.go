package driver

import (
	"cmp"
	"context"
	"errors"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service"
)

// A Hold is one call for a lock, and then the lock.
type Hold struct {
	Tenure
	call    service.Call
	decided chan struct{} // closed when the wait is over
	token   int64
	since   peer.Time // when the wait began, and then the hold

	place  compact.Element[*Hold] // in the [callWatch]
	handle *Handle                // until that watches it

	traceEnd func(error) // nil without a tracer; only its first call counts
}

// A Handle is the caller's reference to a Hold. The node keeps none for long, so that it can
// notice when the caller has dropped it.
type Handle struct {
	*Hold
	Ctx context.Context // the call's, with what a tracer has added; the parent for [Tenure.Context]
}

// Acquire waits for a lock.
func (d *Driver) Acquire(ctx context.Context, r Request) (h *Handle, err error) {
	if d.config.Tracer != nil && r.Kind != Role { // a term is too long for a span
		h, err = d.acquireTraced(ctx, r)
	} else {
		h, err = d.acquire(ctx, r)
	}
	if errors.Is(err, errs.ErrDeadlock) {
		d.callStep(false, func() { d.stats.Deadlocks++ })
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
		h.nesting = nesting{hold: h, outer: outer}
		h.call, h.handle, h.place.Value = r.call(label, h), handle, h
		d.callStep(false, func() {
			h.since = d.node.Now()
			if r.Kind != Role { // whose candidates wait for as long as its leader is well
				d.calls.waiting.Push(&h.place)
			}
			d.node.Service.Lock(&h.call, d.under(outer)...)
		})
		h.wait(ctx)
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
	if h.call.Kind != Role { // whose waits and terms would swamp the figures
		d.stats.Waits.add(d.node.Now() - h.since)
		d.recent.add(h.since, d.node.Now())
	}
	h.token, h.since = token, d.node.Now()
	d.calls.holding.Push(&h.place)
	h.cluster = d.node.View().Cluster
	d.waking.Add(1)
	close(h.decided)
}

// Failed implements [service.Caller].
func (h *Hold) Failed(err error) {
	if !h.end(h.driver.hosting.explainLoss(err)) {
		return
	}
	if h.place.Remove(); h.token == 0 {
		close(h.decided)
		return
	}
	d := h.driver
	if h.traceLoss(); h.call.Kind != Role {
		d.stats.Holds.add(d.node.Now() - h.since)
	}
	if errors.Is(err, errs.ErrLost) {
		d.stats.Losses++
	}
}
