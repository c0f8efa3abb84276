package main

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// An Entry is a read or a write of one counter, under a fencing token.
type Entry struct {
	Name         string
	Token, Value int64
}

type counter struct {
	value, writes int64
	fence         int64 // the highest token seen
	writtenAt     time.Time
	writer        *process
}

// The books keep the counters, refuse stale tokens, and note what the story reports.
type books struct {
	mu       sync.Mutex
	counters map[string]*counter
	wrote    map[*process]time.Time // when each last added to a contended counter
	figures  figures
}

// figures describe one step of the story.
type figures struct {
	writes, lost int
	stall        time.Duration // the longest time between two writes to a contended counter
}

func newBooks() *books {
	b := &books{counters: map[string]*counter{leaderCounter: {}}, wrote: make(map[*process]time.Time)}
	for _, name := range counters {
		b.counters[name] = &counter{}
	}
	for shard := range shards {
		b.counters[shardCounter(shard)] = &counter{}
	}
	return b
}

// read shuts out the earlier holders, which may yet try to write.
func (b *books) read(e Entry) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.counters[e.Name]
	c.fence = max(c.fence, e.Token)
	return c.value
}

func (b *books) write(by *process, e Entry) (accepted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c, now := b.counters[e.Name], time.Now()
	if e.Token < c.fence {
		return false
	}
	if slices.Contains(counters, e.Name) {
		b.wrote[by] = now
		if b.figures.writes++; c.writes > 0 {
			b.figures.stall = max(b.figures.stall, now.Sub(c.writtenAt))
		}
	}
	*c = counter{value: e.Value, writes: c.writes + 1, fence: e.Token, writtenAt: now, writer: by}
	return true
}

func (b *books) noteLoss() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.figures.lost++
}

// atWork returns the leader, if every counter and each of these replicas has had a write since then.
func (b *books) atWork(since time.Time, replicas []*process) (leader *process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.counters {
		if c.writtenAt.Before(since) {
			return nil
		}
	}
	for _, p := range replicas {
		if b.wrote[p].Before(since) {
			return nil
		}
	}
	return b.counters[leaderCounter].writer
}

// shares returns how many shards each of these replicas was the last to write to.
func (b *books) shares(replicas []*process) []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	shares := make([]int, len(replicas))
	for shard := range shards {
		if i := slices.Index(replicas, b.counters[shardCounter(shard)].writer); i >= 0 {
			shares[i]++
		}
	}
	return shares
}

// audit checks that no update was lost, and returns the figures since the last audit.
func (b *books) audit() (f figures, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f, b.figures = b.figures, figures{}
	for name, c := range b.counters {
		if c.value != c.writes {
			return f, fmt.Errorf("%s is %d after %d additions", name, c.value, c.writes)
		}
	}
	return f, nil
}
