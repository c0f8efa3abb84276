package driver

import (
	"context"
	"errors"
)

// A contender is one call of Lead, for the cluster or for a role. [Driver.serveTerms] calls its methods
// in their order here, outside any step.
type contender interface {
	// win waits for a term.
	win(ctx context.Context) (term, error)

	// stepDown follows the end of the term's context, and again that of the call's. It runs on a
	// goroutine of its own, and may come late.
	stepDown(t term)

	// overrun says that the function is still running a TTL after its context ended. It may come late too.
	overrun(t term)

	// finish follows the function's return, and lets the next leader start. The call stands again
	// only if the function had been told to stop, and the call was not cancelled.
	finish(t term, cancelled bool) (again bool)
}

// A term is one time that a contender leads.
type term struct {
	number int64
	tenure *Tenure
}

// serveTerms runs fn for each term that c wins, until ctx ends or fn resigns.
func (d *Driver) serveTerms(ctx context.Context, c contender, fn func(context.Context, int64) error) error {
	for {
		t, err := c.win(ctx)
		if err != nil {
			return err
		}
		if again, err := d.serveTerm(ctx, c, t, fn); !again {
			return err
		}
	}
}

// serveTerm runs fn for one term, and reports whether to stand for another.
func (d *Driver) serveTerm(
	ctx context.Context, c contender, t term, fn func(context.Context, int64) error,
) (again bool, err error) {
	callCtx, cancel := context.WithCancel(ctx) // keeps the caller's methods out of steps
	defer cancel()
	termCtx := t.tenure.FunctionContext(callCtx)
	stepDown := func() { c.stepDown(t) }
	unwatchTerm, unwatchCall := context.AfterFunc(termCtx, stepDown), context.AfterFunc(callCtx, stepDown)
	unwatchNode := context.AfterFunc(d.accepting, func() { d.step(func() { t.tenure.dismiss(d.refusal()) }) })
	stopTiming := afterEnd(termCtx, d.config.TTL, func() { c.overrun(t) })
	defer func() {
		unwatchTerm()
		unwatchCall()
		unwatchNode()
		stopTiming()
		cancelled := callCtx.Err()
		again = c.finish(t, cancelled != nil)
		if cancelled != nil && !errors.Is(err, cancelled) {
			err = errors.Join(err, cancelled)
		}
	}()
	return false, fn(termCtx, t.number)
}
