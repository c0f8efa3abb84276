package chaos

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// await waits until missing, which runs under the mutex, returns nothing. A slow
// machine is given as long as the list keeps shrinking.
func (c *cluster) await(missing func() []string) {
	var before int
	for deadline := now() + testproc.Patience; ; c.sleep(100 * time.Millisecond) {
		c.mu.Lock()
		left := missing()
		c.mu.Unlock()
		if len(left) == 0 {
			return
		}
		if len(left) < before {
			deadline = now() + testproc.Patience
		}
		before = len(left)
		if now() > deadline {
			c.t.Fatalf("after %v with no fault, still waiting for %q", testproc.Patience, left)
		}
	}
}

func (c *cluster) awaitReady() {
	c.await(func() (missing []string) {
		for i, ready := range c.ready {
			if !ready {
				missing = append(missing, nodeID(i)+" to be ready")
			}
		}
		return missing
	})
}

// awaitProgress waits until, by grants from now on, every node that can lock has held
// every name and the semaphore, and there has been a leader, a reader and a LockAll. Every
// shard must also have been seen with an owner.
func (c *cluster) awaitProgress() {
	since := now()
	c.await(func() (missing []string) {
		var held []call
		for _, h := range c.history {
			if h.Return > since && h.First != 0 {
				held = append(held, h)
			}
		}
		for i := range nodes {
			for _, name := range append([]string{semaphore}, names...) {
				hasHeld := slices.ContainsFunc(held, func(h call) bool { return h.Node == i && h.Name == name })
				if c.config.locks(i) && !hasHeld {
					missing = append(missing, nodeID(i)+" to lock "+name)
				}
			}
		}
		for shard := range shards {
			owned := func(h call) bool { return h.Name == shardName(shard) && h.Last > since }
			if !slices.ContainsFunc(c.history, owned) {
				missing = append(missing, "an owner of "+shardName(shard))
			}
		}
		for what, match := range map[string]func(call) bool{
			"a leader":  isTerm,
			"a reader":  func(h call) bool { return h.Shared },
			"a LockAll": func(h call) bool { return h.All },
		} {
			if !slices.ContainsFunc(held, match) {
				missing = append(missing, what)
			}
		}
		return missing
	})
}
