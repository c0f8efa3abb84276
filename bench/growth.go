package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/service"
)

// bulkCallers returns how many goroutines share out that many names: for a large
// number, enough to fill every batch.
func bulkCallers(names int) int { return min(3+names/100, 768) }

func heldNames(c *cluster, names int) row {
	c.start(3)
	c.warm(Job{Callers: bulkCallers(names)})
	before := c.atRest()
	c.drive(Job{Callers: bulkCallers(names), Count: names, Keep: true})
	c.sleep(service.VoteLinger) // until the last votes are listed by name, as all will be for the rest of the hold
	grown := 0.0
	for i, u := range c.usage(c.workers(), true) {
		grown = max(grown, heap(u)-heap(before[i]))
	}
	return append(c.measure(Job{Callers: 64, Duration: 2 * c.duration}).row(), cell{colPerName, grown / float64(names)})
}

func upheaval(c *cluster, names int) row {
	c.start(3)
	c.drive(Job{Callers: bulkCallers(names), Count: names, Keep: true})
	c.victim.kill()
	l := c.drive(Job{Callers: 1, Duration: 2 * c.ttl, MayLose: true})
	return slices.Concat(row{{colLost, sum(c.usage(c.callers[:2], false), losses)}}, l.waits())
}

func waiters(c *cluster, goroutines int) row {
	c.start(3)
	return c.measure(Job{Callers: goroutines, Name: c.remoteName()}).row()
}

func usedOnce(c *cluster, names int) row {
	c.start(3)
	c.drive(Job{Callers: bulkCallers(names), Duration: c.ttl}) // until votes are erased as fast as they come
	before, fileBefore := c.atRest(), c.storeSize()
	began, stop := time.Now(), c.profiled(c.workers())
	c.drive(Job{Callers: bulkCallers(names), Count: names})
	rate := float64(names) / time.Since(began).Seconds()
	stop()
	after := c.atRest()
	return row{
		{colPairs, rate},
		{colHeapBefore, most(before, heap) / 1e3}, {colHeapAfter, most(after, heap) / 1e3},
		{colFileBefore, fileBefore / 1e3}, {colFileAfter, c.storeSize() / 1e3}, {colVotes, most(after, votes)},
	}
}

// atRest gives the members up to two TTLs to erase their votes, and then measures
// every worker's heap.
func (c *cluster) atRest() []Usage {
	limit := time.Now().Add(2 * c.ttl)
	c.sleep(c.duration)
	c.await(func() bool { return most(c.usage(c.members, false), votes) == 0 || time.Now().After(limit) })
	return c.usage(c.workers(), true)
}

// storeSize returns the bytes in the largest member's file.
func (c *cluster) storeSize() (size float64) {
	for i := range c.members {
		if info, err := os.Stat(filepath.Join(c.root, memberID(i), "peerlock.db")); c.ok(err) {
			size = max(size, float64(info.Size()))
		}
	}
	return size
}

func idle(c *cluster, _ int) row {
	c.start(3)
	c.warm(Job{Callers: 3})
	c.sleep(c.duration / 2)
	q := c.idle(c.members)
	return row{{colIdle, q.cpu}, {"frames/s", q.frames / 3}, {"bytes/s", q.bytes / 3}}
}

// An idleCost is what a cluster spends when nobody locks.
type idleCost struct {
	cpu           float64 // percent of a core, in the busiest member
	frames, bytes float64 // a second, sent by all
}

// idle measures ps for half a TTL, which covers several heartbeats.
func (c *cluster) idle(ps []*process) (q idleCost) {
	began, before := time.Now(), c.usage(ps, false)
	cpu := map[*process]float64{}
	for _, p := range c.members {
		cpu[p] = cpuSeconds(p)
	}
	window := max(c.ttl/2, c.duration)
	c.sleep(window)
	q.cpu = 100 * most(c.members, func(p *process) float64 { return cpuSeconds(p) - cpu[p] }) / window.Seconds()
	seconds := time.Since(began).Seconds()
	for i, u := range c.usage(ps, false) {
		q.frames += float64(u.Stats.FramesSent-before[i].Stats.FramesSent) / seconds
		q.bytes += float64(u.Stats.BytesSent-before[i].Stats.BytesSent) / seconds
	}
	return q
}

func moreMembers(c *cluster, members int) row {
	c.start(members)
	return c.measure(Job{Callers: 1}).row()
}

func overload(c *cluster, goroutines int) row {
	c.start(3)
	c.drive(Job{Callers: 3, Count: 3, Keep: true}) // so that no lost lease goes unseen
	m := c.measure(Job{Callers: goroutines, Duration: c.ttl * 3 / 2, MayLose: true})
	return slices.Concat(row{{colLost, sum(c.usage(c.callers, false), losses)}}, m.row())
}

func heap(u Usage) float64   { return float64(u.Heap) }
func votes(u Usage) float64  { return float64(u.Votes) }
func losses(u Usage) float64 { return float64(u.Stats.Losses) }

func most[T any](items []T, value func(T) float64) (largest float64) {
	for _, item := range items {
		largest = max(largest, value(item))
	}
	return largest
}
