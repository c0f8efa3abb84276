package peerlock_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

// Each case is a fault that users have reported in some other lock library.
var cases = []struct {
	name string
	test func(*cluster)
}{
	{"ManyGoroutinesOnOneNode", manyGoroutinesOnOneNode},
	{"TwoProcessesWithOneID", twoProcessesWithOneID},
	{"WaitersLeaseEndsWhileQueued", waitersLeaseEndsWhileQueued},
	{"GrantArrivesAfterTheLease", grantArrivesAfterTheLease},
	{"CancelledAtAnyMoment", cancelledAtAnyMoment},
	{"DeadlineWithEveryPeerDownOrHung", deadlineWithEveryPeerDownOrHung},
	{"CancelledBusyAndNoMajorityDiffer", cancelledBusyAndNoMajorityDiffer},
	{"UnlockAfterTheContextWasCancelled", unlockAfterTheContextWasCancelled},
	{"UnlockRacesARenewal", unlockRacesARenewal},
	{"HoldersPacketsAreDroppedSilently", holdersPacketsAreDroppedSilently},
	{"AFewHeartbeatsAreLost", aFewHeartbeatsAreLost},
	{"VoterOfABareMajorityIsRestarted", voterOfABareMajorityIsRestarted},
	{"OneVoterHangs", func(c *cluster) { oneVoterFails(c, (*node).isolate) }},
	{"OneVotersFsyncStalls", func(c *cluster) { oneVoterFails(c, func(n *node) { n.disk.delay.Store(int64(time.Minute)) }) }},
	{"OverlappingReadersKeepComing", overlappingReadersKeepComing},
	{"EightWaitersWithInstantWork", eightWaitersWithInstantWork},
	{"LeaderShutsDownInMidWork", leaderShutsDownInMidWork},
	{"ThereIsNoLeader", thereIsNoLeader},
	{"NewAddressesAndNoDNSAtFirst", newAddressesAndNoDNSAtFirst},
}

func TestCases(t *testing.T) {
	for _, k := range cases {
		t.Run(k.name, func(t *testing.T) { eachBackend(t, k.test) })
	}
	for _, b := range backends { // one at a time, since it measures the heap
		t.Run("NamesAreEachUsedOnce/"+b.String(), func(t *testing.T) { simulate(t, b, namesAreEachUsedOnce) })
	}
}

func manyGoroutinesOnOneNode(c *cluster) {
	n := c.found(3)
	var (
		all     sync.WaitGroup
		balance atomic.Int64
	)
	for range 50 {
		all.Go(func() {
			is(c, n[0].Do(c.ctx, "x", func(context.Context, int64) error {
				before := balance.Load()
				time.Sleep(time.Millisecond)
				balance.Store(before + 1)
				return nil
			}), nil)
		})
	}
	all.Wait()
	equal(c, "the balance", balance.Load(), 50)
}

func twoProcessesWithOneID(c *cluster) {
	n := c.found(3)
	held, leading := n[2].hold(write, "x"), n[2].lead(nil).win()
	twin := c.newNode(n[2].id).move("elsewhere")
	rival := twin.list(n[0], n[1], twin).start().lead(nil)
	twin.notReady(`"n2"`, "in use")
	says(c, n[0].AddMember(c.ctx, twin.id, twin.addr), `"n2"`, "in use")
	equal(c, "the twin's terms", len(rival.terms), 0)
	c.ok(leading.ctx.Err())
	c.ok(held.Err())
}

func waitersLeaseEndsWhileQueued(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	w := n[1].queue(write, "x")
	n[1].isolate()
	c.ok(held.Unlock())
	held = n[2].hold(write, "x")
	c.net.heal()
	n[1].ready()
	c.pass(ttl)
	w.stillWaits()
	c.ok(held.Unlock())
	c.ok(w.get().Err())
	n[0].refused("x")
}

func grantArrivesAfterTheLease(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	w := n[1].queue(write, "x")
	c.net.latency.Store(int64(2 * ttl))
	c.ok(held.Unlock())
	c.pass(lapse)
	w.stillWaits()
	c.net.latency.Store(0)
	l := w.get()
	c.pass(2 * ttl)
	n[0].refused("x")
	c.ok(l.Err())
}

