package contract

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// detection is the promised time to break a cycle.
const detection = 2 * time.Second

// A want is a call that may wait.
type want func(context.Context) (*peerlock.Lock, error)

func wants(n *Node, m Mode, name string) want {
	return func(ctx context.Context) (*peerlock.Lock, error) { return n.Take(ctx, m, name) }
}

func wantsAll(n *Node, names ...string) want {
	return func(ctx context.Context) (*peerlock.Lock, error) { return n.LockAll(ctx, names...) }
}

func wantsPermits(n *Node, size, weight int) want {
	return func(ctx context.Context) (*peerlock.Lock, error) { return n.Semaphore("s", size).Acquire(ctx, weight) }
}

func (w want) get(c *Cluster, ctx context.Context) *peerlock.Lock {
	c.Helper()
	l, err := w(ctx)
	c.OK(err)
	return l
}

// under makes a call under a hold, if there is one, and releases both when it returns.
func (w want) under(c *Cluster, hold *peerlock.Lock) Future[struct{}] {
	return Spawn(c, func() (struct{}, error) {
		ctx := c.Ctx
		if hold != nil {
			ctx = hold.Context()
			defer func() { Is(c, hold.Unlock(), nil) }()
		}
		l, err := w(ctx)
		if err == nil {
			err = l.Unlock()
		}
		return struct{}{}, err
	})
}

// oneVictim checks that exactly one call fails in time and the rest succeed, and returns its error.
func oneVictim(c *Cluster, calls ...Future[struct{}]) (victim error) {
	c.Helper()
	c.Within(detection, func() {
		for _, call := range calls {
			if err := call.Wait(); victim == nil {
				victim = err
			} else {
				Is(c, err, nil)
			}
		}
	})
	Is(c, victim, peerlock.ErrDeadlock)
	return victim
}

func TestACallThatWaitsForItsOwnLockFailsAtOnce(t *testing.T) {
	EachKindOfNode(t, 2, func(c *Cluster, n []*Node) {
		a := n[0]
		for name, pair := range map[string][2]want{
			"Lock in Lock":     {wants(a, Write, "x"), wants(a, Write, "x")},
			"RLock in Lock":    {wants(a, Write, "x"), wants(a, Read, "x")},
			"Lock in RLock":    {wants(a, Read, "x"), wants(a, Write, "x")},
			"Lock in LockAll":  {wantsAll(a, "w", "x"), wants(a, Write, "x")},
			"LockAll in Lock":  {wants(a, Write, "x"), wantsAll(a, "w", "x")},
			"too many permits": {wantsPermits(a, 3, 2), wantsPermits(a, 3, 2)},
			"by another node":  {wants(a, Write, "x"), wants(n[1], Write, "x")},
		} {
			hold := pair[0].get(c, c.Ctx)
			c.OK(a.Do(hold.Context(), "between", func(between context.Context, _ int64) error {
				between, cancel := context.WithTimeout(between, time.Second)
				defer cancel()
				c.Within(0, func() {
					Is(c, fmt.Errorf("%s: %w", name, ErrOf(pair[1](hold.Context()))), peerlock.ErrDeadlock)
					Is(c, fmt.Errorf("%s: %w", name, ErrOf(pair[1](between))), peerlock.ErrDeadlock)
				})
				return nil
			}))
			c.OK(hold.Unlock())
			c.OK(pair[1].under(c, nil).Wait())
		}

		err := a.Do(c.Ctx, "x", func(ctx context.Context, _ int64) error {
			Is(c, ErrOf(a.TryLock(ctx, "x")), peerlock.ErrLocked)
			return a.Role("x").Lead(ctx, func(ctx context.Context, _ int64) error {
				Is(c, a.Role("x").Lead(ctx, nil), peerlock.ErrDeadlock)
				return a.Lead(ctx, func(ctx context.Context, _ int64) error { return a.Do(ctx, "x", nil) })
			})
		})
		Is(c, err, peerlock.ErrDeadlock)
		Says(c, err, fmt.Sprintf(`%q holds lock "x" and waits for lock "x"`, a.ID))
	})
}

