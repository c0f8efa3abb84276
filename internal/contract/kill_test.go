package contract

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/testcluster"
)

func TestVoteSurvivesSIGKILL(t *testing.T) {
	OverTCP(t, peerlock.Lin, func(c *Cluster) {
		c.Steady("rival")
		n := c.Plan("holder", "voter", "rival")
		holder, voter, rival := n[0], n[1], n[2]
		holder.With(peerlock.WithTTL(time.Hour)).Start()
		rival.Start()
		kill := voter.Exec()
		holder.Hold(Write, "first")
		c.Eventually("the rival has voted", func() bool { return rival.Status().Votes > 0 })
		c.OK(rival.Close())

		held := holder.Hold(Write, "x") // by its own vote and the voter's
		holder.Isolate()                // so that only the voter's disk can tell of it
		kill()
		rival.Start()
		voter.Exec()

		// The voter and the rival are a working majority, but not for that name.
		w := rival.Queue(Write, "x")
		for range 5 {
			c.Touch("other", rival)
		}
		w.StillWaits()
		c.OK(held.Err())

		c.Net.Heal()
		c.OK(held.Unlock())
		w.Get()
	})
}
