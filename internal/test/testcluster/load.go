package testcluster

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock"
)

// A Load is workers that lock and unlock one name until the test ends. They carry on
// when their nodes restart.
type Load struct {
	c       *Cluster
	name    string
	Hold    time.Duration
	entries map[*Node]*atomic.Int64 // finished holds; only the test's goroutine uses the map
}

// Load starts a writer of name on each node.
func (c *Cluster) Load(name string, nodes ...*Node) *Load {
	l := &Load{c: c, name: name, Hold: TTL / 40, entries: map[*Node]*atomic.Int64{}}
	l.Add(Write, nodes...)
	return l
}

// Add starts one more worker on each node.
func (l *Load) Add(m Mode, nodes ...*Node) {
	for _, n := range nodes {
		if l.entries[n] == nil {
			l.entries[n] = new(atomic.Int64)
		}
		count := l.entries[n]
		l.c.Tasks.Go(func() {
			for l.c.Ctx.Err() == nil {
				lock, err := n.Take(l.c.Ctx, m, l.name)
				if err != nil && !errors.Is(err, peerlock.ErrClosed) && l.c.Ctx.Err() == nil {
					l.c.Errorf("%s: %v", n.ID, err)
				}
				time.Sleep(l.Hold)
				if err == nil && lock.Unlock() == nil {
					count.Add(1)
				}
			}
		})
	}
}

// Serves waits until each node has finished two more holds, since one may have begun
// before the call.
func (l *Load) Serves(nodes ...*Node) {
	l.c.Helper()
	goals := make([]int64, len(nodes))
	for i, n := range nodes {
		goals[i] = l.entries[n].Load() + 2
	}
	for i, n := range nodes {
		l.c.Eventually(n.ID+" is served", func() bool { return l.entries[n].Load() >= goals[i] })
	}
}
