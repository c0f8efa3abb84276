package peerlock_test

import (
	"testing"

	"github.com/peerlock/peerlock"
)

func TestReadersShareAndWritersExclude(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		var readers []*peerlock.Lock
		c.within(atOnce, func() {
			for i := range 6 {
				readers = append(readers, n[i%3].hold(read, "x"))
			}
		})
		n[0].refused("x")
		writer := n[1].queue(write, "x")
		local, remote := n[1].queue(read, "x"), n[2].queue(read, "x") // behind the writer
		for _, l := range readers {
			c.pass(atOnce)
			writer.stillWaits()
			c.ok(l.Unlock())
		}
		held := writer.get()
		c.pass(ttl)
		local.stillWaits()
		remote.stillWaits()
		c.ok(held.Unlock())
		c.within(atOnce, func() {
			local.get()
			remote.get()
		})
	})
}

func TestNeitherReadersNorWritersStarve(t *testing.T) {
	for name, modes := range map[string][2]mode{"a writer among readers": {write, read}, "a reader among writers": {read, write}} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(c *cluster) {
				n := c.found(3)
				crowd := c.load("x")
				crowd.add(modes[1], n[0], n[0], n[1], n[1], n[2])
				for _, member := range n {
					crowd.serves(n...)
					c.within(2*5*crowd.hold, func() { c.ok(member.hold(modes[0], "x").Unlock()) })
				}
			})
		})
	}
}

func TestReadersOutlastTheOthersFailures(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		held := n[0].hold(read, "x")
		n[1].hold(read, "x")
		writer := n[2].queue(write, "x")
		n[1].start()
		c.pass(2 * lapse)
		writer.stillWaits()
		c.ok(held.Unlock())
		c.within(atOnce, func() { writer.get() })
	})
}
