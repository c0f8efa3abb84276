package peerlock

import (
	"context"

	"github.com/peerlock/peerlock/internal/host/config"
)

// A Tracer is told of each wait for a lock or a semaphore, and of each hold. The module
// contrib/otel has one for OpenTelemetry. Its methods run on the caller's goroutine with the
// caller's context, never while the node is locked, and must be safe for concurrent use.
type Tracer interface {
	// Wait is called as a call begins, and end with the call's error.
	Wait(ctx context.Context, call Call) (end func(error))

	// Hold is called once it is granted. It returns ctx, with any values that the lock's own
	// context should have. Then end is called once: by Unlock with nil, or on another goroutine
	// with [ErrLost] or [ErrClosed] as soon as the lock ends for that reason.
	Hold(ctx context.Context, call Call, token int64) (_ context.Context, end func(error))
}

// A Call is what a caller has asked for, as a [Tracer] sees it.
type Call struct {
	Names       []string // several only for LockAll
	Kind        string   // "lock" or "semaphore"
	Label       string
	Shared, Try bool
	Weight      int // for a semaphore
}

// WithTracer has t told of this node's waits and holds. Without one, they cost nothing more.
func WithTracer(t Tracer) Option {
	return func(o *options) {
		if o.Tracer = nil; t != nil {
			o.Tracer = tracer{t}
		}
	}
}

// A tracer is a Tracer as the driver calls it.
type tracer struct{ user Tracer }

func (t tracer) Wait(ctx context.Context, call config.TracedCall) func(error) {
	return t.user.Wait(ctx, Call(call))
}

func (t tracer) Hold(ctx context.Context, call config.TracedCall, token int64) (context.Context, func(error)) {
	return t.user.Hold(ctx, Call(call), token)
}
