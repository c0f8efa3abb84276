// Fleet shows a service whose replicas have no names, peer list or disks. They are OS
// processes that share only a registry. They do fenced work, have a leader and share out
// twelve shards, while the fleet is scaled, rolled and partly killed, and the registry is
// down. It prints each step's lost locks, longest stall and shares, and exits non-zero if
// anything is off. A killed replica's own locks stay taken for a TTL, which shows as a stall.
//
//	go run ./examples/fleet
//
// The code to copy is in replica.go. The steps are in story.go, and books.go checks the
// fencing tokens.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// patience bounds the whole run, which takes a small part of it on an idle machine.
const patience = 3 * time.Minute

func main() {
	run := direct
	if len(os.Args) > 1 {
		run = func() error { return serveReplica(os.Args[1]) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

// direct makes the registry's directory, plays the story and clears up.
func direct() error {
	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	dir, err := os.MkdirTemp("", "peerlock-fleet-")
	if err != nil {
		return err
	}
	f := &fleet{dir: dir, books: newBooks()}
	f.ctx, f.fail = context.WithCancelCause(ctx)
	err = f.play()
	f.kill(f.all...)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		for _, p := range f.all {
			fmt.Fprint(os.Stderr, p.log.String())
		}
	}
	return errors.Join(err, os.RemoveAll(dir))
}