// The job's context does not end with the queue's lock, so the queue's holder is not waiting for the worker.
func TestALockThatIsHandedOnIsNotUnderTheOneThatItWasTakenUnder(t *testing.T) {
	EachKindOfNode(t, 2, func(c *Cluster, n []*Node) {
		for _, by := range n {
			for _, pause := range []time.Duration{50 * time.Millisecond, 2 * detection} {
				queue := n[0].Hold(Write, "queue")
				job := wants(n[0], Write, "job").get(c, queue.Context())
				worker := wants(by, Write, "queue").under(c, job)
				c.Pass(pause)
				c.OK(queue.Unlock())
				worker.Get()
			}
		}
	})
}

func eachKindUnderPreemption(t *testing.T, test func(c *Cluster, low, high *Node)) {
	t.Run("members", func(t *testing.T) {
		EachBackend(t, func(c *Cluster) {
			n := c.Found(3)
			test(c, n[0], n[1])
		}, peerlock.WithPreemption())
	})
	t.Run("clients", func(t *testing.T) {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(3)
			test(c, c.Client("c1", n[0]), c.Client("c2", n[0]))
		}, peerlock.WithPreemption())
	})
}

func TestLeadInsideLeadFailsUnderPreemptionUnlessItOutranksIt(t *testing.T) {
	eachKindUnderPreemption(t, func(c *Cluster, low, high *Node) {
		nest := func(outer, inner *Node) (err error) {
			ctx, cancel := context.WithCancel(c.Ctx)
			defer cancel()
			_ = outer.Lead(ctx, func(ctx context.Context, _ int64) error {
				c.Within(detection, func() { err = inner.Lead(ctx, func(context.Context, int64) error { return nil }) })
				cancel()
				return nil
			})
			return err
		}
		Is(c, nest(low, low), peerlock.ErrDeadlock)
		Is(c, nest(high, low), peerlock.ErrDeadlock)
		Is(c, nest(low, high), context.Canceled)
	})
}

func TestACycleThroughTheLeadUnderPreemption(t *testing.T) {
	eachKindUnderPreemption(t, func(c *Cluster, low, high *Node) {
		cycle := func(leader, candidate *Node) (leads, stands Future[struct{}]) {
			hold, leading := candidate.Hold(Write, "x"), make(chan struct{}, 2)
			leads = Spawn(c, func() (struct{}, error) {
				return struct{}{}, leader.Lead(c.Ctx, func(ctx context.Context, _ int64) error {
					leading <- struct{}{}
					return leader.Do(ctx, "x", func(context.Context, int64) error { return nil })
				})
			})
			<-leading
			c.Pass(detection / 2)
			return leads, Spawn(c, func() (struct{}, error) {
				err := candidate.Lead(hold.Context(), func(context.Context, int64) error { return nil })
				return struct{}{}, errors.Join(err, hold.Unlock())
			})
		}
		leads, stands := cycle(high, low)
		Says(c, oneVictim(c, leads, stands), "the lead")

		// Views take longer than a wait needs to be published, and yet a higher candidate is in no cycle.
		c.Net.Latency.Store(int64(TTL / 16))
		leads, stands = cycle(low, high)
		leads.Get()
		stands.Get()
	})
}

// A valuesOnly takes its values from one context, and all else from another.
type valuesOnly struct {
	context.Context
	life context.Context
}

func (v valuesOnly) Done() <-chan struct{} { return v.life.Done() }
func (v valuesOnly) Err() error            { return v.life.Err() }

