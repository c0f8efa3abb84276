package peerlock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/peerlock/peerlock"
)

func panicOf(f func()) (text string) {
	defer func() { text, _ = recover().(string) }()
	f()
	return ""
}

func TestALocksLife(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		type key struct{}
		n := c.found(1)[0]
		l, err := n.Lock(context.WithValue(c.after(ttl), key{}, "value"), "x")
		c.ok(err)
		ctx := l.Context()
		c.pass(3 * ttl)
		c.ok(errors.Join(l.Err(), ctx.Err()))
		equal(c, "the context's value", ctx.Value(key{}), "value")
		_, hasDeadline := ctx.Deadline()
		equal(c, "the context has a deadline", hasDeadline, false)

		c.ok(l.Unlock())
		next := n.hold(try, "x")
		for _, err := range []error{l.Unlock(), l.Err(), context.Cause(ctx)} {
			is(c, err, peerlock.ErrNotHeld)
		}
		n.refused("x") // the second Unlock did not free it
		c.ok(next.Unlock())
		is(c, context.Cause(next.Context()), peerlock.ErrNotHeld)
	})
}

func TestACallWithAnEndedContextTakesNothing(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(1)[0]
		for _, m := range []mode{write, read, try} {
			is(c, errOf(n.take(c.after(0), m, "x")), context.DeadlineExceeded)
		}
		n.hold(try, "x")
	})
}

func TestDo(t *testing.T) {
	failure := errors.New("the work failed")
	for name, test := range map[string]func(*cluster, *node){
		"returns the function's error": func(c *cluster, n *node) {
			equal(c, "the error", n.Do(c.ctx, "x", func(_ context.Context, token int64) error {
				equal(c, "the token", token, n.Status().Locks[0].Token)
				return failure
			}), failure)
		},
		"unlocks on a panic": func(c *cluster, n *node) {
			equal(c, "the panic", panicOf(func() {
				_ = n.Do(c.ctx, "x", func(context.Context, int64) error { panic("oops") })
			}), "oops")
		},
		"holds on after the caller's context has ended": func(c *cluster, n *node) {
			err := n.Do(c.after(ttl), "x", func(ctx context.Context, _ int64) error {
				<-ctx.Done()
				n.refused("x")
				return ctx.Err()
			})
			is(c, err, context.DeadlineExceeded)
			isNot(c, err, peerlock.ErrLost)
		},
		"joins a loss to the function's error": func(c *cluster, n *node) {
			is(c, n.Do(c.ctx, "x", func(ctx context.Context, _ int64) error {
				n.isolate()
				<-ctx.Done()
				c.net.heal()
				return failure
			}), failure, peerlock.ErrLost)
		},
		"passes an outer lock's loss inwards": func(c *cluster, n *node) {
			outer := n.hold(write, "outer")
			is(c, n.Do(outer.Context(), "x", func(ctx context.Context, _ int64) error {
				c.ok(outer.Unlock())
				return ctx.Err()
			}), context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, lin, func(c *cluster) {
				n := c.found(3)
				test(c, n[0])
				n[1].hold(try, "x")
			})
		})
	}
}

func TestEveryCallFailsAfterClose(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		// Before the cluster is founded, all of them wait.
		n := c.plan("a", "b", "c")[0].start()
		work := func(context.Context, int64) error { return nil }
		calls := []func() error{
			func() error { return n.Ready(c.ctx) },
			func() error { return errOf(n.Lock(c.ctx, "x")) },
			func() error { return errOf(n.RLock(c.ctx, "x")) },
			func() error { return errOf(n.TryLock(c.ctx, "x")) },
			func() error { return n.Do(c.ctx, "x", work) },
			func() error { return n.Lead(c.ctx, work) },
			func() error { return errOf(n.Leader(c.ctx)) },
			func() error { return errOf(n.Holders(c.ctx, "")) },
			func() error { return n.Evict(c.ctx, "b") },
			func() error { return n.AddMember(c.ctx, "d", "d:7400") },
			func() error { return n.RemoveMember(c.ctx, "b") },
		}
		for _, call := range calls {
			c.tasks.Go(func() { is(c, call(), peerlock.ErrClosed) })
		}
		c.pass(atOnce)
		c.within(0, func() {
			c.tasks.Go(func() { is(c, n.Close(), nil) })
			c.ok(n.Close())
			c.tasks.Wait()
			for _, call := range calls {
				is(c, call(), peerlock.ErrClosed)
			}
		})
		equal(c, "ready", n.Status().Ready, false)
	})
}

func TestStatus(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		c.client("client", n[0])
		held := n[0].hold(write, "x")
		n[0].queue(write, "x")
		term := c.agree(n[2], n...)
		n[1].Crash()
		c.pass(atOnce)
		s := n[0].Status()
		if !s.Ready || s.Problem != "" || s.ID != "n0" || s.Client || s.TTL != ttl || s.Clients != 1 ||
			s.Algorithm != c.backend.Algorithm || s.Election != peerlock.Ring || s.Replicas != 5 || s.VirtualNodes != 7 ||
			s.Term != term || s.Held != 1 || s.Waiting != 1 || s.Locks[0].Token != held.Token() || s.Waits.Count != 1 {
			c.Errorf("the status is %+v", s)
		}
		for i, m := range n {
			equal(c, "a member", s.Members[i], peerlock.Member{ID: m.id, Addr: m.addr, Voting: true, Up: i != 1})
		}
	}, peerlock.WithElection(peerlock.Ring), peerlock.WithReplicas(5), peerlock.WithVirtualNodes(7))
}

func TestTheLogIsQuietWhileAllIsWell(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		n[0].lead(nil).win()
		c.touch("x", n...)
		c.ok(c.client("client", n[0]).Close())
		c.pass(5 * ttl)
		for _, member := range n {
			member.roll()
		}
		c.pass(2 * ttl)
		for _, member := range n {
			c.ok(member.Close())
		}
		equal(c, "lines in the log", len(c.log.lines()), 0)
	})
}

func TestTheLogTellsOfAnOutageInAFewLines(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		n[0].isolate()
		c.pass(10 * ttl)
		c.net.heal()
		for _, text := range []string{"lease ended", "no majority", "msg=ready"} {
			c.awaitLog(n[0], text)
		}
		equal(c, "lines in the log", len(c.log.lines()), 3)
	})
}

func TestTwoMembersAreWarned(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(2)
		for _, member := range n {
			c.awaitLog(member, "tolerates no failure")
		}
		c.touch("x", n...)
		n[1].Crash()
		c.pass(atOnce)
		n[0].notReady(`"n1"`, "does not answer")
	})
}
