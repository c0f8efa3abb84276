package driver

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/store"
)

// A node alone takes no step once its timer is stopped, as if its goroutines were starved.
func TestAContextReadsTheClock(t *testing.T) {
	for method, ended := range map[string]func(context.Context) bool{
		"Done": func(ctx context.Context) bool { return isClosed(ctx.Done()) },
		"Err":  func(ctx context.Context) bool { return ctx.Err() != nil },
	} {
		starve := func(t *testing.T, d *Driver, ctx context.Context) {
			synctest.Wait()
			done := ctx.Done()
			if d.timer.Stop(); ended(ctx) {
				t.Error("it has ended early")
			}
			time.Sleep(config.DefaultTTL)
			if isClosed(done) {
				t.Error("the node was not starved")
			}
			if !ended(ctx) || !isClosed(done) || !errors.Is(context.Cause(ctx), errs.ErrLost) {
				t.Errorf("it outlived the lease, or has the wrong cause: %v", context.Cause(ctx))
			}
			d.timer.Reset(0)
		}
		t.Run(method+" of a lock", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, holder := start(t, store.NewMemory(), io.Discard)
				starve(t, d, holder.Context(t.Context()))
				must(t, d.Close())
			})
		})
		t.Run(method+" of a term", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, _ := start(t, store.NewMemory(), io.Discard)
				ctx, cancel := context.WithCancel(t.Context())
				_ = d.Lead(ctx, func(ctx context.Context, _ int64) error {
					starve(t, d, ctx)
					cancel()
					return nil
				})
				must(t, d.Close())
			})
		})
	}
}

func TestPollingALiveContextDoesNotWaitForTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, holder := start(t, store.NewMemory(), io.Discard)
		holder.Context(t.Context())
		d.step(func() {
			if isClosed(holder.Context(t.Context()).Done()) {
				t.Error("it has ended")
			}
		})
		must(t, d.Close())
	})
}