func cancelledAtAnyMoment(c *cluster) {
	n := c.found(3)
	const hop = time.Millisecond
	c.net.latency.Store(int64(hop))
	for _, member := range n {
		member.disk.delay.Store(int64(hop))
	}
	cancelled := 0
	for i := range 3 * 20 {
		caller, next := n[i%3], n[(i+1)%3]
		if l, err := caller.take(c.after(time.Duration(i/3)*hop/2), write, "x"); err == nil {
			c.ok(l.Unlock())
		} else {
			cancelled++
			is(c, err, context.DeadlineExceeded)
		}
		equal(c, "locks held", caller.Status().Held, 0)
		c.within(atOnce, func() { c.touch("x", next) })
	}
	if cancelled <= 3 || cancelled == 3*20 {
		c.Errorf("%d calls were cancelled, so the deadlines did not span the exchange", cancelled)
	}
}

func deadlineWithEveryPeerDownOrHung(c *cluster) {
	n := c.found(3)
	n[1].hold(write, "x")
	n[1].isolate()
	n[2].Crash()
	const deadline = 100 * time.Millisecond
	for range 2 { // under its lease, and after
		c.within(deadline, func() { is(c, errOf(n[0].take(c.after(deadline), write, "x")), context.DeadlineExceeded) })
		c.pass(ttl)
	}
	c.net.heal()
	c.touch("x", n[1], n[0])
}

func cancelledBusyAndNoMajorityDiffer(c *cluster) {
	n := c.found(3)
	n[0].hold(write, "x")
	ctx, cancel := context.WithCancel(c.ctx)
	time.AfterFunc(ttl, cancel)
	cancelled, busy := errOf(n[1].take(ctx, write, "x")), errOf(n[1].take(c.ctx, try, "x"))
	n[1].isolate()
	noMajority := errOf(n[1].take(c.ctx, try, "x"))

	kinds := []error{context.Canceled, peerlock.ErrLocked, peerlock.ErrNoQuorum}
	for i, err := range []error{cancelled, busy, noMajority} {
		is(c, err, kinds[i])
		isNot(c, err, kinds[(i+1)%3], kinds[(i+2)%3])
	}
}

func unlockAfterTheContextWasCancelled(c *cluster) {
	n := c.found(3)
	ctx, cancel := context.WithCancel(c.ctx)
	held, err := n[0].take(ctx, write, "x")
	c.ok(err)
	cancel()
	c.ok(held.Unlock())
	c.within(atOnce, func() { n[1].hold(try, "x") })
}

func unlockRacesARenewal(c *cluster) {
	c.opts = append(c.opts, peerlock.WithTTL(200*time.Millisecond))
	n := c.found(3)
	c.net.latency.Store(int64(time.Millisecond))
	for i := range 25 { // each millisecond of a heartbeat
		held := n[0].hold(write, "x")
		c.pass(time.Duration(i) * time.Millisecond)
		c.ok(held.Unlock())
		c.within(atOnce, func() { c.ok(n[1].hold(try, "x").Unlock()) })
	}
}

// holdersPacketsAreDroppedSilently leaves the holder hearing the others, unlike
// the promise that it hears first.
func holdersPacketsAreDroppedSilently(c *cluster) {
	n := c.found(3)
	done := n[0].hold(write, "x").Context().Done()
	c.net.memory.Cut(n[0].host, n[1].host)
	c.net.memory.Cut(n[0].host, n[2].host)
	c.within(lapse, func() { n[1].hold(write, "x") })
	equal(c, "the holder had heard", isClosed(done), true)
}

func aFewHeartbeatsAreLost(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	const heartbeat = ttl / 8
	for outage := heartbeat; outage <= 3*heartbeat; outage += heartbeat {
		for range 4 { // starting at each quarter of a heartbeat
			n[0].isolate()
			c.pass(outage)
			c.net.heal()
			c.pass(ttl + heartbeat/4)
			c.ok(held.Err())
		}
	}
}

func voterOfABareMajorityIsRestarted(c *cluster) {
	n := c.found(3)
	holder, voter, rival := n[0], n[1], n[2]
	c.ok(rival.Close())
	held := holder.hold(write, "x")
	holder.isolate() // so that it can't remind anyone
	voter.start()
	w := rival.start().ready().queue(write, "x")
	c.pass(ttl / 2)
	c.ok(held.Err())
	w.stillWaits()
	w.get()
}

