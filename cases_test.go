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
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// Each case is a fault that users have reported in some other lock library.
var cases = []struct {
	name string
	test func(*Cluster)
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
	{"OneVoterHangs", func(c *Cluster) { oneVoterFails(c, (*Node).Isolate) }},
	{"OneVotersFsyncStalls", func(c *Cluster) {
		oneVoterFails(c, func(n *Node) { n.Disk.Delay.Store(int64(time.Minute)) })
	}},
	{"OverlappingReadersKeepComing", overlappingReadersKeepComing},
	{"EightWaitersWithInstantWork", eightWaitersWithInstantWork},
	{"LeaderShutsDownInMidWork", leaderShutsDownInMidWork},
	{"ThereIsNoLeader", thereIsNoLeader},
	{"NewAddressesAndNoDNSAtFirst", newAddressesAndNoDNSAtFirst},
}

func TestCases(t *testing.T) {
	for _, k := range cases {
		t.Run(k.name, func(t *testing.T) { EachBackend(t, k.test) })
	}
	for _, b := range Algorithms { // one at a time, since it measures the heap
		t.Run("NamesAreEachUsedOnce/"+b.String(), func(t *testing.T) { Simulate(t, b, namesAreEachUsedOnce) })
	}
}

func manyGoroutinesOnOneNode(c *Cluster) {
	n := c.Found(3)
	var (
		all     sync.WaitGroup
		balance atomic.Int64
	)
	for range 50 {
		all.Go(func() {
			Is(c, n[0].Do(c.Ctx, "x", func(context.Context, int64) error {
				before := balance.Load()
				time.Sleep(time.Millisecond)
				balance.Store(before + 1)
				return nil
			}), nil)
		})
	}
	all.Wait()
	Equal(c, "the balance", balance.Load(), 50)
}

func twoProcessesWithOneID(c *Cluster) {
	n := c.Found(3)
	held, leading := n[2].Hold(Write, "x"), n[2].Stand(nil).Win()
	twin := c.NewNode(n[2].ID).Move("elsewhere")
	rival := twin.List(n[0], n[1], twin).Start().Stand(nil)
	twin.NotReady(`"n2"`, "in use")
	Says(c, n[0].AddMember(c.Ctx, twin.ID, twin.Addr), `"n2"`, "in use")
	Equal(c, "the twin's terms", len(rival.Terms), 0)
	c.OK(leading.Ctx.Err())
	c.OK(held.Err())
}

func waitersLeaseEndsWhileQueued(c *Cluster) {
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	w := n[1].Queue(Write, "x")
	n[1].Isolate()
	c.OK(held.Unlock())
	held = n[2].Hold(Write, "x")
	c.Net.Heal()
	n[1].AwaitReady()
	c.Pass(TTL)
	w.StillWaits()
	c.OK(held.Unlock())
	c.OK(w.Get().Err())
	n[0].Refused("x")
}

func grantArrivesAfterTheLease(c *Cluster) {
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	w := n[1].Queue(Write, "x")
	c.Net.Latency.Store(int64(2 * TTL))
	c.OK(held.Unlock())
	c.Pass(Lapse)
	w.StillWaits()
	c.Net.Latency.Store(0)
	l := w.Get()
	c.Pass(2 * TTL)
	n[0].Refused("x")
	c.OK(l.Err())
}

func cancelledAtAnyMoment(c *Cluster) {
	n := c.Found(3)
	const hop = time.Millisecond
	c.Net.Latency.Store(int64(hop))
	for _, member := range n {
		member.Disk.Delay.Store(int64(hop))
	}
	cancelled := 0
	for i := range 3 * 20 {
		caller, next := n[i%3], n[(i+1)%3]
		if l, err := caller.Take(c.After(time.Duration(i/3)*hop/2), Write, "x"); err == nil {
			c.OK(l.Unlock())
		} else {
			cancelled++
			Is(c, err, context.DeadlineExceeded)
		}
		Equal(c, "locks held", caller.Status().Held, 0)
		c.Within(AtOnce, func() { c.Touch("x", next) })
	}
	if cancelled <= 3 || cancelled == 3*20 {
		c.Errorf("%d calls were cancelled, so the deadlines did not span the exchange", cancelled)
	}
}

