package service

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/shards"
)

// The values of shards that pass through the door. Package shards documents them.
type (
	// A Group is a name's shards.
	Group = shards.Group
	// A Worker is one call of Run.
	Worker = shards.Worker
	// A ShardHost runs its function.
	ShardHost = shards.Host
	// A Tally is a worker's figures.
	Tally = shards.Tally
)

const (
	// Shard is the kind of a shard's lock.
	Shard = locks.Shard
	// MaxShards is the most in a group.
	MaxShards = shards.MaxCount
)

// Shards returns the node's workers, and what it knows of owners.
func (s *Service) Shards() *shards.Shards { return s.shards }

// WatchOwner is [Service.WatchRole] for a shard, by its [Group.OwnerKey].
func (s *Service) WatchOwner(key string, changed func(Leader)) error {
	return s.shards.Owners().Watch(key, changed)
}

// UnwatchOwner ends a watch.
func (s *Service) UnwatchOwner(key string) { s.shards.Owners().Unwatch(s.now, key) }

func (s *Service) newShards() *shards.Shards {
	node := s.base.Node
	return shards.New(shards.Config{
		ID: node.ID, Incarnation: node.Incarnation, TTL: node.TTL,
		Now: func() peer.Time { return s.now }, Clock: s.base.Clock.Now, Addr: s.base.Addr, Locks: s.locks,
		Send: func(to alg.Session, m *shards.Message) { s.send(to, message.Message{Shards: m}) },
	})
}
