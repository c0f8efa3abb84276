package contract

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// missTime is how long it takes to miss a replica whose connections stay open.
const missTime = 3 * TTL / 8

func TestOneReplicaFails(t *testing.T) {
	for name, fail := range map[string]func(Replica){
		"killed":                    func(r Replica) { r.Crash() },
		"frozen":                    Replica.CutOff,
		"cut off from the others":   func(r Replica) { r.Isolate() },
		"cut off from the registry": func(r Replica) { r.Access.Cut.Store(true) },
	} {
		for victim, size := range []int{2, 2, 3, 4} {
			if size == 2 && name == "cut off from the others" {
				continue // see TestOfTwoReplicasThatLoseEachOtherOneGoesOn
			}
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					all := f.Scale(size)
					hosts, _ := f.Spread(all)
					f.Pass(2 * TTL)
					failed := hosts[victim%len(hosts)]
					rest := without(all, failed)
					b := standBy(f, rest[0])
					fail(failed)
					limit := stallAfterDeaths(f, 0)
					if name == "cut off from the registry" {
						f.Eventually("it is replaced", func() bool {
							hosted := func(m peerlock.Member) bool { return m.Host == failed.ID }
							return !slices.ContainsFunc(rest[0].Status().Members, hosted)
						})
						f.Touch("x", failed.Node)
						limit = time.Second
					} else if name != "killed" {
						limit += missTime
					}
					f.Spread(rest)
					f.Pass(2 * TTL)
					b.stalledAtMost(limit)
				})
			})
		}
	}
}

func TestOfTwoReplicasThatLoseEachOtherOneGoesOn(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		all := f.Scale(2)
		f.Spread(all)
		f.Pass(TTL)
		locks := []*peerlock.Lock{all[0].Hold(Write, "0"), all[1].Hold(Write, "1")}
		all[0].Isolate()
		f.Pass(Lapse)
		winner := slices.IndexFunc(locks, func(l *peerlock.Lock) bool { return l.Err() == nil })
		Equal(f, "one has kept its lock", winner >= 0, true)
		Is(f, locks[1-winner].Err(), peerlock.ErrLost)
		f.Touch(fmt.Sprint(1-winner), all[winner].Node)
		f.Net.Heal()
		f.Spread(all)
		f.OK(locks[winner].Err())
	})
}

func TestMembersAreKilledOneASecond(t *testing.T) {
	const kills = 8
	for _, replaced := range []bool{true, false} {
		for _, size := range []int{2, 3, 6} {
			t.Run(fmt.Sprint(size, " replaced=", replaced), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					all := f.Scale(size)
					f.Spread(all)
					client := f.Scale(1, peerlock.AsClient())[0]
					b := standBy(f, client)
					start := time.Now()
					var freed Future[time.Duration]
					for i := 0; i < kills && len(all) > 1; i++ {
						hosts, _ := f.Spread(all)
						victim, next := hosts[i%len(hosts)], time.After(time.Second)
						if i == 0 {
							victim.Hold(Write, "the first victim's")
							freed = timeLock(f, client, "the first victim's")
						}
						victim.Crash()
						if all = without(all, victim); replaced {
							all = append(all, f.Launch())
						}
						<-next
					}
					b.stalledAtMost(stallAfterDeaths(f, time.Since(start)))
					if took := freed.Get(); took > TTL+missTime+time.Second && f.Algorithm == peerlock.Lin {
						f.Errorf("the dead one's lock stayed taken for %v", took)
					}
				})
			})
		}
	}
}

// timeLock tells how long it takes to get a lock.
func timeLock(f *Fleet, r Replica, name string) Future[time.Duration] {
	start := time.Now()
	return Spawn(f.Cluster, func() (time.Duration, error) {
		_, err := r.Take(f.Ctx, Write, name)
		return time.Since(start), err
	})
}

func TestMostReplicasFail(t *testing.T) {
	for name, fail := range map[string]func(Replica){
		"killed": func(r Replica) { r.Crash() }, "cut off": Replica.CutOff,
	} {
		for victims, wait := range map[int]time.Duration{
			2: RegistryLease, 3: RegistryLease + RegistryGrace, 4: RegistryLease + RegistryGrace,
		} {
			t.Run(fmt.Sprint(victims, " ", name), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					all := slices.Concat(f.Spread(f.Scale(4)))
					f.Pass(time.Second)
					all[0].Hold(Write, "x")
					for _, r := range all[:victims] {
						fail(r)
					}
					if victims == len(all) {
						all = append(all, f.Launch(), f.Launch())
					}
					timed(f, "resuming", wait+TTL+missTime+time.Second/2, func() { f.Touch("x", all[victims].Node) })
					f.Spread(all[victims:])
				})
			})
		}
	}
}

func TestReplicasThatAllDieRestartInPlace(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				old := f.Scale(size)
				f.Spread(old)
				f.Scale(1, peerlock.AsClient())[0].Hold(Write, "x")
				crashAll(old)
				var next []Replica
				for _, r := range old {
					next = append(next, f.LaunchAt(r))
				}
				timed(f, "resuming", Lapse, func() { f.Touch("x", next[0].Node) })
				f.Spread(next)
			})
		})
	}
}

func TestImpatientSuccessorsWaitOutTheDeadBetweenThem(t *testing.T) {
	for _, patience := range []time.Duration{10 * time.Second, 1500 * time.Millisecond} {
		onFleet(t, func(f *Fleet) {
			old := f.Scale(2)
			old[0].Hold(Write, "x")
			crashAll(old)
			// What each has watched since it last wrote is lost with it.
			const wait = RegistryLease + RegistryGrace + TTL
			restarts := int(wait / patience)
			timed(f, "resuming", wait+time.Duration(restarts)*time.Second+2*time.Second, func() {
				r := f.Launch()
				for ; r.Ready(f.After(patience)) != nil && f.Ctx.Err() == nil; r = f.Launch() {
					r.Crash()
				}
				f.Touch("x", r.Node)
			})
		})
	}
}

// The old replicas still reach each other, so only their clocks stop them.
func TestReplicasAreCutOffTogetherWhileNewOnesStart(t *testing.T) {
	for name, cut := range map[string]func(*Fleet, []Replica){
		"from the registry": func(_ *Fleet, old []Replica) {
			for _, r := range old {
				r.Access.Cut.Store(true)
			}
		},
		// The primary shows each write, and acknowledges none.
		"with a primary whose standby is promoted": func(f *Fleet, _ []Replica) {
			f.Registry.LoseEvery.Store(1)
			f.Registry = f.Registry.Copy()
		},
	} {
		t.Run(name, func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				old := f.Scale(3)
				f.Spread(old)
				held := old[0].Hold(Write, "x")
				cut(f, old)
				fresh := f.Launch()
				fresh.Isolate()
				timed(f, "resuming", RegistryLease+RegistryGrace+Lapse, func() { f.Touch("x", fresh.Node) })
				Is(f, held.Err(), peerlock.ErrLost)
				f.Net.Heal()
				for _, r := range old {
					r.Access.Cut.Store(false)
				}
				if name == "from the registry" {
					f.Spread(append(old, fresh))
				}
			})
		})
	}
}
