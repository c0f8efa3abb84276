package lin

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/compact"
)

// An inheritance is a coordinator's votes from before a restart. Each stands until
// its session has declared what it holds, or has died.
type inheritance struct {
	loading   bool // so it is not yet known which names are free
	inherited map[alg.Session][]string
	standing  compact.Map[string, int] // how many of those each name has
}

func (c *coordinator) inherit(roster *alg.Roster) {
	c.loading, c.inherited = true, make(map[alg.Session][]string)
	load := c.ledger.Inherited(func(name string, s alg.Session) {
		if roster.Live(s) {
			c.ledger.Cover(name, s)
			c.inherited[s] = append(c.inherited[s], name)
			c.standing.Set(name, c.standing.Get(name)+1)
		}
	})
	c.host.Gradually(func() bool {
		if c.loading = load(); !c.loading {
			c.Stored()
		}
		return c.loading
	})
}

// disinherit frees the votes of s. As a chore, it comes after their loading.
func (c *coordinator) disinherit(s alg.Session) {
	c.host.Gradually(func() bool {
		names := c.inherited[s]
		if len(names) == 0 {
			delete(c.inherited, s)
			return false
		}
		name := names[0]
		c.inherited[s] = names[1:]
		c.ledger.Uncover(name, s)
		if n := c.standing.Get(name); n > 1 {
			c.standing.Set(name, n-1)
		} else {
			c.standing.Delete(name)
			c.serve(name)
		}
		return true
	})
}

func (c *coordinator) freeVotesOfDead(next *alg.Roster) {
	c.host.Gradually(c.queues.Orphans(next.Live, c.onRelease))
	c.host.Gradually(func() bool {
		for _, s := range slices.Sorted(maps.Keys(c.inherited)) {
			if !next.Live(s) {
				c.disinherit(s)
			}
		}
		return false
	})
}
