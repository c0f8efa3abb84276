package contract

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// The records in testdata/registry1 are those of a release of format 1. Its replica had a TTL of 6 s, and had
// finished job0 to job4 with the numbers 10 to 14.
const (
	lastOldToken = 1429811664635634688
	slotSecret   = "NOTAREALSECRET234567NOTREAL"
	oldTTL       = 6 * time.Second
)

var slotKeys = []string{"slot-0", "slot-1", "slot-2"}

func loadSlots(f *Fleet, state string) {
	for _, key := range slotKeys {
		record, err := os.ReadFile("testdata/registry1/" + state + "/" + key + ".json")
		f.OK(err)
		f.Registry.Put(key, string(record))
	}
}

// expectUpgraded checks that all which the slots had has been kept, and that they keep their release out.
func expectUpgraded(f *Fleet, r Replica) {
	f.Helper()
	Equal(f, "the token has risen", r.Hold(Write, "x").Token() > lastOldToken, true)
	Equal(f, "the election", r.Status().Election, peerlock.ChangRoberts)
	Equal(f, "the secret", f.Registry.Value("secret"), slotSecret)
	for i := range int64(5) {
		runs(f.Cluster, r.Node, fmt.Sprint("job", i), 10+i, false)
		runs(f.Cluster, r.Node, fmt.Sprint("job", i), 11+i, true)
	}
	for _, key := range slotKeys {
		Equal(f, key+" has format 2", strings.HasPrefix(f.Registry.Value(key), `{"format":2,`), true)
		Equal(f, key+" has the secret", strings.Contains(f.Registry.Value(key), slotSecret), false)
	}
}

func TestRecordsOfFormatOneOpenWhole(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		loadSlots(f, "closed")
		f.Launch(peerlock.AsClient()).NotReady("format 1", "without AsClient")
		Equal(f, "a client's writes", f.Registry.Writes.Load(), 0)
		var all []Replica
		timed(f, "the upgrade", 2*time.Second, func() { all = f.Scale(3) })
		expectUpgraded(f, all[0])
	})
}

// An old replica that has lost the registry serves for its lease, and its last promise lasts for a TTL more.
func TestAnUpgradeWaitsOutTheOldReplicas(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		loadSlots(f, "running")
		f.Registry.Latency.Store(int64(100 * time.Millisecond))
		r, renewed := f.Launch(), time.Now()
		// The first slot's host renews it more often than all the keys can be written.
		for old := f.Registry.Value(recordKey); f.Registry.Value(recordKey) == old && f.Ctx.Err() == nil; {
			f.Registry.Put(recordKey, old)
			renewed = time.Now()
			f.Pass(350 * time.Millisecond)
		}
		r.AwaitReady()
		if waited := time.Since(renewed); waited < RegistryLease+oldTTL || waited > RegistryLease+oldTTL+2*time.Second {
			t.Errorf("it was ready %v after the last renewal", waited)
		}
		expectUpgraded(f, r)
	})
}

func TestSlotsThatHaveLostTheFirstAreUpgradedToo(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		loadSlots(f, "running")
		backup := f.Registry.Backup()
		delete(backup, recordKey)
		f.Registry.Restore(backup)
		expectUpgraded(f, f.Launch())
	})
}

func TestAnUpgradeMayStopAtAnyPoint(t *testing.T) {
	for after := 15 * time.Millisecond; after < 200*time.Millisecond; after += 10 * time.Millisecond {
		onFleet(t, func(f *Fleet) {
			loadSlots(f, "closed")
			first := f.Launch()
			f.Pass(after)
			first.Crash()
			expectUpgraded(f, f.LaunchAt(first))
		})
	}
}

func TestABackupOfFormatOneIsRestoredUnderNewReplicas(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		loadSlots(f, "closed")
		backup, all := f.Registry.Backup(), f.Scale(2)
		held := all[0].Hold(Write, "x")
		f.Registry.Restore(backup)
		f.Scale(1)[0].Refused("x")
		f.Pass(RegistryLease)
		f.OK(held.Err())
	})
}
