package driver

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/base/errs"
)

// A Tenure is a lock, a term or a shard: something that lasts no longer than the node's
// lease. It has two contexts, which differ only for a function that runs under it:
//
//	event             its own (ctx)   that of Held
//	its parent ends   ends            goes on
//	dismiss           ends            goes on
//	end               ends            ends
type Tenure struct {
	driver    *Driver
	ended     atomic.Pointer[error]
	dismissed atomic.Pointer[error] // why its function was told to stop while it lasted
	nesting

	// Made on demand, under the node's mutex. Those who poll it must not need that
	// mutex, or they would hold up the heartbeats.
	ctx  atomic.Pointer[tenureContext]
	held atomic.Pointer[cancellable] // see [Held]
}

// reason returns why the tenure has ended, as far as the machine has noticed.
func (t *Tenure) reason() error {
	if err := t.ended.Load(); err != nil {
		return *err
	}
	return nil
}

// Err is reason, made true of this instant. The deadline is read first: if it
// is a later session's, the end of this tenure was stored before it.
func (t *Tenure) Err() error {
	deadline := t.driver.deadline.Load()
	if t.ended.Load() == nil && int64(t.driver.clock.Now()) >= deadline {
		t.driver.step(func() {
			if t.driver.halted { // in case a fault has kept the machine from telling it
				t.end(errs.ErrClosed)
			}
		})
	}
	return t.reason()
}

// end runs within a step, so the holder hears before any message goes out. It
// reports whether the tenure was still live.
func (t *Tenure) end(err error) bool {
	if t.ended.Load() != nil {
		return false
	}
	t.ended.Store(&err)
	if c := t.ctx.Load(); c != nil {
		c.cancel(err)
	}
	if c := t.held.Load(); c != nil {
		c.cancel(err)
	}
	return true
}

// dismiss tells the tenure's function to stop, within a step. The tenure itself goes on.
func (t *Tenure) dismiss(reason error) {
	if t.dismissed.CompareAndSwap(nil, &reason) {
		if c := t.ctx.Load(); c != nil {
			c.cancel(reason)
		}
	}
}

// Context returns the tenure's context, deriving it from parent the first time. A
// step that ends it calls parent's methods, so parent must not be a user's own.
func (t *Tenure) Context(parent context.Context) context.Context { return t.context(parent, false) }

// FunctionContext is Context for a function that runs under the tenure, and may be told to stop before it ends.
func (t *Tenure) FunctionContext(parent context.Context) context.Context {
	return t.context(parent, true)
}

func (t *Tenure) context(parent context.Context, ofFunction bool) context.Context {
	if c := t.ctx.Load(); c != nil {
		return c
	}
	// The parent may be another tenure's, whose Err takes the mutex.
	ctx, cancel := context.WithCancelCause(parent)
	outer := enclosing(parent)
	t.driver.mu.Lock()
	defer t.driver.mu.Unlock()
	if !t.ctx.CompareAndSwap(nil, &tenureContext{ctx, cancel, t, outer, ofFunction}) {
		cancel(nil)
	} else if err := cmp.Or(t.dismissed.Load(), t.ended.Load()); err != nil {
		cancel(*err)
	}
	return t.ctx.Load()
}

// A tenureContext reads the clock in Done and Err, where a plain context would wait for
// a timer that a pause or a busy processor has delayed.
type tenureContext struct {
	context.Context
	cancel context.CancelCauseFunc
	tenure *Tenure
	outer  []*Tenure // the others whose end ends it

	ofFunction bool // it may end before the tenure does
}

func (c *tenureContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *tenureContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *tenureContext) check() {
	if err := c.tenure.Err(); err != nil {
		c.cancel(err) // in case end has not got that far
	}
}
