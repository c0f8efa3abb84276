package contract

import (
	"fmt"
	"testing"
	"time"

	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// A restore comes with an outage, and the hosts' calls hang on for a while after its end.
func TestTheRegistryComesBackFromAnOutageWithOldRecords(t *testing.T) {
	// A short outage ends before any call has failed, and only a founding waits that out.
	for emptied, shortest := range map[bool]time.Duration{true: 500 * time.Millisecond, false: 3500 * time.Millisecond} {
		for outage := shortest; outage < RegistryLease/2; outage += 750 * time.Millisecond {
			t.Run(fmt.Sprint("emptied=", emptied, "/", outage), func(t *testing.T) {
				onFleet(t, func(f *Fleet) {
					var backup Backup
					if !emptied {
						stopAll(f, f.Scale(1), 0)
						backup = f.Registry.Backup()
					}
					held := f.Scale(1)[0].Hold(Write, "x")
					f.Registry.Down.Store(true)
					f.Pass(outage)
					f.Registry.Restore(backup)
					f.Registry.Down.Store(false)
					fresh := f.Launch()
					fresh.Isolate()
					w := fresh.Queue(Write, "x")
					f.Pass(RegistryLease + 2*TTL)
					f.Logf("the old lock: %v", held.Unlock())
					f.Net.Heal()
					f.OK(w.Get().Unlock())
				})
			})
		}
	}
}
