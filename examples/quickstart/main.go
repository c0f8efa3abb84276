// Quickstart is three processes that take turns at a lock. Run
// "go run ./examples/quickstart a" in one terminal, and b and c in two more.
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./examples/quickstart a (and b and c, each in its own terminal)")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	node, err := peerlock.New(
		peerlock.WithID(os.Args[1]),
		peerlock.WithPeers(cmp.Or(os.Getenv("PEERLOCK_PEERS"), "a=127.0.0.1:7401,b=127.0.0.1:7402,c=127.0.0.1:7403")),
		// A real service needs a directory that survives a reboot.
		peerlock.WithDataDir(filepath.Join(os.TempDir(), "peerlock-quickstart-"+os.Args[1])),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer func() {
		if err := node.Shutdown(context.Background()); err != nil {
			log.Print(err)
		}
	}()

	log.Print("waiting for the others: the first start needs all three, later ones any two")
	log.Print("then they wait 5s, in case a lock from before is still held")
	for {
		lock, err := node.Lock(ctx, "printer")
		if err != nil {
			log.Print("stopping: ", err)
			return
		}
		log.Print("my turn, with token ", lock.Token())
		time.Sleep(time.Second) // the work, which should stop if lock.Context() ends
		if err := lock.Unlock(); err != nil {
			log.Print(err)
		}
	}
}
