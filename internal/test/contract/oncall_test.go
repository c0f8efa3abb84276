package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestWaitersAndHoldersShowWhoSinceWhenAndWhy(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		held := must(c)(n[0].Lock(peerlock.Label(c.Ctx, "backup"), "x"))
		began := time.Now()
		n[1].QueueUntil(peerlock.Label(c.Ctx, "report\n"), Read, "x")
		c.Pass(time.Second)
		n[0].Queue(Write, "x")
		for _, name := range []string{"x", ""} {
			waiters, err := n[2].Waiters(c.Ctx, name)
			c.OK(err)
			if len(waiters) != 2 || waiters[0].Since.Sub(began).Abs() > AtOnce {
				c.Fatalf("got %+v", waiters)
			}
			Equal(c, "the first", waiters[0], peerlock.Waiter{
				Name: "x", ID: n[1].ID, Label: "report\n", Since: waiters[0].Since, Shared: true,
			})
			Equal(c, "the second", waiters[1].ID, n[0].ID)
		}
		holders, err := n[2].Holders(c.Ctx, "x")
		c.OK(err)
		text, err := json.Marshal(holders)
		c.OK(err)
		for _, want := range []string{fmt.Sprintf(`"Token":"%d"`, held.Token()), `"Label":"backup"`} {
			Equal(c, string(text)+" has "+want, strings.Contains(string(text), want), true)
		}
	})
}

func TestRevokeEndsOneHoldAndTheHolderHearsFirst(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		stale := n[0].Hold(Write, "x")
		c.OK(stale.Unlock())
		held, other := n[0].Hold(Write, "x"), n[0].Hold(Write, "y")
		for _, token := range []int64{stale.Token(), other.Token(), 0, -1} {
			Is(c, n[2].Revoke(c.Ctx, "x", token), peerlock.ErrNotHeld)
		}
		c.OK(held.Err())

		next := n[1].Queue(Write, "x")
		revoke := Spawn(c, func() (int, error) { return 0, n[2].Revoke(c.Ctx, "x", held.Token()) })
		<-held.Context().Done()
		Is(c, held.Err(), peerlock.ErrLost)
		Says(c, held.Err(), "revoked")
		c.Pass(TTL / 20)
		next.StillWaits() // the holder has time to stop
		c.Within(TTL/8, func() { revoke.Get() })
		c.Within(AtOnce, func() { next.Get() })
		c.OK(other.Err())
		Is(c, held.Unlock(), peerlock.ErrLost)
		c.OK(next.Get().Err())

		all, permits := must(c)(n[0].LockAll(c.Ctx, "a", "b")), must(c)(n[0].Semaphore("s", 3).Acquire(c.Ctx, 2))
		c.OK(n[0].Revoke(c.Ctx, "a", all.Token()))
		c.OK(n[1].Revoke(c.Ctx, "s", permits.Token()))
		Is(c, all.Err(), peerlock.ErrLost)
		Is(c, permits.Err(), peerlock.ErrLost)
		n[1].Hold(Try, "b")
		must(c)(n[1].Semaphore("s", 3).TryAcquire(c.Ctx, 3))
	})
}

func TestASilentNodeHidesNoOtherHolderAndStopsNoRevocation(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		c.Client("silent", n[0]).Isolate()
		holders, err := n[1].Holders(c.After(TTL/8), "")
		Is(c, err, context.DeadlineExceeded)
		Equal(c, "holders so far", len(holders), 1)
		c.Within(TTL/4, func() { c.OK(n[1].Revoke(c.Ctx, "x", held.Token())) })
	})
}

func TestAWaitThatTimesOutNamesTheLockAndItsHolder(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		must(c)(n[0].RLock(peerlock.Label(c.Ctx, "backup"), "x\n"))
		for _, node := range n {
			err := ErrOf(node.Lock(c.After(200*time.Millisecond), "x\n"))
			Is(c, err, context.DeadlineExceeded)
			Says(c, err, `lock "x\n"`, fmt.Sprintf("held by %q", n[0].ID), `"backup"`)
		}
	})
}

func TestAWaitOfOverAMinuteLogsOneLine(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		must(c)(n[0].Lock(peerlock.Label(c.Ctx, "backup"), "x"))
		n[1].Queue(Write, "x")
		n[1].Queue(Write, "x")
		lines := func() []string {
			unrelated := func(l string) bool { return !strings.Contains(l, "over a minute") }
			return slices.DeleteFunc(c.Logs.Lines(), unrelated)
		}
		c.Pass(59 * time.Second)
		Equal(c, "early lines", len(lines()), 0)
		c.Pass(72 * time.Second) // into the third minute
		holder := "holder=" + n[0].ID + " holder_label=backup"
		if got := lines(); len(got) != 1 || !strings.Contains(got[0], "lock=x") ||
			!strings.Contains(got[0], holder) {
			c.Errorf("got %q", got)
		}
	})
}

func TestLongWaitsThatAlternateLogOneLineForEachName(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		must(c)(n.LockAll(c.Ctx, "x", "y"))
		for _, name := range []string{"x", "y", "x", "y"} {
			n.Queue(Write, name)
		}
		c.Pass(70 * time.Second)
		Equal(c, "lines", strings.Count(c.Logs.String(), "over a minute"), 2)
	})
}

func TestAnUnlockedLockIsFreedThoughItsContextRefersToIt(t *testing.T) {
	type request struct{ lock *peerlock.Lock }
	type requestKey struct{}
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		serve := func() weak.Pointer[request] {
			r := new(request)
			r.lock = must(c)(n.Lock(context.WithValue(c.Ctx, requestKey{}, r), "name"))
			c.Pass(2 * time.Second) // from then on, the node watches for it to be dropped
			c.OK(errors.Join(r.lock.Context().Err(), r.lock.Unlock()))
			return weak.Make(r)
		}
		served := serve()
		c.Eventually("the request is freed", func() bool {
			runtime.GC()
			return served.Value() == nil
		})
	})
}

func TestADroppedLockIsReportedAndStaysHeld(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		kept := must(c)(n.Lock(c.Ctx, "kept"))
		must(c)(n.Lock(c.Ctx, "dropped"))
		c.Pass(2 * time.Second)
		c.Eventually("it is logged", func() bool {
			runtime.GC()
			namesIt := func(l string) bool { return strings.Contains(l, "lock=dropped") }
			return slices.ContainsFunc(c.Logs.Lines(), namesIt)
		})
		n.Refused("dropped")
		Equal(c, "a false report", strings.Contains(c.Logs.String(), "lock=kept"), false)
		c.OK(kept.Unlock())
	})
}

func TestRevokeSucceedsThoughTheHolderExitsAtOnce(t *testing.T) {
	for _, mode := range []Mode{Write, Read} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(3)
			holder := c.Client("holder", n[0])
			held := holder.Hold(mode, "x")
			revoke := Spawn(c, func() (int, error) { return 0, n[1].Revoke(c.Ctx, "x", held.Token()) })
			<-held.Context().Done()
			c.Pass(TTL / 100)
			holder.Crash()
			revoke.Get()
		})
	}
}
