package peerlockotel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/peerlock/peerlock"
	peerlockotel "github.com/peerlock/peerlock/contrib/otel"
	"github.com/peerlock/peerlock/peerlocktest"
)

// A rig is a traced cluster, and a context whose span is named "request".
type rig struct {
	*testing.T
	*peerlocktest.Cluster
	ctx      context.Context
	tracer   trace.Tracer
	recorder *tracetest.SpanRecorder
}

func run(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{T: t, recorder: tracetest.NewSpanRecorder()}
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(r.recorder))
		r.Cluster = peerlocktest.NewCluster(t, 3, peerlock.WithTracer(peerlockotel.NewTracer(provider)))
		r.tracer = provider.Tracer("test")
		r.ctx, _ = r.tracer.Start(t.Context(), "request")
		test(r)
	})
}

func (r rig) must(l *peerlock.Lock, err error) *peerlock.Lock {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	return l
}

// expect compares the request's ended spans, each as "parent > name seconds attributes".
func (r rig) expect(want ...string) {
	r.Helper()
	names := make(map[trace.SpanID]string)
	for _, s := range r.recorder.Started() {
		names[s.SpanContext().SpanID()] = s.Name()
	}
	var got []string
	for _, s := range r.recorder.Ended() {
		if s.SpanContext().TraceID() != trace.SpanContextFromContext(r.ctx).TraceID() {
			continue
		}
		took := s.EndTime().Sub(s.StartTime()).Round(time.Minute)
		line := fmt.Sprint(names[s.Parent().SpanID()], " > ", s.Name(), " ", took.Minutes())
		for _, a := range s.Attributes() {
			line += fmt.Sprintf(" %s=%v", a.Key, a.Value.AsInterface())
		}
		if s.Status().Code == codes.Error {
			line += " FAILED"
		}
		got = append(got, strings.ReplaceAll(line, "peerlock.", ""))
	}
	if !slices.Equal(got, want) {
		r.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAWaitAndAHoldAreInTheCallersTrace(t *testing.T) {
	run(t, func(r rig) {
		rival := r.must(r.Node(1).Lock(context.Background(), "x"))
		time.AfterFunc(time.Minute, func() { _ = rival.Unlock() })
		var held int64
		err := r.Node(0).Do(peerlock.Label(r.ctx, "billing"), "x", func(ctx context.Context, token int64) error {
			_, span := r.tracer.Start(ctx, "work")
			defer span.End()
			held = token
			time.Sleep(2 * time.Minute)
			return nil
		})
		if err != nil {
			r.Fatal(err)
		}
		r.expect(
			"request > wait 1 name=x kind=lock label=billing outcome=granted",
			"hold > work 2",
			fmt.Sprintf("request > hold 2 name=x kind=lock label=billing token=%d outcome=unlocked", held))
	})
}

func TestWaitsThatFail(t *testing.T) {
	run(t, func(r rig) {
		own := r.must(r.Node(0).Lock(r.ctx, "\xff"))
		limited, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		cancelled, cancel := context.WithCancel(r.ctx)
		cancel()
		_, _ = r.Node(1).TryRLock(r.ctx, "\xff")
		_, _ = r.Node(1).LockAll(limited, "a", "\xff")
		_, _ = r.Node(1).Lock(cancelled, "a")
		_, _ = r.Node(1).Semaphore("s", 2).Acquire(r.ctx, 3)
		_, _ = r.Node(0).Lock(own.Context(), "\xff")
		r.expect(
			`request > wait 0 name="\xff" kind=lock outcome=granted`,
			`request > wait 0 name="\xff" kind=lock shared=true try=true outcome=locked`,
			`request > wait 1 name=a kind=lock names=2 outcome=timeout FAILED`,
			`request > wait 0 name=a kind=lock outcome=canceled`,
			`request > wait 0 name=s kind=semaphore weight=3 outcome=error FAILED`,
			`hold > wait 0 name="\xff" kind=lock outcome=deadlock FAILED`)
	})
}

func TestALostHoldEndsOnceAndWithoutUnlock(t *testing.T) {
	run(t, func(r rig) {
		l := r.must(r.Node(0).Lock(r.ctx, "x"))
		r.Isolate(0)
		time.Sleep(5 * time.Minute)
		want := []string{
			"request > wait 0 name=x kind=lock outcome=granted",
			fmt.Sprintf("request > hold 0 name=x kind=lock token=%d outcome=lost FAILED", l.Token()),
		}
		r.expect(want...)
		if err := l.Unlock(); !errors.Is(err, peerlock.ErrLost) {
			r.Errorf("Unlock returned %v", err)
		}
		r.expect(want...)
	})
}
