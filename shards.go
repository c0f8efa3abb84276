package peerlock

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// Shards is a group of numbered pieces of work, which the nodes that call [Shards.Run] share evenly.
// It is safe for concurrent use.
type Shards struct {
	node  *Node
	group driver.Group
}

// Shards returns the group with that name, which is 1 to 1,024 bytes, and count shards, numbered from 0. The
// count is 1 to 16,384. Groups have nothing to do with each other, or with locks and roles. They add no heartbeats.
//
// All nodes should give a group the same count. Those that give another own nothing until the
// rest have stopped, and both sides say so in their logs and in [ShardShare.Problem].
func (n *Node) Shards(name string, count int) *Shards {
	return &Shards{n, driver.Group{Name: name, Count: count}}
}

// Run takes this node's share until ctx ends or the node shuts down, with one goroutine of fn for each shard
// that it owns. It returns the reason, once they have all returned. Shares differ by at most one, and a node
// that comes or goes moves only the shards that it must.
//
// The context of fn ends when the shard is to move, or is lost. The next owner starts only once fn has
// returned or this node's lease has ended, and gets a greater token. Finish work in hand under [Held].
//
// An fn that returns by itself is started again with a new token, after a pause that doubles from
// a quarter of a second to 8 s. Its error is logged. One that ignores its context keeps its shard from
// moving, and is reported after a TTL. A panic ends the program, as in any goroutine.
//
// Each call of Run gets a share. A node can own shards if it can lock, which a client can't under every algorithm.
func (s *Shards) Run(ctx context.Context, fn func(ctx context.Context, shard int, token int64) error) error {
	return s.node.driver.RunShards(ctx, s.group, fn)
}

// Of returns the shard of a key, which is the same in every process and release: the first eight bytes
// of the key's SHA-256, as an unsigned big-endian number, modulo the count.
func (s *Shards) Of(key string) int {
	sum := sha256.Sum256([]byte(key))
	count := max(s.group.Count, 1) // Run and Owner refuse a smaller one
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(count))
}

// Owner is [Role.Leader] for a shard, and waits while the shard has no owner. The result's Term is the owner's
// token, and its Label is that of the context of Run. The node need not call Run itself.
//
// Only the first call for a shard asks the members. The node is then told of each change, and answers from
// memory. The answer can be out of date by the time it is used, so the owner must check that it still is one.
func (s *Shards) Owner(ctx context.Context, shard int) (Leader, error) {
	l, err := s.node.driver.ShardOwner(ctx, s.group, shard)
	return Leader(l), err
}

// A ShardGroup is the state of one group across the cluster.
type ShardGroup struct {
	Name           string
	Count          int          // of the nodes that may own its shards
	Owned, Unowned int          // they add up to the count
	Shares         []ShardShare // by node
}

// A ShardShare is the state of one call of [Shards.Run].
type ShardShare struct {
	Group string
	ID    string // of the node
	Count int    // as that node gives it

	Owned   int    // shards whose function is running, and has not been told to stop
	Unowned int    // the rest of its share: they wait for their last owner, or for a pause to end
	Stuck   int    // functions that still run a TTL after they were told to stop
	Problem string // what an operator should know, or ""
}

// ShardGroups asks the members for every group that some node runs, and returns them by name. The figures
// are up to a tenth of a second old. A node that is silent delays nothing, and is listed until its lease has ended.
//
// [Node.Holders] lists the shards themselves, with the kind "shard" and names such as "outbox/7".
func (n *Node) ShardGroups(ctx context.Context) (groups []ShardGroup, err error) {
	tallies, err := n.driver.Tallies(ctx)
	for _, t := range sortTallies(tallies) {
		if len(groups) == 0 || groups[len(groups)-1].Name != t.Group.Name {
			groups = append(groups, ShardGroup{Name: t.Group.Name, Count: t.Group.Count})
		}
		g := &groups[len(groups)-1]
		if t.Admitted {
			g.Count = t.Group.Count
		}
		g.Shares = append(g.Shares, describeShare(t))
		g.Owned = min(g.Owned+t.Owned, g.Count) // two nodes' figures may both have a shard that has just moved
		g.Unowned = g.Count - g.Owned
	}
	return groups, err
}

func sortTallies(tallies []driver.Tally) []driver.Tally {
	slices.SortStableFunc(tallies, func(a, b driver.Tally) int {
		return cmp.Or(cmp.Compare(a.Group.Name, b.Group.Name), cmp.Compare(a.ID, b.ID))
	})
	return tallies
}

func describeShare(t driver.Tally) ShardShare {
	return ShardShare{
		Group: t.Group.Name, ID: t.ID, Count: t.Group.Count,
		Owned: t.Owned, Unowned: max(t.Share-t.Owned, 0), Stuck: t.Stuck, Problem: t.Problem(),
	}
}
