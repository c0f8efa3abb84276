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

// A bystander holds one lock throughout, and times its calls for others.
type bystander struct {
	fleet   *Fleet
	held    *peerlock.Lock
	longest atomic.Int64
	stop    func()

	since         time.Time
	reads, writes int64
}

func standBy(f *Fleet, r Replica) *bystander {
	b := &bystander{fleet: f, held: r.Hold(Write, "held by "+r.ID), since: time.Now(), reads: f.Registry.Reads.Load(), writes: f.Registry.Writes.Load()}
	var stopped atomic.Bool
	var worker sync.WaitGroup
	worker.Go(func() {
		for i := 0; !stopped.Load() && f.Ctx.Err() == nil; i++ {
			start := time.Now()
			if l, err := r.Take(f.Ctx, Write, fmt.Sprint(r.ID, "'s ", i)); err == nil {
				_ = l.Unlock() // a loss shows in the lock that is held
			}
			b.longest.Store(max(b.longest.Load(), int64(time.Since(start))))
			time.Sleep(20 * time.Millisecond)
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
	stall, seconds := time.Duration(b.longest.Load()), time.Since(b.since).Seconds()
	f.Logf("longest stall %v; %.1f writes and %.1f reads a second for %.1f s", stall,
		float64(f.Registry.Writes.Load()-b.writes)/seconds, float64(f.Registry.Reads.Load()-b.reads)/seconds, seconds)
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

func TestReplicasThatStartAtOnceMakeOneCluster(t *testing.T) {
	for _, size := range []int{1, 2, 3, *crowd} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				var all []Replica
				timed(f, "the first start", TTL+RegistryLease/8+2*time.Second, func() { all = f.Scale(size) })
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
		f.Logf("%d replicas: %.1f writes and %.1f reads a second", len(all), float64(writes)/seconds, float64(reads)/seconds)
		if writes >= 3*seconds || reads >= 30*seconds {
			f.Error("want under 3 writes and 30 reads")
		}
	})
}

func TestARollingDeployOfReplicasDisturbsNobody(t *testing.T) {
	for _, size := range []int{1, 2, 8} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				all := f.Scale(size)
				b := standBy(f, f.Scale(1, peerlock.AsClient())[0])
				for range 2 * size {
					all = append(all, f.Scale(1)...)
					all[0].Stop()
					all = all[1:]
				}
				f.Spread(all)
				b.stalledAtMost(time.Second)
				Equal(f, "the log", len(f.Logs.Lines()), 0)
			})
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

func TestOneReplicaFails(t *testing.T) {
	for name, fail := range map[string]func(Replica){
		"killed":                  func(r Replica) { r.Crash() },
		"frozen":                  Replica.CutOff,
		"cut off from the others": func(r Replica) { r.Isolate() },
		"cut off from registry":   func(r Replica) { r.Access.Cut.Store(true) },
	} {
		for slot := range 3 {
			t.Run(fmt.Sprint(name, "/", slot), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					all := f.Scale(3 + slot)
					hosts, _ := f.Spread(all)
					f.Pass(2 * TTL)
					rest := slices.DeleteFunc(all, func(r Replica) bool { return r == hosts[slot] })
					b := standBy(f, rest[0])
					fail(hosts[slot])
					wait := RegistryLease + TTL
					if name == "cut off from registry" {
						wait += RegistryLease // the others watch a slot only once it has stopped
					}
					timed(f, "replacing the slot", wait, func() { f.Spread(rest) })
					f.Pass(TTL)
					limit := time.Second
					if f.Algorithm == peerlock.Centralized {
						limit = Lapse // its one coordinator may be that slot
					}
					b.stalledAtMost(limit)
				})
			})
		}
	}
}

func TestMostReplicasFail(t *testing.T) {
	for name, fail := range map[string]func(Replica){"killed": func(r Replica) { r.Crash() }, "cut off": Replica.CutOff} {
		for _, victims := range []int{2, 3, 5} {
			t.Run(fmt.Sprint(victims, " ", name), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					hosts, others := f.Spread(f.Scale(5))
					all := slices.Concat(hosts, others)
					f.Pass(time.Second)
					all[0].Hold(Write, "x")
					for _, r := range all[:victims] {
						fail(r)
					}
					if victims == len(all) {
						all = append(all, f.Launch(), f.Launch())
					}
					wait := RegistryLease + TTL + TTL/2
					if victims >= len(hosts) {
						wait += RegistryGrace
					}
					timed(f, "resuming", wait, func() { f.Touch("x", all[victims].Node) })
					f.Spread(all[victims:])
				})
			})
		}
	}
}

