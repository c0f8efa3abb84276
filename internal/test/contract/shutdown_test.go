package contract

import (
	"context"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// A holding is a call that runs a function under a hold, of which the cluster has one at a time.
type holding struct {
	name    string
	stopped bool // a shutdown tells the function to stop
	call    func(ctx context.Context, n *Node, fn func(context.Context) error) error
}

func withToken[T any](fn func(context.Context) error) func(context.Context, T) error {
	return func(ctx context.Context, _ T) error { return fn(ctx) }
}

var holdings = []holding{
	{"Do", false, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return n.Do(ctx, "x", withToken[int64](fn))
	}},
	{"Once", false, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return ErrOf(n.Once(ctx, "x", time.Now().UnixNano(), withToken[int64](fn)))
	}},
	{"Every", false, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return n.Every(ctx, "x", time.Second, withToken[time.Time](fn))
	}},
	{"Schedule", false, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		next := func(after time.Time) time.Time { return after.Truncate(time.Second).Add(time.Second) }
		return n.Schedule(ctx, "x", next, withToken[time.Time](fn))
	}},
	{"Lead", true, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return n.Lead(ctx, withToken[int64](fn))
	}},
	{"Role", true, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return n.Role("x").Lead(ctx, withToken[int64](fn))
	}},
	{"Shards", true, func(ctx context.Context, n *Node, fn func(context.Context) error) error {
		return n.Shards("x", 1).Run(ctx, func(ctx context.Context, _ int, _ int64) error { return fn(ctx) })
	}},
}

// An occupant is a holding's call whose function lasts until it is let go.
type occupant struct {
	Future[struct{}]
	started       chan context.Context
	cancel, letGo context.CancelFunc
}

type testKey struct{}

func (h holding) start(c *Cluster, n *Node) occupant {
	ctx, cancel := context.WithCancel(context.WithValue(c.Ctx, testKey{}, "value"))
	stay, letGo := context.WithCancel(c.Ctx)
	o := occupant{started: make(chan context.Context, 1), cancel: cancel, letGo: letGo}
	o.Future = Spawn(c, func() (struct{}, error) {
		return struct{}{}, h.call(ctx, n, func(ctx context.Context) error {
			select {
			case o.started <- ctx:
			default:
			}
			<-stay.Done()
			return nil
		})
	})
	return o
}

// eachHolding runs test once a function runs on n, and another node waits its turn.
func eachHolding(t *testing.T, test func(c *Cluster, h holding, n *Node, ctx context.Context, first, next occupant)) {
	for _, h := range holdings {
		t.Run(h.name, func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				n := c.Found(3)
				first := h.start(c, n[0])
				ctx := <-first.started
				c.Pass(AtOnce)
				next := h.start(c, n[1])
				c.Pass(AtOnce)
				test(c, h, n[0], ctx, first, next)
			})
		})
	}
}

func TestHeldOutlastsTheRequestToStop(t *testing.T) {
	eachHolding(t, func(c *Cluster, _ holding, n *Node, ctx context.Context, first, next occupant) {
		derived, cancel := context.WithTimeout(ctx, TTL)
		defer cancel()
		first.cancel()
		c.Pass(3 * TTL)
		Is(c, ctx.Err(), context.Canceled)
		for _, held := range []context.Context{peerlock.Held(ctx), peerlock.Held(derived)} {
			c.OK(held.Err())
			Equal(c, "its value", held.Value(testKey{}), "value")
			Equal(c, "its own Held is itself", peerlock.Held(held) == held, true)
			c.OK(n.Do(held, "other", func(context.Context, int64) error { return nil }))
		}
		Equal(c, "the next has started", len(next.started), 0)
		done := peerlock.Held(ctx).Done()
		first.letGo()
		<-done
		Is(c, context.Cause(peerlock.Held(ctx)), peerlock.ErrNotHeld)
		c.Within(TTL/2, func() { <-next.started })
	})
}

