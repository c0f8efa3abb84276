package peerlock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/peerlock/peerlock"
)

// Every replica runs this, and each relays its share of an outbox's 256 partitions.
func ExampleShards_Run() {
	relayBatch := func(ctx context.Context, partition int, token int64) error { return ctx.Err() }

	outbox := anyNode.Shards("outbox", 256)
	err := outbox.Run(context.Background(), func(ctx context.Context, shard int, token int64) error {
		for ctx.Err() == nil {
			// A batch that has begun is finished, even if the shard is to move.
			if err := relayBatch(peerlock.Held(ctx), shard, token); err != nil {
				return err // it is started again after a pause
			}
		}
		return nil
	})
	log.Print(err)
}

func ExampleShards_Of() {
	tenants := anyNode.Shards("tenants", 256)
	fmt.Println(tenants.Of("abc"))
	// Output: 234
}

// Each replica gives Run its URL as the label, so any node can find the replica that owns a key.
func ExampleShards_Owner() {
	tenants := anyNode.Shards("tenants", 256)
	owner, err := tenants.Owner(context.Background(), tenants.Of("acme"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("send acme's requests to", owner.Label)
}

func ExampleNode_ShardGroups() {
	groups, err := anyNode.ShardGroups(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, g := range groups {
		fmt.Println(g.Name, "has", g.Unowned, "shards without an owner")
	}
}
