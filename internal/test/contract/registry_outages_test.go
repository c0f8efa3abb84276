package contract

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestNobodyNoticesAPoorRegistry(t *testing.T) {
	// outage starts with a backup, so that the registry comes back having lost 5 s of writes.
	outage := func(begin func(*Fleet, []Replica, bool)) func(*Fleet, []Replica) {
		return func(f *Fleet, all []Replica) {
			backup := f.Registry.Backup()
			f.Pass(5 * time.Second)
			begin(f, all, true)
			f.Pass(RegistryGrace)
			Says(f, errors.New(all[0].Status().Warning), "registry", "locks end in at most")
			f.Registry.Restore(backup)
			begin(f, all, false)
		}
	}
	for name, trouble := range map[string]func(*Fleet, []Replica){
		"slow":          func(f *Fleet, _ []Replica) { f.Registry.Latency.Store(int64(2 * time.Second)) },
		"loses answers": func(f *Fleet, _ []Replica) { f.Registry.LoseEvery.Store(2) },
		"silent":        outage(func(f *Fleet, _ []Replica, down bool) { f.Registry.Down.Store(down) }),
		"read-only":     outage(func(f *Fleet, _ []Replica, down bool) { f.Registry.ReadOnly.Store(down) }),
		"refuses": outage(func(_ *Fleet, all []Replica, down bool) {
			for _, r := range all {
				r.Access.Closed.Store(down)
			}
		}),
	} {
		for _, size := range []int{2, 4} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				EachFleet(t, func(f *Fleet) {
					hosts, others := f.Spread(f.Scale(size))
					all := slices.Concat(hosts, others)
					term := all[1].Stand(nil).Win()
					b := standByEvery(f, all[0], time.Second/2)
					trouble(f, all)
					f.Pass(RegistryLease + TTL)
					b.stalledAtMost(AtOnce)
					f.OK(term.Ctx.Err())
					after, _ := f.Spread(all)
					Equal(f, "the same members", slices.Equal(after, hosts) || name == "loses answers", true)
					timed(f, "joining", RegistryLease, func() { f.Scale(1) })
				})
			})
		}
	}
}

func TestALongOutageOfTheRegistryEndsLocksAndHeals(t *testing.T) {
	for i, size := range []int{1, 2, 4, 4} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			EachFleet(t, func(f *Fleet) {
				all := slices.Concat(f.Spread(f.Scale(size)))
				locks := []*peerlock.Lock{all[0].Hold(Write, "x"), all[size-1].Hold(Write, "y")}
				f.Registry.Down.Store(true)
				f.Pass(RegistryLease + RegistryGrace + time.Duration(i)*700*time.Millisecond)
				for _, l := range locks {
					Is(f, l.Err(), peerlock.ErrLost)
					Says(f, l.Err(), "registry")
				}
				all[0].NotReady("registry")
				all[size-1].NotReady("registry")
				f.AwaitLog(all[0].Node, "the registry is failing")
				f.Registry.Down.Store(false)
				timed(f, "recovering", 2*time.Second, func() { f.Touch("x", Nodes(all...)...) })
				f.AwaitLog(all[0].Node, "the registry works again")
				// Another member's warning stands until its own call has been answered.
				f.Eventually("the warning is gone", func() bool { return all[0].Status().Warning == "" })
			})
		})
	}
}

// backups return what the registry is later restored to.
var backups = map[string]func(*Fleet) Backup{
	"emptied": func(*Fleet) Backup { return nil },
	"to when it had no replicas": func(f *Fleet) Backup {
		stopAll(f, f.Scale(1), 0)
		return f.Registry.Backup()
	},
	"to when it had others": func(f *Fleet) Backup {
		defer stopAll(f, f.Scale(1), 0)
		return f.Registry.Backup()
	},
}

func TestTheRegistryGoesBackInTime(t *testing.T) {
	for name, backUp := range backups {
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
						crashAll(all)
						all = nil
					case "apart":
						fresh.Isolate()
					}
					w := fresh.Queue(Write, "x")
					f.Pass(RegistryLease + 2*TTL)
					if all != nil {
						f.OK(held.Unlock())
					}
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

func TestARecordThatIsBlankedOrDamagedCostsNoLock(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		all := f.Scale(2)
		held := all[0].Hold(Write, "x")
		f.Registry.Put(recordKey, "garbage")
		f.Pass(RegistryLease)
		Says(f, errors.New(all[0].Status().Warning), "damaged", "delete it")
		f.Registry.Put(recordKey, "")
		f.Scale(1)[0].Refused("x")
		f.OK(held.Err())
	})
}

// A restore comes with an outage, and the members' calls hang on for a while after its end.
func TestTheRegistryComesBackFromAnOutageWithOldRecords(t *testing.T) {
	for name, backUp := range backups {
		for outage := 500 * time.Millisecond; outage < RegistryLease/2; outage += 1100 * time.Millisecond {
			t.Run(fmt.Sprint(name, "/", outage), func(t *testing.T) {
				onFleet(t, func(f *Fleet) {
					backup := backUp(f)
					held := f.Scale(1)[0].Hold(Write, "x")
					f.Registry.Down.Store(true)
					f.Pass(outage)
					f.Registry.Restore(backup)
					f.Registry.Down.Store(false)
					fresh := f.Launch()
					fresh.Isolate()
					w := fresh.Queue(Write, "x")
					f.Pass(RegistryLease)
					f.OK(held.Unlock())
					f.Net.Heal()
					f.OK(w.Get().Unlock())
				})
			})
		}
	}
}
