package contract

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestStagingOnACopyOfTheRegistryStaysOut(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		production, original := f.Scale(2), f.Registry
		f.Spread(production)
		client := f.Scale(1, peerlock.AsClient())[0]
		b := standByEvery(f, client, time.Second/2)
		copied := original.Copy()
		f.Registry = copied
		staging := f.Launch()
		migration := Spawn(f.Cluster, func() (bool, error) { return staging.Once(f.Ctx, "migration", 1, succeed) })
		staging.NotReady("is a copy", "staging", "delete the copied records", "To move that cluster here")
		f.AwaitLog(staging.Node, "is a copy")

		// None of those that the copy lists is left when another replica starts on it.
		f.Registry = original
		next := f.Scale(2)
		f.Pass(RegistryLease / 2)
		stopAll(f, production, 0)
		f.Pass(RegistryLease / 2)
		f.Registry = copied
		late := f.Launch()
		f.Pass(RegistryLease + RegistryGrace + Lapse)
		late.NotReady("is a copy")
		migration.StillWaits()
		runs(f.Cluster, client.Node, "migration", 1, true)
		clients, err := client.Clients(f.Ctx)
		f.OK(err)
		Equal(f, "production's nodes", len(clients), len(next)+1)

		copied.Restore(nil)
		Equal(f, "staging has migrated", migration.Get(), true)
		f.Spread([]Replica{staging, late})
		f.Spread(next)
		b.stalledAtMost(time.Second)
	})
}

func TestReplicasThatMoveToACopyWaitUntilTheOldOnesAreGone(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		old := f.Scale(3)
		f.Spread(old)
		held := old[2].Hold(Write, "x")
		f.Registry = f.Registry.Copy()
		var next []Replica
		for _, r := range old {
			next = append(next, f.Launch())
			f.Pass(30 * time.Second)
			next[0].NotReady("is a copy")
			if r == old[2] {
				f.OK(held.Unlock())
			}
			r.Stop()
		}
		timed(f, "taking over", RegistryLease+RegistryGrace+Lapse, func() { f.Touch("x", next[0].Node) })
		f.Spread(next)
	})
}

func TestAStrangerAtAMembersOldAddressTouchesNeitherCluster(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		ours := slices.Concat(f.Spread(f.Scale(3)))
		f.Registry = NewRegistry()
		theirs := f.Scale(1)
		f.Pass(time.Second)
		var held [2]*peerlock.Lock
		for i, r := range []Replica{ours[2], theirs[0]} {
			var err error
			held[i], err = r.Lock(f.Ctx, "x") // which the harness would take for one lock
			f.OK(err)
		}
		for _, gone := range ours[:2] {
			gone.Crash()
			theirs = append(theirs, f.LaunchAt(gone))
			f.Spread(theirs)
			f.Pass(time.Second)
		}
		f.Pass(RegistryLease)
		f.Spread(ours[2:])
		f.Spread(theirs)
		f.OK(held[0].Unlock())
		f.OK(held[1].Unlock())
	}, peerlock.WithSecret("a secret that both clusters have"))
}
