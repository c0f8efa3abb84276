package contract

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

var crowd = flag.Int("replicas", 24, "the size of the largest fleet")

// recordKey is where the registry has the cluster.
const recordKey = "slot-0"

// A bystander holds one lock throughout, and times its calls for others.
type bystander struct {
	fleet   *Fleet
	held    *peerlock.Lock
	longest atomic.Int64
	stop    func()
}

func standBy(f *Fleet, r Replica) *bystander { return standByEvery(f, r, 20*time.Millisecond) }

func standByEvery(f *Fleet, r Replica, pause time.Duration) *bystander {
	b := &bystander{fleet: f, held: r.Hold(Write, "held by "+r.ID)}
	var stopped atomic.Bool
	var worker sync.WaitGroup
	worker.Go(func() {
		for i := 0; !stopped.Load() && f.Ctx.Err() == nil; i++ {
			start := time.Now()
			if l, err := r.Take(f.Ctx, Write, fmt.Sprint(r.ID, "'s ", i)); err == nil {
				_ = l.Unlock() // a loss shows in the lock that is held
			}
			b.longest.Store(max(b.longest.Load(), int64(time.Since(start))))
			time.Sleep(pause)
		}
	})
	b.stop = func() {
		stopped.Store(true)
		worker.Wait()
	}
	f.Tasks.Go(worker.Wait)
	return b
}

// stalledAtMost ends the watch, and checks that the lock is still held.
func (b *bystander) stalledAtMost(limit time.Duration) {
	f := b.fleet
	f.Helper()
	b.stop()
	f.OK(b.held.Unlock())
	stall := time.Duration(b.longest.Load())
	f.Logf("the longest stall was %v", stall)
	if stall > limit {
		f.Errorf("a call stalled for %v, want at most %v", stall, limit)
	}
}

// timed is Within, and logs the time.
func timed(f *Fleet, what string, limit time.Duration, fn func()) {
	f.Helper()
	start := time.Now()
	f.Within(limit, fn)
	f.Logf("%s took %v", what, time.Since(start))
}

func stopAll(f *Fleet, replicas []Replica, gap time.Duration) {
	var all sync.WaitGroup
	for _, r := range replicas {
		all.Go(func() {
			if err := r.Close(); err != nil {
				f.Error(err)
			}
		})
		time.Sleep(gap)
	}
	all.Wait()
}

func crashAll(replicas []Replica) {
	for _, r := range replicas {
		r.Crash()
	}
}

func without(all []Replica, r Replica) []Replica {
	return slices.DeleteFunc(slices.Clone(all), func(other Replica) bool { return other == r })
}

func TestReplicasThatStartAtOnceMakeOneCluster(t *testing.T) {
	for _, size := range []int{1, 2, 3, *crowd} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				var all []Replica
				timed(f, "the first start", TTL+2*time.Second, func() { all = f.Scale(size) })
				f.Spread(all)
				all[0].Hold(Write, "x")
				for _, r := range all {
					r.Refused("x")
				}
				Equal(f, "the log", len(f.Logs.Lines()), 0)
			})
		})
	}
}

func TestIdleReplicasLeaveTheRegistryAlone(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		all := f.Scale(*crowd)
		f.Spread(all)
		f.Pass(time.Second)
		reads, writes := f.Registry.Reads.Load(), f.Registry.Writes.Load()
		const seconds = 40
		f.Pass(seconds * time.Second)
		reads, writes = f.Registry.Reads.Load()-reads, f.Registry.Writes.Load()-writes
		size := len(f.Registry.Value(recordKey))
		f.Logf("%d replicas: %.1f writes and %.1f reads a second, of %d bytes", len(all),
			float64(writes)/seconds, float64(reads)/seconds, size)
		if writes >= 3*seconds || reads >= 10*seconds || size > 2048 {
			f.Error("want under 3 writes and 10 reads, of at most 2 KiB")
		}
	})
}