func deadlineWithEveryPeerDownOrHung(c *Cluster) {
	n := c.Found(3)
	n[1].Hold(Write, "x")
	n[1].Isolate()
	n[2].Crash()
	const deadline = 100 * time.Millisecond
	for range 2 { // under its lease, and after
		c.Within(deadline, func() { Is(c, ErrOf(n[0].Take(c.After(deadline), Write, "x")), context.DeadlineExceeded) })
		c.Pass(TTL)
	}
	c.Net.Heal()
	c.Touch("x", n[1], n[0])
}

func cancelledBusyAndNoMajorityDiffer(c *Cluster) {
	n := c.Found(3)
	n[0].Hold(Write, "x")
	ctx, cancel := context.WithCancel(c.Ctx)
	time.AfterFunc(TTL, cancel)
	cancelled, busy := ErrOf(n[1].Take(ctx, Write, "x")), ErrOf(n[1].Take(c.Ctx, Try, "x"))
	n[1].Isolate()
	noMajority := ErrOf(n[1].Take(c.Ctx, Try, "x"))

	kinds := []error{context.Canceled, peerlock.ErrLocked, peerlock.ErrNoQuorum}
	for i, err := range []error{cancelled, busy, noMajority} {
		Is(c, err, kinds[i])
		IsNot(c, err, kinds[(i+1)%3], kinds[(i+2)%3])
	}
}

func unlockAfterTheContextWasCancelled(c *Cluster) {
	n := c.Found(3)
	ctx, cancel := context.WithCancel(c.Ctx)
	held, err := n[0].Take(ctx, Write, "x")
	c.OK(err)
	cancel()
	c.OK(held.Unlock())
	c.Within(AtOnce, func() { n[1].Hold(Try, "x") })
}

func unlockRacesARenewal(c *Cluster) {
	c.Opts = append(c.Opts, peerlock.WithTTL(200*time.Millisecond))
	n := c.Found(3)
	c.Net.Latency.Store(int64(time.Millisecond))
	for i := range 25 { // each millisecond of a heartbeat
		held := n[0].Hold(Write, "x")
		c.Pass(time.Duration(i) * time.Millisecond)
		c.OK(held.Unlock())
		c.Within(AtOnce, func() { c.OK(n[1].Hold(Try, "x").Unlock()) })
	}
}

// holdersPacketsAreDroppedSilently leaves the holder hearing the others, unlike
// the promise that it hears first.
func holdersPacketsAreDroppedSilently(c *Cluster) {
	n := c.Found(3)
	done := n[0].Hold(Write, "x").Context().Done()
	c.Net.Memory.Cut(n[0].Host, n[1].Host)
	c.Net.Memory.Cut(n[0].Host, n[2].Host)
	c.Within(Lapse, func() { n[1].Hold(Write, "x") })
	Equal(c, "the holder had heard", IsClosed(done), true)
}

func aFewHeartbeatsAreLost(c *Cluster) {
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	const heartbeat = TTL / 8
	for outage := heartbeat; outage <= 3*heartbeat; outage += heartbeat {
		for range 4 { // starting at each quarter of a heartbeat
			n[0].Isolate()
			c.Pass(outage)
			c.Net.Heal()
			c.Pass(TTL + heartbeat/4)
			c.OK(held.Err())
		}
	}
}

func voterOfABareMajorityIsRestarted(c *Cluster) {
	n := c.Found(3)
	holder, voter, rival := n[0], n[1], n[2]
	c.OK(rival.Close())
	held := holder.Hold(Write, "x")
	holder.Isolate() // so that it can't remind anyone
	voter.Start()
	w := rival.Start().Queue(Write, "x")
	c.Pass(TTL / 2)
	c.OK(held.Err())
	w.StillWaits()
	w.Get()
}

func oneVoterFails(c *Cluster, fail func(*Node)) {
	n := c.Found(3)
	held := []*peerlock.Lock{n[0].Hold(Write, "a"), n[1].Hold(Write, "b")}
	fail(n[2])
	limit := Lapse
	if backends[c.Algorithm].needsNoOne {
		limit = AtOnce
	}
	for i := range 15 {
		c.Within(limit, func() { c.Touch(fmt.Sprint(i), n[0], n[1]) })
		c.Pass(TTL)
	}
	for _, l := range held {
		c.OK(l.Err())
	}
}

