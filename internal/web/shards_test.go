package web_test

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestShardsAreCountedAndListedOnlyOnRequest(t *testing.T) {
	simulate(t, func(s *site) {
		for node := range 3 {
			s.shards(node, "outbox", 64, untilStopped)
		}
		time.Sleep(time.Second)
		s.lacks(s.green("Shards", "outbox 64 of 64 node-0 2", "node-1 2", "node-2 2", "Locks 0 held"), "outbox/")
		s.read("/?name=outbox/7", 200, "outbox/7 shard node-", "peerlock revoke outbox/7 ")
	})
}

func TestShardsInTroubleAreAWarning(t *testing.T) {
	simulate(t, func(s *site) {
		s.shards(1, "billing", 4, untilStopped)
		s.shards(1, "outbox", 8, func(ctx context.Context, shard int) error {
			if shard == 5 {
				return errors.New("a poisoned message")
			}
			return untilStopped(ctx, shard)
		})
		time.Sleep(10 * time.Second)
		s.amber("Shards with no owner: outbox", "outbox 7 of 8 1 with no owner node-1 7 and 1 due", "billing 4 of 4")

		s.shards(2, "billing", 6, untilStopped)
		time.Sleep(time.Second)
		s.amber("Shards that can't move: billing", "billing 4 of 4", "node-2 0 its count is 6")
	})
}
