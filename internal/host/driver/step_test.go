package driver

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a cluster of one, and takes a lock on it.
func start(t *testing.T, disk store.Store, log io.Writer) (*Driver, *Hold) {
	c, err := config.New(config.Options{
		ID: "a", PeerLists: []string{"a=a:1"}, Algorithm: "lin", Election: "bully", TTL: config.DefaultTTL,
		Transport: transport.NewNetwork().Host("a"), Store: disk, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	must(t, err)
	d, err := Start(c)
	must(t, err)
	holder, err := d.Acquire(t.Context(), Request{Name: "x"})
	must(t, err)
	return d, holder.Hold
}

// A faultyCaller panics when it is granted its lock, or else when it loses it.
type faultyCaller struct{ onGrant bool }

func (c faultyCaller) Granted(int64) { c.panicIf(c.onGrant) }
func (c faultyCaller) Failed(error)  { c.panicIf(!c.onGrant) }

func (faultyCaller) panicIf(now bool) {
	if now {
		panic("oops")
	}
}

func TestAPanicWhileStoppingStillEndsEveryLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, holder := start(t, store.NewMemory(), io.Discard)
		d.step(func() { d.node.Service.Lock(&service.Call{Name: "told first", Caller: faultyCaller{}}) })
		synctest.Wait()
		must(t, holder.Err())
		d.step(func() { panic("oops") })
		if err := holder.Err(); !errors.Is(err, errs.ErrClosed) {
			t.Errorf("the lock's error is %v", err)
		}
		must(t, d.Close())
	})
}

func TestAPanicWithinAStepStopsTheNode(t *testing.T) {
	for name, provoke := range map[string]func(*testing.T, *Driver){
		"step":     func(_ *testing.T, d *Driver) { d.step(func() { panic("oops") }) },
		"callStep": func(_ *testing.T, d *Driver) { d.callStep(true, func() { panic("oops") }) },
		"await": func(t *testing.T, d *Driver) {
			err := d.await(t.Context(), &d.changed, "", func() bool { panic("oops") })
			if !errors.Is(err, errs.ErrClosed) {
				t.Errorf("await returned %v", err)
			}
		},
		"after a commit": func(_ *testing.T, d *Driver) {
			d.step(func() {
				d.node.Service.Lock(&service.Call{Name: "a vote to commit", Caller: faultyCaller{onGrant: true}})
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log strings.Builder
				disk := store.NewMemory()
				d, holder := start(t, disk, &log)
				acquire := func(name string) error {
					_, err := d.Acquire(t.Context(), Request{Name: name})
					return err
				}
				held, waits := holder.Context(t.Context()), make(chan error, 2)
				go func() { waits <- acquire("x") }()
				go func() { waits <- d.await(t.Context(), &d.changed, "", func() bool { return false }) }()
				synctest.Wait()
				if len(waits) > 0 || holder.Err() != nil {
					t.Fatal("a call has ended already")
				}

				provoke(t, d)
				synctest.Wait()
				for _, err := range []error{context.Cause(held), holder.Err(), <-waits, <-waits, acquire("later"),
					holder.Unlock()} {
					if !errors.Is(err, errs.ErrClosed) ||
						!strings.Contains(err.Error(), "internal error, please report it: oops") {
						t.Errorf("got the error %v", err)
					}
				}
				must(t, d.Close())
				_, err := disk.Load() // so it was released
				must(t, err)
				if n := strings.Count(log.String(), "panic=oops"); n != 1 {
					t.Errorf("the panic was reported %d times", n)
				}
			})
		})
	}
}
