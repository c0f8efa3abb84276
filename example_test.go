package peerlock_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/peerlock/peerlock"
)

// A cluster of one, which is enough for development. In production, every replica
// lists all three members and has its own ID, a lasting directory and the secret.
func Example() {
	dir, err := os.MkdirTemp("", "peerlock")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	node, err := peerlock.New(
		peerlock.WithID("a"),
		peerlock.WithPeers("a=127.0.0.1:7400"),
		peerlock.WithListen("127.0.0.1:0"), // any free port, since it has no peer to dial it
		peerlock.WithDataDir(dir),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	lock, err := node.Lock(context.Background(), "invoice/42")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("held:", lock.Err() == nil)
	fmt.Println("unlock:", lock.Unlock())
	// Output:
	// held: true
	// unlock: <nil>
}
