package contract

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func sortedNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("name-%05d", i))
	}
	return names
}

func TestLockAllTakesFreeNamesAtOnce(t *testing.T) {
	const roundTrip = time.Millisecond
	for count, limit := range map[int]time.Duration{100: 3 * roundTrip, 10_000: 20 * roundTrip} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			client := c.Client("client", c.Found(3)[0])
			c.Net.Latency.Store(int64(roundTrip / 2))
			c.Pass(TTL)
			c.Within(limit, func() { must(c)(client.LockAll(c.Ctx, sortedNames(count)...)) })
		})
	}
}

func TestLockAllWaitsWithOnlyTheNamesThatSortFirst(t *testing.T) {
	const roundTrip = time.Millisecond
	names := sortedNames(100)
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		c.Net.Latency.Store(int64(roundTrip / 2))
		held := n[0].Hold(Write, names[10])
		all := waiting(c, func() (*peerlock.Lock, error) { return n[1].LockAll(c.Ctx, names...) })
		c.Pass(10 * roundTrip)
		n[2].Refused(names[9])
		later := n[2].Hold(Try, names[11])
		c.OK(later.Unlock())
		c.OK(held.Unlock())
		c.Within(30*roundTrip, func() { Equal(c, "the token rises", all.Get().Token() > later.Token(), true) })
	})
}

func TestLockAllBehindASilentHolderLetsGoOfTheLaterNames(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		silent := c.Client("silent", n[0])
		silent.Hold(Write, "x")
		silent.Isolate()
		all := waiting(c, func() (*peerlock.Lock, error) { return n[1].LockAll(c.Ctx, "x", "y") })
		c.Within(TTL/8, func() { c.Touch("y", n[2]) })
		all.Get()
	})
}

func TestALongListOfHoldersTakesFewMessages(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, names := c.Found(3), sortedNames(2000)
		must(c)(n[0].LockAll(c.Ctx, names...))
		c.FallsSilent(n)
		before := Messages(n)
		holders, err := n[1].Holders(c.Ctx, "")
		c.OK(err)
		Equal(c, "holders", len(holders), len(names))
		for i, h := range holders {
			Equal(c, "holder", h.Name+" "+h.ID, names[i]+" "+n[0].ID)
		}
		if sent := Messages(n) - before; sent > uint64(len(names)/20) {
			c.Errorf("it took %d messages", sent)
		}
	})
}
