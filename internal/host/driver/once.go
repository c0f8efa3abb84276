package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service"
)

var errFull = fmt.Errorf("the cluster remembers its limit of %d names of Once and Every, or %d KiB of them; "+
	"put what varies into the number and not the name, and Forget names that are out of use", view.MaxJobs, view.MaxJobBytes>>10)

// A run is one hold of a name's lock, for the sake of what the view says of that name.
type run struct {
	driver *Driver
	name   string
	hold   *Handle
	ctx    context.Context // ends with the call's, or with the lock
	state  *service.Run
}

// withRun calls f under the name's lock.
func (d *Driver) withRun(ctx context.Context, name string, f func(*run) error) error {
	hold, err := d.Acquire(ctx, Request{Name: name})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(hold.Ctx) // keeps the caller's methods out of steps
	defer cancel()
	defer hold.Unlock() //nolint:errcheck // f has looked, at the moment that mattered
	r := &run{driver: d, name: name, hold: hold, ctx: hold.Context(ctx)}
	d.callStep(false, func() {
		if err = hold.reason(); err == nil { // or else the session may be another
			r.state = d.node.Service.OpenRun(name, hold.Token())
		}
	})
	if err != nil {
		return err
	}
	defer d.callStep(false, func() { d.node.Service.CloseRun(r.state) })
	return f(r)
}

// ask makes a request, and waits for the reply until stop is closed, which r.ctx must explain.
func (r *run) ask(stop <-chan struct{}, kind service.RunStep, seq int64) (reply service.RunReply, err error) {
	d, replies := r.driver, make(chan service.RunReply, 1)
	d.callStep(false, func() { d.node.Service.AskRun(r.state, kind, seq, func(reply service.RunReply) { replies <- reply }) })
	select {
	case reply = <-replies:
	case <-stop:
	case <-d.finished:
	}
	if len(replies) > 0 {
		reply = <-replies
	}
	switch reply.Verdict {
	case service.RunGranted, service.RunSkipped:
		return reply, nil
	case service.RunsFull:
		return reply, fmt.Errorf("peerlock: can't run %q: %w", r.name, errFull)
	}
	ended := r.ctx.Err()
	if err = r.hold.Err(); err == nil && ended != nil {
		d.step(func() { err = d.whyWaiting("", ended) })
	} else if err == nil {
		err = errs.ErrLost // a member has heard before this node
	}
	return reply, err
}

// once calls fn unless seq has succeeded. Last is the highest number that has, if fn was
// skipped or has been recorded.
func (r *run) once(seq int64, fn func() error) (ran bool, last int64, err error) {
	reply, err := r.ask(r.ctx.Done(), service.ClaimRun, seq)
	if err != nil || reply.Verdict == service.RunSkipped {
		return false, reply.Job.Seq, err
	}
	if err := r.hold.Err(); err != nil {
		return false, 0, err
	}
	// Without its lock, fn may have run beside another. A lock that Close has ended still
	// keeps others out.
	err = fn()
	if ended := r.hold.Err(); ended != nil && (err != nil || !errors.Is(ended, errs.ErrClosed)) {
		return true, 0, errors.Join(err, ended)
	}
	if err != nil {
		return true, 0, err
	}
	giveUp := make(chan struct{})
	defer afterEnd(r.ctx, r.driver.config.TTL, func() { close(giveUp) })()
	if _, err := r.ask(giveUp, service.FinishRun, seq); err != nil {
		return true, 0, fmt.Errorf("peerlock: %q has run, but that may not be on record, so it may run again: %w", r.name, err)
	}
	return true, seq, nil
}

// Once calls fn under the name's lock, unless seq or a higher number has succeeded.
func (d *Driver) Once(ctx context.Context, name string, seq int64, fn func(context.Context, int64) error) (ran bool, err error) {
	for {
		var last int64
		err = d.withRun(ctx, name, func(r *run) (err error) {
			ran, last, err = r.once(seq, func() error { return fn(r.ctx, r.hold.Token()) })
			return err
		})
		if err == nil && last > seq {
			return false, d.checkSkip(ctx, name, seq, last)
		}
		if ran || !errors.Is(err, errs.ErrLost) { // until fn starts, the caller is only a waiter
			return ran, err
		}
	}
}

// Forget erases what Once has recorded of a name.
func (d *Driver) Forget(ctx context.Context, name string) error {
	return d.withRun(ctx, name, func(r *run) error {
		if _, err := r.ask(r.ctx.Done(), service.ForgetRuns, 0); err != nil {
			return err
		}
		return r.hold.Err() // if it has passed on already, its holders may not have heard
	})
}
