package config

import "context"

// A Tracer is told of waits and holds.
type Tracer interface {
	Wait(ctx context.Context, call TracedCall) (end func(error))
	Hold(ctx context.Context, call TracedCall, token int64) (_ context.Context, end func(error))
}

// A TracedCall is what a caller has asked for.
type TracedCall struct {
	Names       []string
	Kind, Label string
	Shared, Try bool
	Weight      int
}