func oneVoterFails(c *cluster, fail func(*node)) {
	n := c.found(3)
	held := []*peerlock.Lock{n[0].hold(write, "a"), n[1].hold(write, "b")}
	fail(n[2])
	limit := lapse
	if c.backend.needsNoOne {
		limit = atOnce
	}
	for i := range 15 {
		c.within(limit, func() { c.touch(fmt.Sprint(i), n[0], n[1]) })
		c.pass(ttl)
	}
	for _, l := range held {
		c.ok(l.Err())
	}
}

func overlappingReadersKeepComing(c *cluster) {
	n := c.found(3)
	readers := c.load("x")
	for _, member := range slices.Concat(n, n) {
		readers.add(read, member)
		c.pass(readers.hold / 6)
	}
	for _, member := range n {
		readers.serves(n...)
		c.within(2*readers.hold, func() { c.touch("x", member) })
	}
}

func eightWaitersWithInstantWork(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	var waiters []future[struct{}]
	for i := range 8 {
		waiters = append(waiters, spawn(c, func() (struct{}, error) {
			return struct{}{}, n[i%3].Do(c.ctx, "x", func(context.Context, int64) error { return nil })
		}))
	}
	c.pass(ttl)
	c.within(10*time.Millisecond, func() {
		c.ok(held.Unlock())
		for _, w := range waiters {
			w.get()
		}
	})
}

// namesAreEachUsedOnce makes its names so long that a few hundred show a leak.
func namesAreEachUsedOnce(c *cluster) {
	const batch, length = 500, 1024
	n := c.found(3)
	use := func(from int) (heap int64) {
		for i := from; i < from+batch; i++ {
			c.ok(n[i%3].Do(c.ctx, fmt.Sprintf("%0*d", length, i), func(context.Context, int64) error { return nil }))
		}
		c.pass(ttl)
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	c.touch("x", n[0])
	// A buffer may grow during any one batch, but a leak grows during all.
	var growth []int64
	for heap := use(0); len(growth) == 0 || slices.Min(growth) > batch*length/2; {
		if len(growth) == 4 {
			c.Fatalf("the heap grew by %v bytes", growth)
		}
		next := use((len(growth) + 1) * batch)
		heap, growth = next, append(growth, next-heap)
	}
	c.touch("x", n[1]) // with a higher token, though the name was forgotten
	for _, member := range n {
		c.ok(member.Close())
		records, err := member.disk.Load()
		c.ok(err)
		if len(records) > 10 {
			c.Errorf("%s stores %d records", member.id, len(records))
		}
	}
}

func leaderShutsDownInMidWork(c *cluster) {
	n := c.found(3)
	var returned atomic.Bool
	old := n[2].lead(func() {
		time.Sleep(ttl / 2)
		returned.Store(true)
	})
	work := old.win()
	next := n[1].lead(nil)
	c.pass(ttl)
	c.ok(work.ctx.Err())
	closing := spawn(c, func() (struct{}, error) { return struct{}{}, n[2].Close() })
	c.within(ttl/2+atOnce, func() { next.win() })
	equal(c, "the work had returned", returned.Load(), true)
	is(c, context.Cause(work.ctx), peerlock.ErrClosed)
	is(c, old.wait(), peerlock.ErrClosed)
	closing.get()
}

func thereIsNoLeader(c *cluster) {
	n := c.found(3)
	c.agree(n[2], n...)
	leader, err := n[0].Leader(c.ctx)
	c.ok(err)
	n[1].Crash()
	n[2].Crash()
	c.pass(ttl)
	equal(c, "the term is over", isClosed(leader.Done), true)
	is(c, errOf(n[0].Leader(c.after(ttl))), context.DeadlineExceeded, peerlock.ErrNoQuorum)
}

func newAddressesAndNoDNSAtFirst(c *cluster) {
	n := c.found(3)
	c.touch("x", n...)
	c.net.noDNS.Store(true)
	for _, member := range n {
		member.Crash()
	}
	for _, member := range n {
		member.start() // on a new port under the old name
	}
	n[0].notReady("no such host")
	c.pass(30*time.Second - 2*ttl)
	c.net.noDNS.Store(false)
	c.within(2*lapse, func() { c.touch("x", n...) })
}
