package peerlock

import (
	"context"
	"sync/atomic"
)

// A tenure is a lock or a term: something that lasts no longer than the node's
// lease.
type tenure struct {
	node  *Node
	ended atomic.Pointer[error]

	// Made on demand, under the node's mutex.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// reason returns why the tenure has ended, as far as the machine has noticed.
func (t *tenure) reason() error {
	if err := t.ended.Load(); err != nil {
		return *err
	}
	return nil
}

// check is reason, made true of this instant. The deadline is read first: if it
// is a later session's, the end of this tenure was stored before it.
func (t *tenure) check() error {
	deadline := t.node.deadline.Load()
	if t.ended.Load() == nil && int64(t.node.clock.Now()) >= deadline {
		t.node.step(func() {})
	}
	return t.reason()
}

// end runs within a step, so the holder hears before any message goes out. It
// reports whether the tenure was still live.
func (t *tenure) end(err error) bool {
	if t.ended.Load() != nil {
		return false
	}
	t.ended.Store(&err)
	if t.cancel != nil {
		t.cancel(err)
	}
	return true
}

// context returns the tenure's context, deriving it from parent the first time.
func (t *tenure) context(parent context.Context) context.Context {
	// The parent may be another tenure's, whose Err takes the mutex.
	ctx, cancel := context.WithCancelCause(parent)
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	if t.ctx != nil {
		cancel(nil)
		return t.ctx
	}
	t.ctx, t.cancel = &tenureContext{ctx, t}, cancel
	if err := t.reason(); err != nil {
		cancel(err)
	}
	return t.ctx
}

// A tenureContext reads the clock in Err, where a plain context would wait for a
// timer that a pause has delayed.
type tenureContext struct {
	context.Context
	tenure *tenure
}

func (c *tenureContext) Err() error {
	if err := c.tenure.check(); err != nil {
		c.tenure.cancel(err) // in case end has not got that far
	}
	return c.Context.Err()
}