func TestHeldEndsBeforeTheSuccessorOfADrainingFunctionStarts(t *testing.T) {
	eachHolding(t, func(c *Cluster, _ holding, n *Node, ctx context.Context, first, next occupant) {
		first.cancel()
		c.Pass(AtOnce)
		draining, cancel := context.WithCancel(peerlock.Held(ctx)) // it has to be told, and can't read the clock
		defer cancel()
		detached := peerlock.Held(context.WithoutCancel(draining))
		n.Isolate()
		<-next.started
		Is(c, context.Cause(draining), peerlock.ErrLost)
		Is(c, context.Cause(detached), peerlock.ErrLost)
		Is(c, context.Cause(peerlock.Held(context.WithoutCancel(ctx))), peerlock.ErrLost)
	})
}

func TestHeldReturnsAnyOtherContextAsItIs(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		c.OK(n.Do(c.Ctx, "outer", func(ctx context.Context, _ int64) error {
			l, err := n.Lock(ctx, "inner")
			c.OK(err)
			for i, other := range []context.Context{c.Ctx, l.Context()} {
				if peerlock.Held(other) != other {
					c.Errorf("context %d is replaced", i)
				}
			}
			return l.Unlock()
		}))
	})
}

func shutDown(ctx context.Context, c *Cluster, n *Node) Future[struct{}] {
	defer c.Pass(AtOnce)
	return Spawn(c, func() (struct{}, error) { return struct{}{}, n.Shutdown(ctx) })
}

func TestShutdownKeepsEachHoldUntilItIsReleased(t *testing.T) {
	eachHolding(t, func(c *Cluster, h holding, n *Node, ctx context.Context, first, next occupant) {
		shutdown := shutDown(c.Ctx, c, n)
		c.Pass(3 * TTL)
		shutdown.StillWaits()
		if h.stopped {
			Is(c, context.Cause(ctx), peerlock.ErrClosed)
		} else {
			c.OK(ctx.Err())
		}
		c.OK(peerlock.Held(ctx).Err())
		Equal(c, "the next has started", len(next.started), 0)
		c.Within(AtOnce, func() { Is(c, h.start(c, n).Wait(), peerlock.ErrClosed) })

		first.letGo()
		c.Within(TTL/2, func() {
			c.OK(shutdown.Wait())
			<-next.started
		})
		if err := first.Wait(); h.name == "Do" || h.name == "Once" {
			c.OK(err)
		} else {
			Is(c, err, peerlock.ErrClosed)
		}
	})
}

func TestShutdownClosesTheNodeWhenItsContextEnds(t *testing.T) {
	eachHolding(t, func(c *Cluster, _ holding, n *Node, ctx context.Context, first, _ occupant) {
		done := peerlock.Held(ctx).Done()
		shutdown := shutDown(c.After(TTL), c, n)
		c.Within(TTL, func() { <-done })
		Is(c, context.Cause(peerlock.Held(ctx)), peerlock.ErrClosed)
		first.letGo()
		Is(c, shutdown.Wait(), context.DeadlineExceeded)
	})
}

func TestShutdownEndsTheCallsThatWaitTheirTurn(t *testing.T) {
	for _, h := range holdings {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(3)
			<-h.start(c, n[0]).started
			waiter, l := h.start(c, n[1]), n[1].Hold(Write, "keeps it open")
			c.Pass(AtOnce)
			shutdown := shutDown(c.Ctx, c, n[1])
			c.Within(0, func() { Is(c, waiter.Wait(), peerlock.ErrClosed) })
			c.OK(l.Unlock())
			c.OK(shutdown.Wait())
		})
	}
}

