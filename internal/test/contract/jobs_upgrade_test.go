package contract

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/jobstore"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// releasedSlots returns the records of three replicas of the release b78de41. It had run the jobs of
// [releasedJobs], had forgotten "forgotten", and was within the first run of "unfinished".
func releasedSlots(c *Cluster) (slots [][]byte) {
	for i := range 3 {
		value, err := os.ReadFile(filepath.Join("testdata", "jobs-format1", fmt.Sprintf("slot-%d.json", i)))
		c.OK(err)
		slots = append(slots, value)
	}
	return slots
}

func releasedJobs() map[string]int64 {
	jobs := map[string]int64{"schema": 7, "zero": 0, "negative": -5}
	for i := range int64(20) {
		jobs[fmt.Sprint("tenant/", i)] = i
	}
	return jobs
}

func TestTheJobsOfARegistryOfFormat1AreStillKnown(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f, slots := c.Fleet(), releasedSlots(c)
		records := f.Registry.Access()
		for i, value := range slots {
			c.OK(ErrOf(records.Swap(c.Ctx, fmt.Sprint("slot-", i), "", value)))
		}
		n := Nodes(f.Scale(3, peerlock.WithVirtualNodes(4096))...)
		jobs, err := n[0].Jobs(c.Ctx)
		c.OK(err)
		Equal(c, "jobs", len(jobs), len(releasedJobs()))
		for name, seq := range releasedJobs() {
			Equal(c, name, jobOf(c, n[0], name), peerlock.Job{Name: name, Seq: seq})
			runs(c, n[1], name, seq, false)
		}
		runs(c, n[2], "forgotten", 1, true)
		runs(c, n[2], "unfinished", 1, true)

		// A replica that was paused in its own upgrade undoes nothing.
		runs(c, n[2], "schema", 8, true)
		c.OK(errors.Join(n[2].Forget(c.Ctx, "zero"), jobstore.Import(c.Ctx, records, slots...)))
		runs(c, n[0], "schema", 8, false)
		runs(c, n[0], "zero", 0, true)
	})
}
