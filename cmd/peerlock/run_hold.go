package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/cmd/peerlock/internal/supervise"
)

const (
	// quietWait is how long a wait lasts before run asks who is in its way.
	quietWait = 200 * time.Millisecond

	// leastWait is the time allowed for connecting and finding a lock free, under a limit that
	// is not meant for that. Under flock, the shortest -w is enough to take a free lock.
	leastWait = 2 * time.Second
)

// errEnclosed ends a wait for a lock that an enclosing run holds.
var errEnclosed = errors.New("an enclosing run holds the lock")

// A lockRequest is the [supervise.Guard] that lets a command run while a lock is held.
// Its fields are exported because it is sent to another process.
type lockRequest struct {
	Cluster     cluster
	Name, Label string

	// At most one of these is set.
	Shared bool
	Limit  int
	Every  time.Duration

	Nonblock   bool
	Timeout    time.Duration // 0 for none
	AsFlock    bool          // the timeout is flock's -w
	BusyStatus int
	Quiet      bool // a busy lock gets no message
}

// Hold takes the lock, calls run, and unlocks. The context bounds only the wait.
func (r lockRequest) Hold(ctx context.Context, run func(supervise.Permit) bool) error {
	ctx = peerlock.Label(ctx, r.Label)
	deadline := time.Now().Add(r.Timeout)
	if limit := r.Timeout; limit > 0 {
		if r.AsFlock {
			limit = max(limit, leastWait)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	node, err := r.join(ctx)
	if node != nil {
		defer r.Cluster.leave(node)
	}
	switch {
	case err != nil:
		return err
	case r.Every > 0:
		return r.holdOnce(ctx, node, run)
	}
	lock, err := r.acquire(ctx, node, deadline)
	if err != nil {
		return r.notGranted(err)
	}
	run(r.permit(lock.Context(), lock.Token()))
	if lock.Unlock() != nil {
		return r.lost(whyLost)
	}
	return nil
}

func (r lockRequest) permit(held context.Context, token int64) supervise.Permit {
	return supervise.Permit{Context: held, Env: permitEnv(r.Cluster.ID, token), KillTimeout: r.Cluster.TTL}
}

const whyLost = "it was revoked, or this node was evicted or cut off from a majority of members"

func (r lockRequest) lost(why string) error {
	return failf(exitLost, "lost the lock %q and killed the command: %s", r.Name, why)
}

func (r lockRequest) busy(format string, args ...any) error {
	if r.Quiet {
		return exitWith(r.BusyStatus)
	}
	return failf(r.BusyStatus, format, args...)
}

// notGranted gives an exit status to the error that ended a wait.
func (r lockRequest) notGranted(err error) error {
	switch {
	case errors.Is(err, errEnclosed):
		return r.deadlock(fmt.Sprintf("%q", r.Name))
	case errors.Is(err, peerlock.ErrLocked):
		return r.busy("%q is busy", r.Name)
	case errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, peerlock.ErrNoQuorum):
		return r.busy("%q was not granted in time: "+
			"it is held, or a failover is waiting for a dead node's lease to end", r.Name)
	}
	return err
}

// acquire waits as the flags say. The deadline is that of Timeout, and ctx's may be later.
func (r lockRequest) acquire(ctx context.Context, node *peerlock.Node, deadline time.Time) (*peerlock.Lock, error) {
	if short := r.AsFlock && r.Timeout > 0 && r.Timeout < leastWait; short || r.Nonblock {
		if lock, err := r.take(ctx, node, true); r.Nonblock || !errors.Is(err, peerlock.ErrLocked) {
			return lock, err
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go r.watch(waiting, node, giveUp)
	lock, err := r.take(waiting, node, false)
	if err != nil && errors.Is(context.Cause(waiting), errEnclosed) {
		// A reader inside a reader was merely slow, unless a writer has come between them.
		lock, err = r.take(ctx, node, true)
		if errors.Is(err, peerlock.ErrLocked) {
			err = errEnclosed
		}
	}
	return lock, err
}

func (r lockRequest) take(ctx context.Context, node *peerlock.Node, try bool) (*peerlock.Lock, error) {
	switch {
	case r.Limit > 0 && try:
		return node.Semaphore(r.Name, r.Limit).TryAcquire(ctx, 1)
	case r.Limit > 0:
		return node.Semaphore(r.Name, r.Limit).Acquire(ctx, 1)
	case r.Shared && try:
		return node.TryRLock(ctx, r.Name)
	case r.Shared:
		return node.RLock(ctx, r.Name)
	case try:
		return node.TryLock(ctx, r.Name)
	}
	return node.Lock(ctx, r.Name)
}

// watch asks who is in the way of a wait that lasts. It gives up if that is an enclosing run, or
// anybody at all under Nonblock. Otherwise it tells a terminal.
func (r lockRequest) watch(ctx context.Context, node *peerlock.Node, giveUp context.CancelCauseFunc) {
	info, err := os.Stderr.Stat()
	tell := err == nil && info.Mode()&fs.ModeCharDevice != 0 && !r.Nonblock
	for nested := len(enclosingHolds()) > 0; tell || nested || r.Nonblock; tell = false {
		select {
		case <-time.After(quietWait):
		case <-ctx.Done():
			return
		}
		holders, complete := r.rivals(ctx, node)
		switch {
		case r.Nonblock && len(holders) > 0:
			giveUp(peerlock.ErrLocked)
		case r.enclosed(holders):
			giveUp(errEnclosed)
		case tell && ctx.Err() == nil:
			go say(fmt.Sprintf("waiting for %q%s", r.Name, heldBy(holders)))
		}
		nested = nested && !complete
	}
}

// rivals returns the other holders of what this run wants, and whether every node has answered.
func (r lockRequest) rivals(ctx context.Context, node *peerlock.Node) (holders []peerlock.Holder, complete bool) {
	ctx, cancel := context.WithTimeout(ctx, leastWait)
	defer cancel()
	var kind string
	if r.Limit > 0 {
		kind = "semaphore"
	}
	holders, err := node.Holders(ctx, r.Name)
	irrelevant := func(h peerlock.Holder) bool { return h.Kind != kind || h.ID == r.Cluster.ID }
	return slices.DeleteFunc(holders, irrelevant), err == nil
}

func heldBy(holders []peerlock.Holder) (text string) {
	if len(holders) > 0 {
		text = fmt.Sprintf(", held by %s for %v", cell(holders[0].ID), time.Since(holders[0].Since).Round(time.Second))
	}
	if len(holders) > 1 {
		text += fmt.Sprintf(" and by %d more", len(holders)-1)
	}
	return text
}