// The old replicas still reach each other, so only their clocks stop them.
func TestReplicasAreCutOffTogetherWhileNewOnesStart(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		old := f.Scale(3)
		f.Spread(old)
		held := old[0].Hold(Write, "x")
		fresh := []Replica{f.Launch(), f.Launch()}
		for _, r := range old {
			r.Access.Cut.Store(true)
			for _, other := range fresh {
				f.Net.Memory.Cut(r.Host, other.Host)
				f.Net.Memory.Cut(other.Host, r.Host)
			}
		}
		timed(f, "resuming", RegistryLease+RegistryGrace+Lapse, func() { f.Touch("x", fresh[0].Node) })
		Is(f, held.Err(), peerlock.ErrLost)
		f.Net.Heal()
		for _, r := range old {
			r.Access.Cut.Store(false)
		}
		f.Spread(slices.Concat(old, fresh))
	})
}

func TestNobodyNoticesAPoorRegistry(t *testing.T) {
	for name, trouble := range map[string]func(*Fleet){
		"slow":          func(f *Fleet) { f.Registry.Latency.Store(int64(2 * time.Second)) },
		"loses answers": func(f *Fleet) { f.Registry.LoseEvery.Store(2) },
		"loses all":     func(f *Fleet) { f.Registry.LoseEvery.Store(1) },
		"down": func(f *Fleet) {
			for range 5 {
				f.Registry.Down.Store(true)
				f.Pass(RegistryLease / 2)
				f.Registry.Down.Store(false)
				f.Pass(RegistryLease/4 + 400*time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				all := f.Scale(4)
				hosts, _ := f.Spread(all)
				f.Pass(time.Second)
				b := standBy(f, all[0])
				trouble(f)
				f.Pass(2 * RegistryLease)
				b.stalledAtMost(AtOnce)
				after, _ := f.Spread(all)
				Equal(f, "the same hosts", slices.Equal(after, hosts), true)
			})
		})
	}
}

func TestALongOutageOfTheRegistryEndsLocksAndHeals(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		all := f.Scale(4)
		hosts, others := f.Spread(all)
		locks := []*peerlock.Lock{hosts[0].Hold(Write, "x"), others[0].Hold(Write, "y")}
		f.Registry.Down.Store(true)
		f.Pass(RegistryLease + RegistryGrace + TTL)
		for _, l := range locks {
			Is(f, l.Err(), peerlock.ErrLost)
			Says(f, l.Err(), "registry")
		}
		for _, r := range append(all, f.Launch()) {
			r.NotReady("registry")
		}
		f.AwaitLog(hosts[0].Node, "the registry is failing")
		f.Registry.Down.Store(false)
		timed(f, "recovering", RegistryLease/5+Lapse+time.Second, func() { f.Touch("x", Nodes(all...)...) })
	})
}

func TestTheRegistryGoesBackInTime(t *testing.T) {
	for name, backUp := range map[string]func(*Fleet) Backup{
		"emptied": func(*Fleet) Backup { return nil },
		"to when it had no replicas": func(f *Fleet) Backup {
			stopAll(f, f.Scale(1), 0)
			return f.Registry.Backup()
		},
		"to when it had others": func(f *Fleet) Backup {
			defer stopAll(f, f.Scale(1), 0)
			return f.Registry.Backup()
		},
	} {
		for _, fate := range []string{"running", "killed", "apart"} {
			t.Run(name+"/"+fate, func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					backup := backUp(f)
					all := f.Scale(4)
					f.Spread(all)
					held := all[0].Hold(Write, "x")
					f.Registry.Restore(backup)
					fresh := f.Launch()
					switch fate {
					case "killed":
						for _, r := range all {
							r.Crash()
						}
						all = nil
					case "apart":
						fresh.Isolate()
					}
					w := fresh.Queue(Write, "x")
					f.Pass(RegistryLease + 2*TTL)
					f.Logf("the old lock: %v", held.Unlock())
					f.Net.Heal()
					f.OK(w.Get().Unlock())
					all = append(all, fresh)
					f.Spread(all)
					f.Touch("x", Nodes(all...)...)
				})
			})
		}
	}
}
