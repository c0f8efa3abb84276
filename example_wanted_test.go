package peerlock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/peerlock/peerlock"
)

// A compaction keeps its lock for as long as nobody else needs it.
func ExampleLock_Wanted() {
	node, err := peerlock.New(peerlock.InProcess())
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	lock, err := node.Lock(context.Background(), "index")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer lock.Unlock() //nolint:errcheck // the compaction watches the context
		select {
		case <-lock.Wanted():
			fmt.Println("the compaction gives way")
		case <-lock.Context().Done():
			fmt.Println("stop:", lock.Err())
		}
	}()

	err = node.Do(context.Background(), "index", func(context.Context, int64) error {
		fmt.Println("the update runs")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// the compaction gives way
	// the update runs
}
