// Package peerlockotel records a peerlock node's waits and holds as OpenTelemetry spans:
//
//	node, err := peerlock.New(peerlock.WithTracer(peerlockotel.NewTracer(otel.GetTracerProvider())), ...)
//
// Each call makes a span "peerlock.wait", and if it is granted a span "peerlock.hold". Both are
// children of the span in the call's context. Spans started from the lock's context, or inside
// Do, are children of the hold.
//
//	Attribute         Value
//	peerlock.name     the name, or the first of LockAll's
//	peerlock.names    how many LockAll was given
//	peerlock.kind     lock or semaphore
//	peerlock.label    that of peerlock.Label
//	peerlock.shared   true for a reader
//	peerlock.try      true for TryLock and the like
//	peerlock.weight   that asked of a semaphore
//	peerlock.token    on a hold; a string, since many viewers would round the number
//	peerlock.outcome  of a wait: granted, locked, canceled, timeout, deadlock, closed or error;
//	                  of a hold: unlocked, lost or closed
//
// Every outcome but granted, locked, canceled and unlocked sets the status to Error. A name or label
// that is not UTF-8 is written as a Go string literal.
//
// [RegisterMetrics] adds the node's counters and gauges, those of its jobs among them.
package peerlockotel

import (
	"context"
	"errors"
	"strconv"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/peerlock/peerlock"
)

const scope = "github.com/peerlock/peerlock/contrib/otel"

// NewTracer returns a tracer for [peerlock.WithTracer], which any number of nodes can share.
func NewTracer(provider trace.TracerProvider) peerlock.Tracer {
	return tracer{provider.Tracer(scope)}
}

type tracer struct{ spans trace.Tracer }

func (t tracer) Wait(ctx context.Context, call peerlock.Call) func(error) {
	_, span := t.spans.Start(ctx, "peerlock.wait", trace.WithAttributes(describe(call)...))
	return func(err error) { end(span, "granted", err) }
}

func (t tracer) Hold(ctx context.Context, call peerlock.Call, token int64) (context.Context, func(error)) {
	attrs := append(describe(call), attribute.String("peerlock.token", strconv.FormatInt(token, 10)))
	ctx, span := t.spans.Start(ctx, "peerlock.hold", trace.WithAttributes(attrs...))
	return ctx, func(err error) { end(span, "unlocked", err) }
}

func describe(call peerlock.Call) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		attribute.String("peerlock.name", text(call.Names[0])),
		attribute.String("peerlock.kind", call.Kind),
	}
	add := func(applies bool, attr attribute.KeyValue) {
		if applies {
			attrs = append(attrs, attr)
		}
	}
	add(len(call.Names) > 1, attribute.Int("peerlock.names", len(call.Names)))
	add(call.Label != "", attribute.String("peerlock.label", text(call.Label)))
	add(call.Shared, attribute.Bool("peerlock.shared", true))
	add(call.Try, attribute.Bool("peerlock.try", true))
	add(call.Weight != 0, attribute.Int("peerlock.weight", call.Weight))
	return attrs
}

// text keeps to UTF-8, which OTLP requires of strings.
func text(s string) string {
	if !utf8.ValidString(s) {
		return strconv.Quote(s)
	}
	return s
}

func end(span trace.Span, success string, err error) {
	outcome, failed := "error", true
	switch {
	case err == nil:
		outcome, failed = success, false
	case errors.Is(err, peerlock.ErrLocked):
		outcome, failed = "locked", false
	case errors.Is(err, context.Canceled):
		outcome, failed = "canceled", false
	case errors.Is(err, context.DeadlineExceeded):
		outcome = "timeout"
	case errors.Is(err, peerlock.ErrDeadlock):
		outcome = "deadlock"
	case errors.Is(err, peerlock.ErrLost):
		outcome = "lost"
	case errors.Is(err, peerlock.ErrClosed):
		outcome = "closed"
	}
	span.SetAttributes(attribute.String("peerlock.outcome", outcome))
	if failed {
		span.SetStatus(codes.Error, text(err.Error()))
	}
	span.End()
}