func TestOnlyAContextThatEndsWithALockIsItsHolders(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		derive := func(ctx context.Context) context.Context {
			ctx, cancel := context.WithTimeout(peerlock.Label(ctx, "a value"), time.Hour)
			c.Cleanup(cancel)
			ctx, cancel = context.WithCancel(struct{ context.Context }{ctx})
			c.Cleanup(cancel)
			return ctx
		}
		hold := n.Hold(Write, "x")
		Is(c, ErrOf(n.Lock(derive(hold.Context()), "x")), peerlock.ErrDeadlock)

		detached := context.WithoutCancel(hold.Context())
		inner := wants(n, Write, "y").get(c, detached)
		var waiters []Future[error]
		rewrapped := derive(valuesOnly{hold.Context(), c.Ctx})
		for _, ctx := range []context.Context{detached, derive(detached), rewrapped, inner.Context()} {
			waiters = append(waiters, Spawn(c, func() (error, error) {
				return nil, n.Do(ctx, "x", func(context.Context, int64) error { return nil })
			}))
		}
		c.Pass(2 * detection)
		c.OK(hold.Unlock())
		for _, w := range waiters {
			c.OK(w.Wait())
		}
		c.OK(inner.Unlock())
	})
}

func TestTheLocksOfAnotherClusterAreNoObstacle(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		a, b := c.StartAll(c.Plan("a"))[0], c.StartAll(c.Plan("b"))[0]
		lock := func(n *Node) want {
			return func(ctx context.Context) (*peerlock.Lock, error) { return n.Lock(ctx, "x") }
		}
		blocker := lock(b).get(c, c.Ctx)
		nested := lock(b).under(c, lock(a).get(c, c.Ctx))
		c.Pass(2 * detection)
		c.OK(blocker.Unlock())
		nested.Get()
	})
}

func TestACycleHasOneVictim(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		for _, length := range []int{2, 3, 12} {
			var holds []*peerlock.Lock
			for i := range length {
				holds = append(holds, n[i%3].Hold(Write, fmt.Sprint(i)))
			}
			var calls []Future[struct{}]
			for i, hold := range holds {
				calls = append(calls, wants(n[i%3], Write, fmt.Sprint((i+1)%length)).under(c, hold))
			}
			c.Pass(AtOnce)
			bystander := wants(n[2], Write, "0").under(c, n[2].Hold(Write, "aside"))
			err := oneVictim(c, calls...)
			bystander.Get()
			for i := range length {
				Says(c, err, fmt.Sprintf(`%q holds lock "%d" and waits for lock "%d"`, n[i%3].ID, i, (i+1)%length))
			}
		}
		c.FallsSilent(n)
	})
}

func TestCyclesThroughEveryKindOfCall(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		a, b := n[0], n[1]
		cycle := func(aHolds, aWants, bHolds, bWants want) error {
			first, second := aHolds.get(c, c.Ctx), bHolds.get(c, c.Ctx)
			return oneVictim(c, aWants.under(c, first), bWants.under(c, second))
		}
		Says(c, cycle(wants(a, Write, "x"), wants(a, Write, "y"), wants(a, Write, "y"), wants(a, Write, "x")), a.ID)
		Says(c, cycle(wants(a, Read, "x"), wants(a, Read, "y"), wants(b, Write, "y"), wants(b, Write, "x")),
			`read lock "x"`)
		Says(c, cycle(wantsPermits(a, 2, 1), wantsPermits(a, 2, 1), wantsPermits(b, 2, 1), wantsPermits(b, 2, 1)),
			`semaphore "s"`)
		Says(c, cycle(wantsPermits(a, 3, 2), wants(a, Write, "x"), wants(b, Write, "x"), wantsPermits(b, 3, 2)),
			`semaphore "s"`)

		// In each of these a call that is made under no lock gets in the way, and must not fail.
		for _, calls := range [][3]want{
			{wants(a, Write, "y"), wantsAll(b, "x", "y"), wants(a, Write, "x")},
			{wants(a, Read, "x"), wants(b, Write, "x"), wants(a, Read, "x")},
			{wants(a, Read, "x"), wants(a, Write, "x"), wants(a, Read, "x")},
			{wantsPermits(a, 3, 1), wantsPermits(b, 3, 3), wantsPermits(a, 3, 1)},
		} {
			hold := calls[0].get(c, c.Ctx)
			between := calls[1].under(c, nil)
			c.Pass(AtOnce)
			_ = oneVictim(c, calls[2].under(c, hold))
			between.Get()
		}

		for _, lead := range []func(*Node) func(context.Context, func(context.Context, int64) error) error{
			func(n *Node) func(context.Context, func(context.Context, int64) error) error { return n.Lead },
			func(n *Node) func(context.Context, func(context.Context, int64) error) error { return n.Role("r").Lead },
		} {
			hold, leading := b.Hold(Write, "x"), make(chan struct{})
			leader := Spawn(c, func() (struct{}, error) {
				return struct{}{}, lead(a)(c.Ctx, func(ctx context.Context, _ int64) error {
					close(leading)
					return a.Do(ctx, "x", func(context.Context, int64) error { return nil })
				})
			})
			<-leading
			c.Pass(detection / 2) // so that the candidate is the victim
			_ = oneVictim(c, leader, Spawn(c, func() (struct{}, error) {
				err := lead(b)(hold.Context(), func(context.Context, int64) error { return nil })
				return struct{}{}, errors.Join(err, hold.Unlock())
			}))
		}
	})
}

