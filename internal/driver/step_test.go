package driver_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/internal/config"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/driver"
	. "github.com/peerlock/peerlock/internal/testcluster"
	"github.com/peerlock/peerlock/internal/testnet"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// A call is a wish for a lock, as the root package makes one.
type call struct {
	core.Call
	driver.Tenure
	token int64
}

func (c *call) Granted(token int64) { c.token = token }
func (c *call) Failed(err error)    { c.End(err) }

func lock(d *driver.Driver, name string) *call {
	c := &call{Tenure: driver.Tenure{Driver: d}}
	c.Call = core.Call{Name: name, Caller: c}
	d.CallStep(false, func() { d.Machine.Lock(&c.Call) })
	return c
}

// start runs a cluster of one, and waits until it is ready.
func start(t *testing.T, disk store.Store, log io.Writer, committed func(time.Duration)) *driver.Driver {
	c, err := config.New(config.Options{
		ID: "a", PeerLists: []string{"a=a:1"}, Algorithm: "lin", Election: "bully", TTL: config.DefaultTTL,
		Transport: transport.NewNetwork().Host("a"), Store: disk, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	Must(t, err)
	d, err := driver.New(c, driver.Hooks{LeaderChanged: func(core.Leader) {}, Committed: committed})
	Must(t, err)
	d.Start()
	Must(t, d.Await(t.Context(), func() bool { return d.Ready }))
	return d
}

type faultyCaller struct{}

func (faultyCaller) Granted(int64) {}
func (faultyCaller) Failed(error)  { panic("oops") }

func TestAPanicWhileStoppingStillEndsEveryLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := start(t, store.NewMemory(), io.Discard, func(time.Duration) {})
		holder := lock(d, "x")
		d.Step(func() { d.Machine.Lock(&core.Call{Name: "told first", Caller: faultyCaller{}}) })
		synctest.Wait()
		Must(t, holder.Check())
		d.Step(func() { panic("oops") })
		Is(t, holder.Check(), core.ErrClosed)
		Must(t, d.Close())
	})
}

func TestAPanicWithinAStepStopsTheNode(t *testing.T) {
	for name, provoke := range map[string]func(d *driver.Driver, armHook func()){
		"Step":     func(d *driver.Driver, _ func()) { d.Step(func() { panic("oops") }) },
		"CallStep": func(d *driver.Driver, _ func()) { d.CallStep(true, func() { panic("oops") }) },
		"Await": func(d *driver.Driver, _ func()) {
			Is(t, d.Await(context.Background(), func() bool { panic("oops") }), core.ErrClosed)
		},
		"a hook, on the store's goroutine": func(d *driver.Driver, armHook func()) {
			d.Step(armHook)
			lock(d, "a vote to commit")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log testnet.Log
				disk, armed := store.NewMemory(), false
				d := start(t, disk, &log, func(time.Duration) {
					if armed {
						panic("oops")
					}
				})
				holder, waiter := lock(d, "x"), lock(d, "x")
				held, awaited := holder.Context(t.Context()), make(chan error, 1)
				go func() { awaited <- d.Await(t.Context(), func() bool { return false }) }()
				synctest.Wait()
				d.Step(func() { Equal(t, "only the first call holds", holder.token > 0 && waiter.token == 0, true) })
				Must(t, errors.Join(holder.Check(), waiter.Reason()))

				provoke(d, func() { armed = true })
				synctest.Wait()
				for _, err := range []error{context.Cause(held), holder.Check(), waiter.Reason(), <-awaited, lock(d, "later").Reason()} {
					Is(t, err, core.ErrClosed)
					Says(t, err, "internal error", "oops")
				}
				d.CallStep(true, func() { d.Machine.Unlock(&holder.Call) })
				d.Step(func() { Equal(t, "the waiter's token", waiter.token, 0) })
				Must(t, d.Close())
				Must(t, ErrOf(disk.Load())) // so it was released
				Equal(t, "reports of the panic", strings.Count(log.String(), "panic=oops"), 1)
			})
		})
	}
}
