package contract

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func panicOf(f func()) (text string) {
	defer func() { text, _ = recover().(string) }()
	f()
	return ""
}

func TestALocksLife(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		type key struct{}
		n := c.Found(1)[0]
		l, err := n.Lock(context.WithValue(c.After(TTL), key{}, "value"), "x")
		c.OK(err)
		ctx := l.Context()
		c.Pass(3 * TTL)
		c.OK(errors.Join(l.Err(), ctx.Err()))
		Equal(c, "the context's value", ctx.Value(key{}), "value")
		_, hasDeadline := ctx.Deadline()
		Equal(c, "the context has a deadline", hasDeadline, false)

		c.OK(l.Unlock())
		next := n.Hold(Try, "x")
		for _, err := range []error{l.Unlock(), l.Err(), context.Cause(ctx)} {
			Is(c, err, peerlock.ErrNotHeld)
		}
		n.Refused("x") // the second Unlock did not free it
		c.OK(next.Unlock())
		Is(c, context.Cause(next.Context()), peerlock.ErrNotHeld)
	})
}

func TestACallWithAnEndedContextTakesNothing(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		for _, m := range []Mode{Write, Read, Try} {
			Is(c, ErrOf(n.Take(c.After(0), m, "x")), context.DeadlineExceeded)
		}
		n.Hold(Try, "x")
	})
}

func TestDo(t *testing.T) {
	failure := errors.New("the work failed")
	for name, test := range map[string]func(*Cluster, *Node){
		"returns the function's error": func(c *Cluster, n *Node) {
			Equal(c, "the error", n.Do(c.Ctx, "x", func(_ context.Context, token int64) error {
				Equal(c, "the token", token, n.Status().Locks[0].Token)
				return failure
			}), failure)
		},
		"unlocks on a panic": func(c *Cluster, n *Node) {
			Equal(c, "the panic", panicOf(func() {
				_ = n.Do(c.Ctx, "x", func(context.Context, int64) error { panic("oops") })
			}), "oops")
		},
		"holds on after the caller's context has ended": func(c *Cluster, n *Node) {
			err := n.Do(c.After(TTL), "x", func(ctx context.Context, _ int64) error {
				<-ctx.Done()
				n.Refused("x")
				return ctx.Err()
			})
			Is(c, err, context.DeadlineExceeded)
			IsNot(c, err, peerlock.ErrLost)
		},
		"joins a loss to the function's error": func(c *Cluster, n *Node) {
			Is(c, n.Do(c.Ctx, "x", func(ctx context.Context, _ int64) error {
				n.Isolate()
				<-ctx.Done()
				c.Net.Heal()
				return failure
			}), failure, peerlock.ErrLost)
		},
		"passes an outer lock's loss inwards": func(c *Cluster, n *Node) {
			outer := n.Hold(Write, "outer")
			Is(c, n.Do(outer.Context(), "x", func(ctx context.Context, _ int64) error {
				c.OK(outer.Unlock())
				return ctx.Err()
			}), context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				n := c.Found(3)
				test(c, n[0])
				n[1].Hold(Try, "x")
			})
		})
	}
}

func TestEveryCallFailsAfterClose(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		// Before the cluster is founded, all of them wait.
		n := c.Plan("a", "b", "c")[0].Start()
		work := func(context.Context, int64) error { return nil }
		calls := []func() error{
			func() error { return n.Ready(c.Ctx) },
			func() error { return ErrOf(n.Lock(c.Ctx, "x")) },
			func() error { return ErrOf(n.RLock(c.Ctx, "x")) },
			func() error { return ErrOf(n.TryLock(c.Ctx, "x")) },
			func() error { return n.Do(c.Ctx, "x", work) },
			func() error { return ErrOf(n.LockAll(c.Ctx, "x", "y")) },
			func() error { return ErrOf(n.Semaphore("x", 2).Acquire(c.Ctx, 1)) },
			func() error { return n.Lead(c.Ctx, work) },
			func() error { return ErrOf(n.Leader(c.Ctx)) },
			func() error { return n.Role("x").Lead(c.Ctx, work) },
			func() error { return ErrOf(n.Role("x").Leader(c.Ctx)) },
			func() error {
				return n.Shards("x", 2).Run(c.Ctx, func(context.Context, int, int64) error { return nil })
			},
			func() error { return ErrOf(n.Shards("x", 2).Owner(c.Ctx, 0)) },
			func() error { return ErrOf(n.Once(c.Ctx, "x", 1, work)) },
			func() error { return ErrOf(n.Jobs(c.Ctx)) },
			func() error { return ErrOf(n.Holders(c.Ctx, "")) },
			func() error { return n.Evict(c.Ctx, "b") },
			func() error { return n.AddMember(c.Ctx, "d", "d:7400") },
			func() error { return n.RemoveMember(c.Ctx, "b") },
		}
		for _, call := range calls {
			c.Tasks.Go(func() { Is(c, call(), peerlock.ErrClosed) })
		}
		c.Pass(AtOnce)
		c.Within(0, func() {
			c.Tasks.Go(func() { Is(c, n.Close(), nil) })
			c.OK(n.Close())
			c.Tasks.Wait()
			for _, call := range calls {
				Is(c, call(), peerlock.ErrClosed)
			}
		})
		Equal(c, "ready", n.Status().Ready, false)
	})
}

