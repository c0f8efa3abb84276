package contract

import (
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestReadersShareAndWritersExclude(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		var readers []*peerlock.Lock
		c.Within(AtOnce, func() {
			for i := range 6 {
				readers = append(readers, n[i%3].Hold(Read, "x"))
			}
		})
		n[0].Refused("x")
		writer := n[1].Queue(Write, "x")
		local, remote := n[1].Queue(Read, "x"), n[2].Queue(Read, "x") // behind the writer
		for _, l := range readers {
			c.Pass(AtOnce)
			writer.StillWaits()
			c.OK(l.Unlock())
		}
		held := writer.Get()
		c.Pass(TTL)
		local.StillWaits()
		remote.StillWaits()
		c.OK(held.Unlock())
		c.Within(AtOnce, func() {
			local.Get()
			remote.Get()
		})
	})
}

func TestNeitherReadersNorWritersStarve(t *testing.T) {
	cases := map[string][2]Mode{"a writer among readers": {Write, Read}, "a reader among writers": {Read, Write}}
	for name, modes := range cases {
		t.Run(name, func(t *testing.T) {
			EachBackend(t, func(c *Cluster) {
				n := c.Found(3)
				crowd := c.Load("x")
				crowd.Add(modes[1], n[0], n[0], n[1], n[1], n[2])
				for _, member := range n {
					crowd.Serves(n...)
					c.Within(2*5*crowd.Hold, func() { c.OK(member.Hold(modes[0], "x").Unlock()) })
				}
			})
		})
	}
}

func TestReadersOutlastTheOthersFailures(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Read, "x")
		n[1].Hold(Read, "x")
		writer := n[2].Queue(Write, "x")
		n[1].Start()
		c.Pass(2 * Lapse)
		writer.StillWaits()
		c.OK(held.Unlock())
		c.Within(AtOnce, func() { writer.Get() })
	})
}
