package peerlock_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
)

// A leader that is asked to stop flushes its buffer, unless its successor may have begun.
func ExampleHeld() {
	flush := func(ctx context.Context) error { return ctx.Err() }

	err := anyNode.Lead(context.Background(), func(ctx context.Context, term int64) error {
		<-ctx.Done()
		return flush(peerlock.Held(ctx))
	})
	log.Print(err)
}

// On SIGTERM, runs finish and leaders drain for up to 25 s.
func ExampleNode_Shutdown() {
	terminated, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-terminated.Done()

	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if err := anyNode.Shutdown(ctx); err != nil {
		log.Print(err)
	}
}
