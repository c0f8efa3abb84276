package driver

import (
	"context"
	"errors"
	"time"
)

// afterGrace calls f on its own goroutine once ctx has been over for the grace period, unless
// stop is called first.
func afterGrace(ctx context.Context, grace time.Duration, f func()) (stop func()) {
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			f()
		case <-stopped:
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

// joinOnce adds a context's error to that of a function, unless the function has returned it.
func joinOnce(err, ended error) error {
	if ended == nil || errors.Is(err, ended) {
		return err
	}
	return errors.Join(err, ended)
}