func overlappingReadersKeepComing(c *Cluster) {
	n := c.Found(3)
	readers := c.Load("x")
	for _, member := range slices.Concat(n, n) {
		readers.Add(Read, member)
		c.Pass(readers.Hold / 6)
	}
	for _, member := range n {
		readers.Serves(n...)
		c.Within(2*readers.Hold, func() { c.Touch("x", member) })
	}
}

func eightWaitersWithInstantWork(c *Cluster) {
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	var waiters []Future[struct{}]
	for i := range 8 {
		waiters = append(waiters, Spawn(c, func() (struct{}, error) {
			return struct{}{}, n[i%3].Do(c.Ctx, "x", func(context.Context, int64) error { return nil })
		}))
	}
	c.Pass(TTL)
	c.Within(10*time.Millisecond, func() {
		c.OK(held.Unlock())
		for _, w := range waiters {
			w.Get()
		}
	})
}

// namesAreEachUsedOnce makes its names so long that a few hundred show a leak.
func namesAreEachUsedOnce(c *Cluster) {
	const batch, length = 500, 1024
	n := c.Found(3)
	use := func(from int) (heap int64) {
		for i := from; i < from+batch; i++ {
			c.OK(n[i%3].Do(c.Ctx, fmt.Sprintf("%0*d", length, i), func(context.Context, int64) error { return nil }))
		}
		c.Pass(TTL)
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	c.Touch("x", n[0])
	// A buffer may grow during any one batch, but a leak grows during all.
	var growth []int64
	for heap := use(0); len(growth) == 0 || slices.Min(growth) > batch*length/2; {
		if len(growth) == 4 {
			c.Fatalf("the heap grew by %v bytes", growth)
		}
		next := use((len(growth) + 1) * batch)
		heap, growth = next, append(growth, next-heap)
	}
	c.Touch("x", n[1]) // with a higher token, though the name was forgotten
	for _, member := range n {
		c.OK(member.Close())
		records, err := member.Disk.Load()
		c.OK(err)
		if len(records) > 10 {
			c.Errorf("%s stores %d records", member.ID, len(records))
		}
	}
}

func leaderShutsDownInMidWork(c *Cluster) {
	n := c.Found(3)
	var returned atomic.Bool
	old := n[2].Stand(func() {
		time.Sleep(TTL / 2)
		returned.Store(true)
	})
	work := old.Win()
	next := n[1].Stand(nil)
	c.Pass(TTL)
	c.OK(work.Ctx.Err())
	closing := Spawn(c, func() (struct{}, error) { return struct{}{}, n[2].Close() })
	c.Within(TTL/2+AtOnce, func() { next.Win() })
	Equal(c, "the work had returned", returned.Load(), true)
	Is(c, context.Cause(work.Ctx), peerlock.ErrClosed)
	Is(c, old.Wait(), peerlock.ErrClosed)
	closing.Get()
}

func thereIsNoLeader(c *Cluster) {
	n := c.Found(3)
	c.Agree(n[2], n...)
	leader, err := n[0].Leader(c.Ctx)
	c.OK(err)
	n[1].Crash()
	n[2].Crash()
	c.Pass(TTL)
	Equal(c, "the term is over", IsClosed(leader.Done), true)
	Is(c, ErrOf(n[0].Leader(c.After(TTL))), context.DeadlineExceeded, peerlock.ErrNoQuorum)
}

func newAddressesAndNoDNSAtFirst(c *Cluster) {
	n := c.Found(3)
	c.Touch("x", n...)
	c.Net.NoDNS.Store(true)
	for _, member := range n {
		member.Crash()
	}
	for _, member := range n {
		member.Start() // on a new port under the old name
	}
	n[0].NotReady("no such host")
	c.Pass(30*time.Second - 2*TTL)
	c.Net.NoDNS.Store(false)
	c.Within(2*Lapse, func() { c.Touch("x", n...) })
}
