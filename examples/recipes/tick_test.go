package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/peerlock/peerlock"
)

// oncePerTick runs job unless another replica has this tick. The figures suit the
// default TTL of 5 s, and replicas whose clocks are at most 2 s apart.
func oncePerTick(ctx context.Context, node *peerlock.Node, name string, tick time.Time, job func(ctx context.Context) error) error {
	// Give up soon after the tick. Later, its lock may be free only because the
	// replica that ran it has unlocked, or died.
	wait, cancel := context.WithDeadline(ctx, tick.Add(2*time.Second))
	defer cancel()
	lock, err := node.TryLock(wait, fmt.Sprint(name, "/", tick.UnixNano()))
	if errors.Is(err, peerlock.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	// A short job is over before a replica with a slow clock even asks, so keep
	// the lock until all have. The next tick has another name.
	defer time.AfterFunc(5*time.Second, func() { _ = lock.Unlock() })
	return job(lock.Context())
}

// A job that runs once per tick, on one of several replicas.
func Example_oncePerTick() {
	var node *peerlock.Node // from peerlock.New

	for {
		// Every replica works out the same ticks, and reaches them by its own clock.
		tick := time.Now().Truncate(time.Minute).Add(time.Minute)
		time.Sleep(time.Until(tick))
		err := oncePerTick(context.Background(), node, "report", tick, func(ctx context.Context) error {
			log.Print("writing the report for ", tick)
			return ctx.Err()
		})
		if errors.Is(err, peerlock.ErrClosed) {
			return
		} else if err != nil {
			log.Print(err)
		}
	}
}
