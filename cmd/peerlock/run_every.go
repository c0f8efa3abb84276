package main

import (
	"context"
	"errors"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/cmd/peerlock/internal/supervise"
)

// errCommandFailed leaves the period to another host. The supervisor has the command's status.
var errCommandFailed = errors.New("the command failed")

// holdOnce calls run under the lock, unless the command has succeeded in this period.
func (r lockRequest) holdOnce(ctx context.Context, node *peerlock.Node, run func(supervise.Permit) bool) error {
	// Otherwise runs would pile up behind a command that takes longer than its period.
	ctx, cancel := context.WithTimeout(ctx, max(r.Every, leastWait))
	defer cancel()
	tick, err := node.Tick(ctx, r.Every)
	if err != nil {
		return err
	}
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go r.watch(waiting, node, giveUp)

	// Once has one context for the wait and the work, so the wait's is cut loose at the grant.
	call, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	cutLoose := context.AfterFunc(waiting, abandon)
	started, succeeded := false, false
	_, err = node.Once(call, r.Name, tick.UnixNano(), func(held context.Context, token int64) error {
		if started = cutLoose(); !started {
			return context.Canceled
		}
		giveUp(nil)
		if succeeded = run(r.permit(held, token)); !succeeded {
			return errCommandFailed
		}
		return nil
	})
	switch {
	case !started && errors.Is(err, context.Canceled) && !errors.Is(err, peerlock.ErrNoQuorum):
		return r.notGranted(context.Cause(waiting))
	case !started || succeeded:
		return err
	case errors.Is(err, peerlock.ErrLost):
		return r.lost(whyLost)
	}
	return nil
}