func TestALongWaitThatIsNoCycleNeverFails(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		a, b := n[0], n[1]
		end, spare := n[2].Hold(Write, "end"), wantsPermits(n[2], 2, 1).get(c, c.Ctx)
		c.OK(wants(a, Read, "read").under(c, a.Hold(Read, "read")).Wait())

		permit, x := wantsPermits(a, 2, 1).get(c, c.Ctx), b.Hold(Write, "x")
		released := a.Hold(Write, "released")
		kept := wants(a, Write, "kept").get(c, released.Context())
		calls := []Future[struct{}]{
			wants(a, Write, "end").under(c, a.Hold(Write, "middle")),
			wants(b, Write, "middle").under(c, b.Hold(Write, "start")),
			wants(a, Write, "start").under(c, kept),
			// These two would be a cycle, but for the spare permit.
			wants(a, Write, "x").under(c, permit),
			wantsPermits(b, 2, 1).under(c, x),
		}
		c.Pass(detection)
		next := n[2].Queue(Write, "released")
		c.OK(released.Unlock()) // which is then no edge, so the next call closes no cycle
		next.Get()
		calls = append(calls, wants(b, Write, "released").under(c, end))
		c.FallsSilent(n)
		for _, call := range calls {
			call.StillWaits()
		}
		c.OK(errors.Join(next.Get().Unlock(), spare.Unlock()))
		for _, call := range calls {
			call.Get()
		}
	})
}

func TestSilentNodesDelayNoDetection(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		a, b, idle := c.Client("a", n[0]), c.Client("b", n[0]), c.Client("idle", n[0])
		x, y := a.Hold(Write, "x"), b.Hold(Write, "y")
		idle.Isolate()
		n[0].Isolate()
		_ = oneVictim(c, wants(a, Write, "y").under(c, x), wants(b, Write, "x").under(c, y))
	})
}

func TestOnlyLongNestedWaitsCostMessages(t *testing.T) {
	Simulate(t, peerlock.Centralized, func(c *Cluster) {
		n := c.Found(3)
		hold := n[0].Hold(Write, "outer")
		cost := func(ctx context.Context) uint64 {
			before := Messages(n)
			l := wants(n[0], Write, OwnedBy(n[1], n)).get(c, ctx)
			c.Pass(detection)
			c.OK(l.Unlock())
			c.Pass(detection)
			return Messages(n) - before
		}
		c.Pass(TTL)
		Equal(c, "the messages of a nested lock", cost(hold.Context()), cost(c.Ctx))
	})
}

func TestACrowdAtASemaphoreHasOneVictim(t *testing.T) {
	const size = 100
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		var holds []*peerlock.Lock
		for i := range size {
			holds = append(holds, wantsPermits(n[i%3], size, 1).get(c, c.Ctx))
		}
		var calls []Future[struct{}]
		for i, hold := range holds {
			calls = append(calls, wantsPermits(n[i%3], size, 1).under(c, hold))
		}
		Says(c, oneVictim(c, calls...), "more")
	})
}
