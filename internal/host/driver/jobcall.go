package driver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service"
)

// A jobCall runs the steps of one call about a job on the caller's goroutine. It is a
// [service.JobCaller], and with a lock a [service.JobHolder].
type jobCall struct {
	driver *Driver
	ctx    context.Context // under the lock, it ends with that too
	fn     func(ctx context.Context, seq, token int64) error

	repeats bool // it is Every or Schedule

	handle  *Handle
	session alg.Session // of the lock
}

func (c *jobCall) TTL() time.Duration { return c.driver.config.TTL }

func (c *jobCall) Now() peer.Time { return c.driver.clock.Now() }

// explain replaces the error of a wait with the end of the lock, if that is what ended it.
func (c *jobCall) explain(err error) error {
	if err == nil || c.handle == nil {
		return err
	}
	return cmp.Or(c.handle.Err(), err)
}

func (c *jobCall) ClusterTime() (unix time.Duration, err error) {
	d := c.driver
	err = d.await(c.ctx, &d.ticked, "", func() bool {
		unix = d.node.ClusterTime()
		return unix != 0
	})
	return unix, c.explain(err)
}

// Sleep ends with a shutdown if it is between two runs. Under the lock it is part of a run, which may finish.
func (c *jobCall) Sleep(duration time.Duration) error {
	d, welcome := c.driver, c.driver.accepting
	if c.handle != nil {
		welcome = context.Background()
	}
	_, err := ask(c.ctx, d, func(done func(struct{})) func() {
		wake := func() { d.callStep(false, func() { done(struct{}{}) }) }
		timer, unwatch := time.AfterFunc(duration, wake), context.AfterFunc(welcome, wake)
		return func() {
			timer.Stop()
			unwatch()
		}
	})
	return c.explain(cmp.Or(err, context.Cause(welcome)))
}

func (c *jobCall) Ask(r service.JobRequest) (service.JobReply, error) {
	if err := c.ctx.Err(); err != nil {
		return service.JobReply{}, c.explain(err)
	}
	d, trouble := c.driver, ""
	reply, err := ask(c.ctx, d, func(done func(service.JobReply)) func() {
		abandon := d.node.Service.AskJobs(r, done)
		return func() { trouble = abandon() }
	})
	return reply, c.explain(withTrouble(err, trouble))
}

func withTrouble(err error, trouble string) error {
	if err == nil || trouble == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, trouble)
}

func (c *jobCall) Hold(name string, f func(service.JobHolder) error) error {
	d := c.driver
	if err := d.refusal(); err != nil && c.repeats { // even under a hold, or the runs might never end
		return err
	}
	handle, err := d.Acquire(c.ctx, Request{Name: name})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(handle.Ctx) // keeps the caller's methods out of steps
	defer cancel()
	defer handle.Unlock() //nolint:errcheck // f has looked, at the moment that mattered
	held := &jobCall{driver: d, ctx: handle.FunctionContext(ctx), fn: c.fn, handle: handle}
	d.callStep(false, func() { held.session = d.node.Session() }) // f checks the lock before it uses that
	return f(held)
}

func (c *jobCall) Token() int64 { return c.handle.Token() }

func (c *jobCall) Session() alg.Session { return c.session }

func (c *jobCall) Err() error { return c.handle.Err() }

func (c *jobCall) Call(seq int64) (err error) {
	d, failed := c.driver, true // as it stays if fn panics
	defer d.callStep(false, func() { d.monitor.Tried(failed) })
	err = c.fn(c.ctx, seq, c.Token())
	failed = err != nil
	return err
}

func (c *jobCall) AskWithin(r service.JobRequest, limit time.Duration) (service.JobReply, error) {
	ctx, cancel := context.WithTimeout(c.driver.running, limit)
	defer cancel()
	return c.askUntil(ctx, r)
}

func (c *jobCall) AskPatiently(r service.JobRequest) (service.JobReply, error) {
	ctx, cancel := context.WithCancel(c.driver.running)
	defer cancel()
	defer afterEnd(c.ctx, c.TTL(), cancel)()
	return c.askUntil(ctx, r)
}

// askUntil goes on while the node is closing, which waits for the lock.
func (c *jobCall) askUntil(ctx context.Context, r service.JobRequest) (reply service.JobReply, err error) {
	d, answered := c.driver, make(chan struct{})
	abandon := func() string { return "" } // as it stays if the step panics
	d.callStep(false, func() {
		abandon = d.node.Service.AskJobs(r, func(answer service.JobReply) {
			reply = answer
			close(answered)
		})
	})
	var trouble string
	d.wait(ctx, answered, func(ended error) { err, trouble = ended, abandon() })
	if err == nil {
		return reply, nil
	}
	ended := cmp.Or(c.ctx.Err(), err)
	d.callStep(false, func() { err = d.whyWaiting("", ended) })
	return reply, withTrouble(c.explain(err), trouble)
}