func TestShutdownRefusesCallsExceptUnderAHold(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		held, busy := n[0].Hold(Write, "held"), n[1].Hold(Write, "busy")
		nested, plain := n[0].QueueUntil(held.Context(), Write, "busy"), n[0].Queue(Write, "busy")
		several := Spawn(c, func() (*peerlock.Lock, error) { return n[0].LockAll(c.Ctx, "a", "busy") })
		c.Pass(AtOnce)
		wanted := held.Wanted()
		shutdown := shutDown(c.Ctx, c, n[0])
		Equal(c, "its lock is wanted", IsClosed(wanted), true)
		for _, err := range []error{
			plain.Wait(), several.Wait(), ErrOf(n[0].TryLock(c.Ctx, "free")), n[0].Ready(c.Ctx),
			ErrOf(n[0].Semaphore("s", 2).Acquire(c.Ctx, 1)), n[0].Role("r").Lead(held.Context(), nil),
		} {
			Is(c, err, peerlock.ErrClosed)
			Says(c, err, "shutting down")
		}
		Equal(c, "it is ready", n[0].Status().Ready, false)
		c.OK(ErrOf(n[0].Holders(c.Ctx, "held")))

		c.OK(busy.Unlock())
		locks := []*peerlock.Lock{held, nested.Get()}
		for _, take := range []func(context.Context) (*peerlock.Lock, error){
			func(ctx context.Context) (*peerlock.Lock, error) { return n[0].TryLock(ctx, "free") },
			func(ctx context.Context) (*peerlock.Lock, error) { return n[0].LockAll(ctx, "a", "b") },
			func(ctx context.Context) (*peerlock.Lock, error) { return n[0].Semaphore("s", 2).Acquire(ctx, 1) },
		} {
			l, err := take(held.Context())
			c.OK(err)
			locks = append(locks, l)
		}
		for _, l := range locks {
			c.Pass(AtOnce)
			shutdown.StillWaits()
			Equal(c, "a lock taken meanwhile is wanted", IsClosed(l.Wanted()), true)
			c.OK(l.Unlock())
		}
		c.OK(shutdown.Wait())
		c.OK(n[0].Shutdown(c.Ctx))
		c.Within(TTL/2, func() { c.Touch("held", n[1]) })
	})
}

func TestAMigrationThatOutlastsAShutdownRunsOnce(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		migrate := func(n *Node) Future[bool] {
			defer c.Pass(TTL / 4)
			return Spawn(c, func() (bool, error) {
				return n.Once(c.Ctx, "schema", 1, func(ctx context.Context, _ int64) error {
					time.Sleep(5 * TTL)
					return ctx.Err()
				})
			})
		}
		first, second := migrate(n[0]), migrate(n[1])
		c.OK(n[0].Shutdown(c.Ctx))
		Equal(c, "who ran it", [2]bool{first.Get(), second.Get()}, [2]bool{true, false})
	})
}

func TestShutdownEndsAJobThatRepeatsUnderAHold(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		job := Spawn(c, func() (struct{}, error) {
			return struct{}{}, n.Do(c.Ctx, "outer", func(ctx context.Context, _ int64) error {
				return n.Every(ctx, "job", time.Second, func(context.Context, time.Time) error {
					time.Sleep(3 * time.Second) // so the next tick is always due
					return nil
				})
			})
		})
		c.Pass(TTL)
		c.OK(n.Shutdown(c.After(2 * TTL)))
		Is(c, job.Wait(), peerlock.ErrClosed)
	})
}

// The next holder of a job's lock first waits for a late success of the last.
func TestShutdownLetsAJobRunThatHasItsLockButHasYetToBegin(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		run := func(n *Node, fn func(context.Context, int64) error) Future[bool] {
			defer c.Pass(TTL / 4)
			return Spawn(c, func() (bool, error) { return n.Once(c.Ctx, "job", 1, fn) })
		}
		first := run(n[0], func(ctx context.Context, _ int64) error {
			<-ctx.Done()
			return ctx.Err()
		})
		second := run(n[1], func(context.Context, int64) error { return nil })
		n[0].Isolate()
		c.Eventually("the lock has passed on", func() bool { return n[1].Status().Held == 1 })
		c.OK(n[1].Shutdown(c.Ctx))
		Equal(c, "it ran", second.Get(), true)
		Is(c, first.Wait(), peerlock.ErrLost)
	})
}
