package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/peerlock/peerlock"
)

// migrateAlone waits at most a minute for its turn, and then gives migrate as
// long as it needs. Node.Do would apply the deadline to both.
func migrateAlone(ctx context.Context, node *peerlock.Node, migrate func(ctx context.Context) error) (err error) {
	wait, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock, err := node.Lock(wait, "migration")
	if err != nil {
		return fmt.Errorf("waiting to migrate: %w", err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	// The lock's context has no deadline. Have ctx end the work too.
	work, stop := context.WithCancel(lock.Context())
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	return migrate(work)
}

// A migration that waits a minute for the lock, and then runs unbounded.
func Example_migration() {
	var node *peerlock.Node // from peerlock.New

	err := migrateAlone(context.Background(), node, func(ctx context.Context) error {
		// Every replica gets a turn, so read the schema's version here, under the lock.
		log.Print("applying what is missing")
		return ctx.Err()
	})
	if err != nil {
		log.Fatal(err)
	}
}
