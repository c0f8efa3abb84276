package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
)

// A call waits in one of two ways. [Driver.await] waits for a state of the machine, which it looks
// at again whenever a signal is raised. [Driver.wait] waits for one event, which has a channel of
// its own, and costs no step if that comes.

// A signal wakes the calls that await one part of the machine's state. Only steps use it.
type signal struct{ raised chan struct{} }

// next returns a channel that is closed at the next raise.
func (s *signal) next() <-chan struct{} {
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// await waits until cond, which runs within a step, reports true. It fails once the node is closing.
// The key is that of the lock on which cond depends, if any, by which an error can say what is wrong.
func (d *Driver) await(ctx context.Context, s *signal, key string, cond func() bool) (err error) {
	for {
		var raised <-chan struct{}
		over := false
		ended := ctx.Err() // not within the step: a lock's context may take one
		d.callStep(false, func() {
			switch err = d.node.Stopped(); {
			case err != nil || cond():
			case ended != nil:
				err = d.whyWaiting(key, ended)
			default:
				raised = s.next()
				return
			}
			over = true
		})
		if over {
			return err
		}
		select {
		case <-raised:
		case <-d.stopping: // also if the step has panicked
		case <-ctx.Done():
		}
	}
}

// wait waits until done is closed. If ctx ends first, it calls giveUp within a step, where the event
// can't happen any more. The machine must close done by the time that it has closed itself, or else
// ctx must end then.
func (d *Driver) wait(ctx context.Context, done <-chan struct{}, giveUp func(ended error)) {
	select {
	case <-done:
	case <-ctx.Done():
		ended := ctx.Err() // not within the step, as above
		d.callStep(false, func() {
			if !isClosed(done) {
				giveUp(ended)
			}
		})
	}
}

// ask starts an operation of the machine, and awaits its result.
func ask[T any](ctx context.Context, d *Driver, start func(done func(T)) (cancel func())) (result T, err error) {
	var (
		cancel   func()
		answer   signal
		answered bool
		over     bool // the result is being read outside steps, so a late answer must leave it alone
	)
	d.step(func() {
		cancel = start(func(r T) {
			if !over {
				result, answered = r, true
				answer.raise()
			}
		})
	})
	err = d.await(ctx, &answer, "", func() bool { return answered })
	d.step(func() {
		if cancel != nil { // as it stays if the step panicked
			cancel()
		}
		over = true
	})
	if answered {
		return result, nil // even if the node has stopped since, having removed itself
	}
	return result, err
}

// whyWaiting returns the error for a call whose context has ended, within a step. The
// key is that of its lock, if it has one.
func (d *Driver) whyWaiting(key string, ended error) error {
	if problem := d.node.Diagnose(); problem.Text != "" {
		problem.Text = d.hosting.explain(problem.Text)
		if problem.Cause == errs.OtherCause && d.monitor.Distrusted() {
			problem.Cause = errs.NotTrusted
		}
		return fmt.Errorf("%w: %w: %w", errs.ErrNoQuorum, problem, ended)
	}
	if holdup, _ := d.node.Service.Holdup(key); holdup.Why != "" {
		return fmt.Errorf("peerlock: %s: %w", holdup.Why, ended)
	}
	return ended
}

// afterEnd calls f on its own goroutine once ctx has been over for that long, unless stop is called first.
func afterEnd(ctx context.Context, delay time.Duration, f func()) (stop func()) {
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(delay):
			f()
		case <-stopped:
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// timedOut reports whether a wait failed because its context had ended.
func timedOut(ctx context.Context, err error) bool { return err != nil && errors.Is(err, ctx.Err()) }
