package driver

import (
	"context"
)

// Held returns a context with the values of ctx, which ends only with the tenure of the function that ctx was given to.
func Held(ctx context.Context) context.Context {
	// One that context.WithoutCancel has detached counts too, or work under it would go on beside the next holder's.
	c, _ := ctx.Value(tenureKey{}).(*tenureContext)
	if c == nil || !c.ofFunction && endsWith(ctx, c.Context.Done()) {
		return ctx
	}
	end := c.tenure.heldContext()
	held := &tenureContext{Context: withValues{end, context.WithoutCancel(ctx)}, cancel: end.cancel, tenure: c.tenure}
	held.check() // the tenure may have ended before it had that context
	return held
}

// heldContext returns the context that only the tenure's end ends. There is one, so that calls of Held leave
// nothing behind.
func (t *Tenure) heldContext() *cancellable {
	if c := t.held.Load(); c != nil {
		return c
	}
	c := new(cancellable)
	c.Context, c.cancel = context.WithCancelCause(context.Background())
	t.held.CompareAndSwap(nil, c)
	return t.held.Load()
}

type cancellable struct {
	context.Context
	cancel context.CancelCauseFunc
}

// withValues is a context that has another's values beside its own.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.values.Value(key)
}
