package contract

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestALockUnderLinTakesSixMessages(t *testing.T) {
	const roundTrip = time.Millisecond
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		all, names := append(n, c.Client("client", n[0])), sortedNames(50)
		c.Net.Latency.Store(int64(roundTrip / 2))
		c.FallsSilent(all)
		before := Messages(all)
		for _, name := range names {
			c.Touch(name, all[3])
		}
		c.Pass(AtOnce)
		Equal(c, "messages", Messages(all)-before, uint64(6*len(names)))
	})
}

func TestASilentCoordinatorCostsAFewMillisecondsOnce(t *testing.T) {
	for silent := range 3 {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(3)
			callers := []*Node{c.Client("client", n[0]), n[(silent+1)%3]}
			n[silent].Isolate()
			for _, caller := range callers {
				c.Within(6*time.Millisecond, func() {
					for _, name := range sortedNames(50) {
						c.Touch(name, caller)
					}
				})
			}
		})
	}
}

func TestASilentCoordinatorHoldsUpNoneOfSeveralCallers(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		client := c.Client("client", n[0])
		n[0].Isolate()
		c.Within(6*time.Millisecond, func() { must(c)(client.LockAll(c.Ctx, sortedNames(10)...)) })
	})
}
