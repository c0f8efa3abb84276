package lin

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A recovery is a coordinator's votes from before a restart. Each blocks its name until
// its session has declared what it holds, or has died.
type recovery struct {
	loading   bool // the votes are still being read, so it is not yet known which names are free
	recovered map[alg.Session][]string
	blocked   compact.Map[string, int] // how many recovered votes each name has
}

func (c *coordinator) recoverVotes(roster *alg.Roster) {
	c.loading, c.recovered = true, make(map[alg.Session][]string)
	load := c.ledger.Recovered(func(name string, s alg.Session) {
		if roster.Live(s) {
			c.ledger.Record(name, s)
			c.recovered[s] = append(c.recovered[s], name)
			c.blocked.Set(name, c.blocked.Get(name)+1)
		}
	})
	c.host.Defer(func() bool {
		c.loading = load()
		if !c.loading {
			c.Stored()
		}
		return c.loading
	})
}

func (c *coordinator) Loaded() bool { return !c.loading }

// NamesOf counts the recovered votes too.
func (c *coordinator) NamesOf(s alg.Session, visit func(string)) func() bool {
	recovered, queued := c.recovered[s], c.queues.NamesOf(s, visit)
	return func() bool {
		if len(recovered) == 0 {
			return queued()
		}
		visit(recovered[0])
		recovered = recovered[1:]
		return true
	}
}

// Shares does not know what a recovered vote weighs.
func (c *coordinator) Shares(name string) ([]alg.Share, bool) {
	return c.queues.Shares(name), !c.loading && c.blocked.Get(name) == 0
}

// dropRecovered frees the votes of s. As a task, it comes after their loading.
func (c *coordinator) dropRecovered(s alg.Session) {
	c.host.Defer(func() bool {
		names := c.recovered[s]
		if len(names) == 0 {
			delete(c.recovered, s)
			return false
		}
		name := names[0]
		c.recovered[s] = names[1:]
		c.ledger.Release(name, s)
		if n := c.blocked.Get(name); n > 1 {
			c.blocked.Set(name, n-1)
		} else {
			c.blocked.Delete(name)
			c.serve(name)
		}
		return true
	})
}

func (c *coordinator) freeVotesOfDead(next *alg.Roster) {
	c.host.Defer(c.queues.Orphans(next.Live, c.onRelease))
	c.host.Defer(func() bool {
		for _, s := range slices.Sorted(maps.Keys(c.recovered)) {
			if !next.Live(s) {
				c.dropRecovered(s)
			}
		}
		return false
	})
}
