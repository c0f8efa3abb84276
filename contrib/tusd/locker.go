// Package peerlocktusd lets several tusd servers share one store. An upload that stalls on one
// server can be resumed at once on another, with no sticky sessions.
//
//	composer := handler.NewStoreComposer()
//	store.UseIn(composer)
//	peerlocktusd.New(node).UseIn(composer)
//
// A request for an upload interrupts the one that has it, on whichever server, and goes on once that
// has saved what it received. [peerlock.Node.Shutdown] interrupts every upload of its node.
//
// # Limits
//
//   - The uploads of a server that dies can be resumed after its TTL ([peerlock.WithTTL]). Keep
//     that below tusd's AcquireLockTimeout, or else clients have to retry.
//   - A request whose lock is lost is interrupted too, but tusd gives its stores no fencing token. So a
//     write that is under way, or a server that was paused, may overlap the next request. A store may go on
//     writing for tusd's GracefulRequestCompletionTimeout.
//   - tusd heeds only a request's first interruption, and one that comes before it has begun to read the body
//     does not stop that read. So with a store that takes longer than [Locker.HeadStart] to open an upload, a
//     stalled request may keep its lock until tusd's NetworkTimeout, or write on after it has lost it.
package peerlocktusd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/tus/tusd/v2/pkg/handler"

	"github.com/peerlock/peerlock"
)

const (
	// prefix begins the name of each upload's lock.
	prefix = "tusd/"

	// maxName is the most bytes in a lock's name.
	maxName = 1024
)

// A Locker is a [handler.Locker] that excludes the requests of all of a cluster's nodes.
type Locker struct {
	// HeadStart is how long a request has its lock before it is interrupted. It must cover the time that the
	// store takes to open an upload; see the package's limits. New sets a quarter of a second.
	HeadStart time.Duration

	node *peerlock.Node
}

// New returns a Locker whose locks are named "tusd/" and the upload's ID.
func New(node *peerlock.Node) *Locker { return &Locker{HeadStart: 250 * time.Millisecond, node: node} }

// UseIn makes l the composer's locker.
func (l *Locker) UseIn(composer *handler.StoreComposer) { composer.UseLocker(l) }

// NewLock returns the lock of an upload, not yet taken.
func (l *Locker) NewLock(id string) (handler.Lock, error) {
	name := prefix + id
	if len(name) > maxName {
		name = fmt.Sprintf("%s%x", prefix, sha256.Sum256([]byte(id)))
	}
	return &uploadLock{locker: l, name: name}, nil
}

// An uploadLock belongs to one request.
type uploadLock struct {
	locker *Locker
	name   string

	held  *peerlock.Lock
	watch *time.Timer
}

// Lock implements [handler.Lock].
func (u *uploadLock) Lock(ctx context.Context, requestUnlock func()) error {
	held, err := u.locker.node.Lock(ctx, u.name)
	switch {
	case errors.Is(err, peerlock.ErrClosed):
		return fmt.Errorf("%w: %w", handler.ErrServerShutdown, err)
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("%w: %w", handler.ErrLockTimeout, err)
	case err != nil:
		return err
	}
	u.held = held
	u.watch = time.AfterFunc(u.locker.HeadStart, func() {
		select {
		case <-held.Wanted():
		case <-held.Context().Done():
		}
		if !errors.Is(held.Err(), peerlock.ErrNotHeld) {
			requestUnlock()
		}
	})
	return nil
}

// Unlock implements [handler.Lock].
func (u *uploadLock) Unlock() error {
	held := u.held
	if held == nil {
		return nil
	}
	u.held = nil
	u.watch.Stop()
	return held.Unlock()
}
