package driver

import (
	"context"
	"errors"
	"sync"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/config"
)

func (d *Driver) acquireTraced(ctx context.Context, r Request) (*Handle, error) {
	call := config.TracedCall{
		Names: append([]string{r.Name}, r.More...), Kind: r.Kind.String(), Label: labelOf(ctx),
		Shared: r.Shared, Try: r.Try, Weight: r.Weight,
	}
	endWait := d.config.Tracer.Wait(ctx, call)
	h, err := d.acquire(ctx, r)
	if err != nil {
		endWait(err)
		return nil, err
	}
	defer func() {
		if h.traceEnd == nil { // the tracer has panicked, so the caller won't get the lock to unlock
			_ = h.Unlock()
		}
	}()
	endWait(nil)
	var endHold func(error)
	h.Ctx, endHold = d.config.Tracer.Hold(ctx, call, h.token)

	var once sync.Once
	d.callStep(false, func() {
		h.traceEnd = func(err error) { once.Do(func() { endHold(err) }) }
		h.traceLoss()
	})
	return h, nil
}

// loss returns why the hold has ended, unless it was unlocked.
func (h *Hold) loss() error {
	if err := h.reason(); !errors.Is(err, errs.ErrNotHeld) {
		return err
	}
	return nil
}

// traceLoss runs within a step, which must not call the tracer. A lost lock may never be unlocked.
func (h *Hold) traceLoss() {
	if h.traceEnd != nil && h.loss() != nil {
		go h.traceEnd(h.loss())
	}
}
