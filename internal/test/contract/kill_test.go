package contract

import (
	"os"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/journal"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/store"
)

// listsOnly reports whether a running member's store has a vote for name, and no wide
// record. It reads a copy, which a commit may have torn.
func listsOnly(dir, scratch, name string) (listed bool) {
	if os.CopyFS(scratch, os.DirFS(dir)) != nil {
		return false
	}
	s, err := store.OpenBolt(scratch)
	if err != nil {
		return false
	}
	defer s.Close()
	records, _ := s.Load()
	for _, r := range records {
		if r.Key >= journal.FirstVoteKey {
			if len(r.Value) == 8 {
				return false
			}
			listed = listed || string(r.Value[8:]) == name
		}
	}
	return listed
}

func TestVoteSurvivesSIGKILL(t *testing.T) {
	OverTCP(t, peerlock.Lin, func(c *Cluster) {
		c.Steady("rival")
		n := c.Plan("holder", "voter", "rival")
		holder, voter, rival := n[0], n[1], n[2]
		holder.With(peerlock.WithTTL(time.Hour)).Start()
		rival.Start()
		kill := voter.Exec()
		holder.Hold(Write, "first")
		c.Eventually("the rival has its vote by name", func() bool {
			return listsOnly(rival.Disk.Dir, t.TempDir(), "first")
		})
		c.OK(rival.Close())

		held := holder.Hold(Write, "x") // by its own vote and the voter's
		c.Eventually("the voter has its vote by name", func() bool {
			return listsOnly(voter.Disk.Dir, t.TempDir(), "x")
		})
		holder.Isolate() // so that only the voter's disk can tell of it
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