// stallAfterDeaths is the longest that a call may take when members have been killed for that long.
func stallAfterDeaths(f *Fleet, spell time.Duration) time.Duration {
	if f.Algorithm == peerlock.Centralized { // each may have been the name's coordinator
		return spell + TTL + time.Second
	}
	return time.Second
}

func TestARollingDeployOfReplicasDisturbsNobody(t *testing.T) {
	for name, exit := range map[string]func(Replica){
		"Close":    func(r Replica) { r.Stop() },
		"no Close": func(r Replica) { r.Crash() },
		"the database first": func(r Replica) {
			r.Access.Closed.Store(true)
			r.Stop()
		},
	} {
		for _, size := range []int{1, 2, 5} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					all := f.Scale(size)
					b := standBy(f, f.Scale(1, peerlock.AsClient())[0])
					start := time.Now()
					for range 2 * size {
						all = append(all, f.Scale(1)...)
						exit(all[0])
						all = all[1:]
						if name == "no Close" {
							f.Pass(time.Second) // since a member that dies hands nothing over
						}
					}
					f.Spread(all)
					if name == "no Close" {
						b.stalledAtMost(stallAfterDeaths(f, time.Since(start)))
					} else {
						b.stalledAtMost(time.Second)
						Equal(f, "the log", len(f.Logs.Lines()), 0)
					}
				})
			})
		}
	}
}

func TestADeployChangesTheRegistrysLeaseAndGrace(t *testing.T) {
	for _, wait := range []time.Duration{2 * time.Second, 50 * time.Second} {
		onFleet(t, func(f *Fleet) {
			old := f.Scale(2)
			b := standBy(f, f.Scale(1, peerlock.AsClient())[0])
			next := f.Scale(2, peerlock.WithRegistryLease(wait), peerlock.WithRegistryGrace(wait))
			stopAll(f, old, 0)
			f.Spread(next)
			b.stalledAtMost(time.Second)

			f.Pass(time.Second)
			crashAll(next)
			start := time.Now()
			timed(f, "resuming", 2*wait+Lapse, func() { f.Touch("x", f.Launch().Node) })
			Equal(f, "it has waited", time.Since(start) >= 2*wait+TTL, true)
		})
	}
}

func TestBlueAndGreenReplicasDisturbNobody(t *testing.T) {
	for _, gap := range []time.Duration{0, 7 * time.Millisecond, 60 * time.Millisecond} {
		t.Run(gap.String(), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				blue := f.Scale(4)
				f.Spread(blue)
				green := f.Scale(4)
				b := standBy(f, green[0])
				stopAll(f, blue, gap)
				f.Spread(green)
				b.stalledAtMost(time.Second)
			})
		})
	}
}

func TestScalingReplicasOutAndInDisturbsNobody(t *testing.T) {
	for size, gap := range map[int]time.Duration{*crowd: 0, 8: 7 * time.Millisecond, 7: 60 * time.Millisecond} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				one := f.Scale(1)
				b := standBy(f, one[0])
				more := f.Scale(size - 1)
				f.Spread(slices.Concat(one, more))
				stopAll(f, more, gap)
				f.Spread(one)
				b.stalledAtMost(time.Second)
			})
		})
	}
}

func TestReplicasScaleToZeroAndBack(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		all := f.Scale(1)
		for _, size := range []int{5, 1, 2, 5, 1} {
			f.Spread(all)
			f.Touch("x", Nodes(all...)...)
			slow := all[0].Hold(Write, "slow")
			time.AfterFunc(time.Second, func() { _ = slow.Unlock() }) // it has ended with the node
			stopAll(f, all, time.Duration(size)*10*time.Millisecond)
			f.Pass(time.Duration(size-1) * time.Second)
			timed(f, "the first lock", 2*time.Second, func() {
				all = nil
				for range size {
					all = append(all, f.Launch())
				}
				f.Touch("x", all[0].Node)
			})
		}
	})
}