func TestStatus(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		c.Client("client", n[0])
		held := n[0].Hold(Write, "x")
		n[0].Queue(Write, "x")
		term := c.Agree(n[2], n...)
		n[1].Crash()
		c.Pass(AtOnce)
		s := n[0].Status()
		if !s.Ready || s.Problem != "" || s.ID != "n0" || s.Client || s.TTL != TTL || s.Clients != 1 ||
			s.Algorithm != c.Algorithm || s.Election != peerlock.Ring || s.Replicas != 5 || s.VirtualNodes != 7 ||
			s.Term != term || s.Held != 1 || s.Waiting != 1 || s.Locks[0].Token != held.Token() || s.Waits.Count != 1 {
			c.Errorf("the status is %+v", s)
		}
		for i, m := range n {
			Equal(c, "a member", s.Members[i], peerlock.Member{ID: m.ID, Addr: m.Addr, Voting: true, Up: i != 1})
		}
	}, peerlock.WithElection(peerlock.Ring), peerlock.WithReplicas(5), peerlock.WithVirtualNodes(7))
}

// notable counts the lines of the log, apart from those that every start brings.
func notable(c *Cluster) int {
	log := c.Logs.String()
	return len(c.Logs.Lines()) - strings.Count(log, `level=INFO msg="new leader"`) -
		strings.Count(log, `level=INFO msg=waiting`)
}

func TestTheLogIsQuietWhileAllIsWell(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		n[0].Stand(nil).Win()
		c.Touch("x", n...)
		c.OK(c.Client("client", n[0]).Close())
		c.Pass(5 * TTL)
		for _, member := range n {
			member.Roll()
		}
		c.Pass(2 * TTL)
		for _, member := range n {
			c.OK(member.Close())
		}
		Equal(c, "lines in the log", notable(c), 0)
	})
}

func TestTheLogTellsOfAnOutageInAFewLines(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		n[0].Isolate()
		c.Pass(10 * TTL)
		c.Net.Heal()
		for _, text := range []string{"lease ended", "no majority", "msg=ready"} {
			c.AwaitLog(n[0], text)
		}
		for _, other := range n[1:] {
			for _, text := range []string{"can't connect", "lease ran out", "connected again"} {
				c.AwaitLog(other, text)
			}
		}
		Equal(c, "lines in the log", notable(c), 3*len(n))
	})
}

func TestTwoMembersAreWarned(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(2)
		for _, member := range n {
			c.AwaitLog(member, "tolerates no failure")
		}
		c.Touch("x", n...)
		n[1].Crash()
		c.Pass(AtOnce)
		n[0].NotReady(`"n1"`, "does not answer")
	})
}

// A pausedContext stops a call of Lock between its request and its wait, as a pause
// of the process would.
type pausedContext struct {
	context.Context
	resume chan struct{}
}

func (p pausedContext) Done() <-chan struct{} {
	select {
	case <-p.resume:
	case <-p.Context.Done():
	}
	return p.Context.Done()
}

func TestAGrantThatAPauseHasOutlivedIsNotReturned(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		paused := pausedContext{c.Ctx, make(chan struct{})}
		w := Spawn(c, func() (*peerlock.Lock, error) { return n[0].Take(paused, Write, "x") })
		c.Eventually("it is granted", func() bool { return n[0].Status().Held == 1 })
		n[0].Isolate()
		successor := n[1].Hold(Write, "x")
		c.Net.Heal()

		close(paused.resume)
		c.Pass(2 * TTL)
		w.StillWaits()
		c.OK(successor.Unlock())
		l := w.Get()
		Equal(c, "the token is above the successor's", l.Token() > successor.Token(), true)
		c.OK(l.Unlock())
		c.Within(AtOnce, n[0].Stop) // which the lost grant does not hold up
	})
}

// A guardedContext has a mutex of its own, as some web frameworks' do.
type guardedContext struct {
	context.Context
	mu *sync.Mutex
}

func (g guardedContext) Value(key any) any {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.Context.Value(key)
}

// The work holds its context's mutex while the node ends that context.
func TestACallersContextCannotStallTheNode(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, mu := c.Found(1)[0], new(sync.Mutex)
		errDone := errors.New("done")
		work := func(ctx context.Context, _ int64) error {
			done := ctx.Done()
			mu.Lock()
			defer mu.Unlock()
			c.OK(n.Evict(c.Ctx, n.ID))
			<-done
			return errDone
		}
		Is(c, n.Do(guardedContext{c.Ctx, mu}, "x", work), errDone, peerlock.ErrLost)
		ctx, cancel := context.WithCancel(c.Ctx)
		Is(c, n.Lead(guardedContext{ctx, mu}, func(ctx context.Context, term int64) error {
			defer cancel()
			return work(ctx, term)
		}), errDone)
	})
}
