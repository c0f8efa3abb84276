//go:build !race

package hostile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/registry"
)

// refused times a call that must fail with an error that has the text.
func refused(t *testing.T, text string, call func() error) {
	t.Helper()
	timed(t, func() {
		if err := call(); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	})
}

// names returns n different names of one size.
func names(prefix string, n, size int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("%s%0*d", prefix, size-len(prefix), i)
	}
	return all
}

func tryJobs(t *testing.T, node *peerlock.Node) {
	ctx, size := bounded(t), maxJobBytes/maxJobs
	run := func(name string) func() error {
		return func() error {
			ran, err := node.Once(ctx, name, 1, func(context.Context, int64) error { return nil })
			if ran != (err == nil) {
				t.Errorf("whether it ran is %v, with the error %v", ran, err)
			}
			return err
		}
	}
	jobs := names("", maxJobs, size)
	var g errgroup.Group
	for _, name := range jobs {
		g.Go(run(name))
	}
	must(t, g.Wait())
	must(t, node.Forget(ctx, jobs[0]))
	refused(t, "Forget", run(strings.Repeat("x", size+1))) // too many bytes
	must(t, run("x")())
	refused(t, "Forget", run("y")) // too many names
}

// tryFleetJobs fills a registry with the longest names, until one is refused.
func tryFleetJobs(t *testing.T, _ *peerlock.Node) {
	replica, err := peerlock.New(peerlock.WithRegistry(registry.Memory()), peerlock.WithListen("127.0.0.1:0"))
	must(t, err)
	defer func() { must(t, replica.Close()) }()
	run := func(name string) error {
		_, err := replica.Once(bounded(t), name, 1, func(context.Context, int64) error { return nil })
		return err
	}
	all := names("", 2*maxFleetJobs, maxName)
	taken := slices.IndexFunc(all, func(name string) bool { return run(name) != nil })
	jobs, err := replica.Jobs(bounded(t))
	if err != nil || taken < maxFleetJobs || len(jobs) != taken {
		t.Fatalf("%d names were taken, and %d are listed: %v", taken, len(jobs), err)
	}
	refused(t, "Forget", func() error { return run(all[taken]) })
}

// tryShards has one node own every shard of the largest group.
func tryShards(t *testing.T, node *peerlock.Node) {
	ctx, stop := context.WithCancel(bounded(t))
	defer stop()
	var owned atomic.Int64
	work := func(ctx context.Context, _ int, _ int64) error {
		if owned.Add(1) == maxShards {
			stop()
		}
		<-ctx.Done()
		return nil
	}
	refused(t, strconv.Itoa(maxShards), func() error { return node.Shards("group", maxShards+1).Run(ctx, work) })
	if err := node.Shards("group", maxShards).Run(ctx, work); !errors.Is(err, context.Canceled) {
		t.Errorf("%d shards were owned: %v", owned.Load(), err)
	}
}

func tryLockAll(t *testing.T, node *peerlock.Node) {
	all := names("", maxParts+1, maxName)
	l, err := node.LockAll(bounded(t), all[1:]...)
	must(t, err)
	refused(t, strconv.Itoa(maxParts), func() error { _, err := node.LockAll(bounded(t), all...); return err })
	must(t, l.Unlock())
}

func tryPermits(t *testing.T, node *peerlock.Node) {
	ctx, name := bounded(t), strings.Repeat("x", maxName)
	l, err := node.Semaphore(name, maxParts).Acquire(ctx, maxParts)
	must(t, err)
	if _, err := node.Semaphore(name, maxParts).TryAcquire(ctx, 1); !errors.Is(err, peerlock.ErrLocked) {
		t.Errorf("a try of a full semaphore: %v", err)
	}
	refused(t, strconv.Itoa(maxParts), func() error {
		_, err := node.Semaphore(name, maxParts+1).Acquire(ctx, 1)
		return err
	})
	must(t, l.Unlock())
}

// tryLabels has more bytes of labels listed than one frame can hold.
func tryLabels(t *testing.T, node *peerlock.Node) {
	const n = 2 * maxFrame / maxLabel
	ctx := bounded(t)
	for i, label := range names("", n, maxLabel) {
		l, err := node.Lock(peerlock.Label(ctx, label), strconv.Itoa(i))
		must(t, err)
		defer func() { must(t, l.Unlock()) }()
	}
	client := startNode(t, patience, peerlock.AsClient(), peerlock.WithPeers(node.Status().Members[0].Addr))
	holders, err := client.Holders(ctx, "")
	if err != nil || len(holders) != n+1 || len(holders[0].Label) != maxLabel {
		t.Fatalf("%d holders are listed: %v", len(holders), err)
	}
	long := peerlock.Label(ctx, strings.Repeat("x", maxLabel+1))
	refused(t, "label", func() error { _, err := node.Lock(long, "free"); return err })
}

// tryEdges makes waits under more holds than a node publishes. Nothing is refused: the
// last ones only wait for room, and a deadlock among them is found once there is some.
func tryEdges(t *testing.T, node *peerlock.Node) {
	ctx := bounded(t)
	blocker, err := node.Lock(ctx, otherName)
	must(t, err)
	var waits errgroup.Group
	nest := func(under *peerlock.Lock, name string) {
		waits.Go(func() error {
			l, err := node.Lock(under.Context(), name)
			if err == nil {
				err = l.Unlock()
			}
			return errors.Join(err, under.Unlock())
		})
	}
	hold := func(prefix string) (*peerlock.Lock, string) {
		all := names(prefix, maxParts, maxName)
		l, err := node.LockAll(ctx, all...)
		must(t, err)
		return l, all[0]
	}
	for i := range maxEdges / maxParts {
		l, _ := hold(strconv.Itoa(i))
		nest(l, otherName)
	}
	a, aName := hold("a")
	b, bName := hold("b")
	nest(a, bName)
	nest(b, aName)
	waitedLong := func(w []peerlock.Waiter) bool { return len(w) > 0 && time.Since(w[0].Since) >= 3*time.Second }
	for waiters := []peerlock.Waiter(nil); !waitedLong(waiters); time.Sleep(100 * time.Millisecond) {
		waiters, err = node.Waiters(ctx, otherName)
		must(t, err)
	}
	t.Logf("live heap: %d MiB", liveHeap()>>20)
	must(t, blocker.Unlock())
	if err := waits.Wait(); !errors.Is(err, peerlock.ErrDeadlock) {
		t.Errorf("the waits ended with %v", err)
	}
}

// tryRoles fills the part alone, as its own member. Through the API each watch would take a goroutine.
func tryRoles(t *testing.T, _ *peerlock.Node) {
	const self = alg.Session(stranger + 1)
	var mail []*roles.Message
	send := func(_ alg.Session, m *roles.Message) { mail = append(mail, m) }
	rs := roles.New(roles.Config{ID: "a", Incarnation: stranger, Send: send})
	rs.Install(&view.View{
		Members:  []view.Member{{ID: "a", Store: 1}},
		Sessions: []view.Session{{ID: self, Incarnation: stranger, Store: 1}},
	}, self)
	for i := range maxRoles {
		must(t, rs.Watch(strconv.Itoa(i), func(leader.Leader) {}))
		if len(mail) != 1 {
			t.Fatalf("a watch sent %d messages", len(mail))
		}
		rs.Receive(self, mail[0])
		mail = mail[:0]
	}
	t.Logf("live heap: %d MiB", liveHeap()>>20)
	refused(t, "limit", func() error { return rs.Watch("more", func(leader.Leader) {}) })
}
