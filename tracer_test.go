package peerlock_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/peerlocktest"
)

// A journal is a Tracer for one goroutine. It panics on a hold of the name "panic".
type journal struct{ lines []string }

type holdKey struct{}

func (j *journal) Wait(_ context.Context, call peerlock.Call) func(error) {
	return func(err error) { j.lines = append(j.lines, fmt.Sprint("wait ", call, err)) }
}

func (j *journal) Hold(ctx context.Context, call peerlock.Call, token int64) (context.Context, func(error)) {
	if call.Names[0] == "panic" {
		panic("in the tracer")
	}
	end := func(err error) { j.lines = append(j.lines, fmt.Sprint("hold ", call.Names, err)) }
	return context.WithValue(ctx, holdKey{}, token), end
}

func TestATracerSeesEachCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal
		node, ctx := peerlocktest.NewCluster(t, 1, peerlock.WithTracer(&j)).Node(0), t.Context()
		work := func(ctx context.Context, token int64) error {
			if got := ctx.Value(holdKey{}); got != token {
				t.Errorf("the context of the hold %d has the value %v", token, got)
			}
			return nil
		}
		_ = node.Do(peerlock.Label(ctx, "why"), "do", work)
		_, _ = node.Once(ctx, "once", 1, work)
		l, err := node.LockAll(ctx, "b", "a")
		if err != nil {
			t.Fatal(err)
		}
		_ = work(l.Context(), l.Token())
		_, _ = l.Unlock(), l.Unlock()
		want := []string{
			"wait {[do] lock why false false 0} <nil>", "hold [do] <nil>",
			"wait {[once] lock  false false 0} <nil>", "hold [once] <nil>",
			"wait {[b a] lock  false false 0} <nil>", "hold [b a] <nil>",
		}
		if !slices.Equal(j.lines, want) {
			t.Errorf("got %q, want %q", j.lines, want)
		}

		defer func() {
			if r, held := recover(), node.Status().Held; r == nil || held != 0 {
				t.Errorf("after the panic %v, %d locks are held", r, held)
			}
		}()
		_, _ = node.Lock(ctx, "panic")
	})
}
