package contract

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// A crew is the calls of Run for one group. It checks that a shard's function starts only once the last
// has returned or lost its hold, and with a greater token.
type crew struct {
	*Cluster
	name  string
	count int

	// work, if set, is each function's body. The default waits for its context.
	work func(ctx context.Context, shard int) error

	mu      sync.Mutex
	latest  map[int]*stint
	starts  map[int]int
	longest time.Duration // that a shard has gone between two functions
}

// A stint is one call of a shard's function.
type stint struct {
	by       *hand
	ctx      context.Context
	token    int64
	returned time.Time
}

func (s *stint) holds() bool { return s.returned.IsZero() && peerlock.Held(s.ctx).Err() == nil }

// A hand is one call of Run.
type hand struct {
	Future[struct{}]
	node   *Node
	cancel context.CancelFunc
}

func newCrew(c *Cluster, count int) *crew {
	return &crew{Cluster: c, name: "outbox", count: count, latest: map[int]*stint{}, starts: map[int]int{}}
}

func (c *crew) on(n *Node) *peerlock.Shards { return n.Shards(c.name, c.count) }

func (c *crew) join(nodes ...*Node) (hands []*hand) {
	for _, n := range nodes {
		ctx, cancel := context.WithCancel(peerlock.Label(c.Ctx, n.ID+"'s label"))
		h, shards := &hand{node: n, cancel: cancel}, c.on(n)
		h.Future = Spawn(c.Cluster, func() (struct{}, error) {
			return struct{}{}, shards.Run(ctx, func(ctx context.Context, shard int, token int64) error {
				defer c.begin(shard, &stint{by: h, ctx: ctx, token: token})()
				if c.work != nil {
					return c.work(ctx, shard)
				}
				<-ctx.Done()
				return ctx.Err()
			})
		})
		hands = append(hands, h)
	}
	return hands
}

func (c *crew) begin(shard int, s *stint) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.latest[shard]; last != nil {
		if last.holds() || last.token >= s.token {
			c.Errorf("%s has shard %d under %d, and %s had it under %d; it still does: %v",
				s.by.node.ID, shard, s.token, last.by.node.ID, last.token, last.holds())
		}
		if !last.returned.IsZero() {
			c.longest = max(c.longest, time.Since(last.returned))
		}
	}
	c.latest[shard] = s
	c.starts[shard]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.returned = time.Now()
	}
}

// stint returns the latest call for a shard.
func (c *crew) stint(shard int) *stint {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest[shard]
}

// owned returns the shards whose functions a hand runs, and has not been told to stop.
func (c *crew) owned(h *hand) []int { return c.owners()[h] }

func (c *crew) owners() map[*hand][]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	owners := make(map[*hand][]int)
	for shard := range c.count {
		if s := c.latest[shard]; s != nil && s.returned.IsZero() && s.ctx.Err() == nil {
			owners[s.by] = append(owners[s.by], shard)
		}
	}
	return owners
}

// settle waits until the hands own every shard, in shares that differ by at most one.
func (c *crew) settle(limit time.Duration, hands ...*hand) {
	c.Helper()
	c.Within(limit, func() {
		c.Eventually("the shares are even", func() bool {
			owners, total, sizes := c.owners(), 0, []int(nil)
			for _, h := range hands {
				total, sizes = total+len(owners[h]), append(sizes, len(owners[h]))
			}
			return total == c.count && slices.Max(sizes)-slices.Min(sizes) <= 1
		})
	})
}

// moves returns how many functions have started since it was last called, the most for one shard, and
// the longest that one of those shards was idle.
func (c *crew) moves() (total, most int, gap time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, starts := range c.starts {
		total, most = total+starts, max(most, starts)
	}
	gap, c.longest = c.longest, 0
	clear(c.starts)
	return total, most, gap
}

func (c *crew) expectMoves(want int) {
	c.Helper()
	total, _, _ := c.moves()
	Equal(c, "moves", total, want)
}
