package driver

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
)

// A Leader is a term, with a channel that is closed when this node sees it end.
type Leader struct {
	ID, Addr string
	Term     int64
	Self     bool
	Label    string
	Done     <-chan struct{}
}

func describeLeader(l service.Leader, done <-chan struct{}) Leader {
	return Leader{l.ID, l.Addr, l.Term, l.Self, l.Label, done}
}

// leadership is the node's knowledge of the leader, and its calls of Lead. Only steps use it.
type leadership struct {
	leader     Leader
	termOver   chan struct{}
	candidates []*candidacy // calls of Lead, of which only the first can win
	work       *Tenure      // of the function that one of them is running
	overdue    bool         // that function has outlived its context by a TTL
}

// Leader waits until there is a leader.
func (d *Driver) Leader(ctx context.Context) (l Leader, err error) {
	err = d.await(ctx, func() bool {
		l = d.leadership.leader
		return l.Term != 0
	})
	return l, err
}

const secondLead = "Lead was called again on a node that is inside Lead, and a cluster has one leader; give each duty its own with Node.Role"

// Lead stands for election until ctx ends, and runs fn for each term that it wins.
func (d *Driver) Lead(ctx context.Context, fn func(ctx context.Context, term int64) error) (err error) {
	label := labelOf(ctx)
	if err := checkLabel(label); err != nil {
		return err
	}
	c := &candidacy{driver: d, label: label, done: ctx.Done(), outer: enclosing(ctx)}
	defer d.step(c.withdraw)
	if d.step(func() { err = c.enter() }); err != nil {
		return err
	}
	for l := &d.leadership; ctx.Err() == nil; {
		var term int64
		second := false
		err := d.await(ctx, func() bool {
			if second = !c.withdrawn && l.candidates[0] != c; !c.withdrawn && !second && l.leader.Self && l.work == nil {
				term, l.work = l.leader.Term, &Tenure{driver: d, nesting: nesting{cluster: d.node.View().Cluster, outer: c.outer}}
				c.work = l.work
				d.node.Service.BeginWork()
			}
			return term != 0 || c.err != nil
		})
		switch {
		case err != nil && second:
			return fmt.Errorf("%w: %s", err, secondLead)
		case err != nil:
			return err
		case term == 0:
			return c.err
		}
		if again, err := c.serve(ctx, term, fn); !again {
			return err
		}
	}
	return ctx.Err()
}

// A candidacy is one call of Lead. Until it wins it waits as a lock's caller does, and so is a [service.Waiter].
type candidacy struct {
	driver *Driver
	label  string
	done   <-chan struct{} // of its context
	outer  []*Tenure

	work      *Tenure
	withdrawn bool
	err       error // a deadlock
}

// enter makes c a candidate, within a step.
func (c *candidacy) enter() error {
	d, l := c.driver, &c.driver.leadership
	if len(c.outer) > 0 {
		if err := d.node.Service.WatchWait(c, []service.Stake{service.Leadership}, d.under(c.outer)); err != nil {
			return fmt.Errorf("%w; give each duty its own leader with Node.Role", err)
		}
	}
	if slices.ContainsFunc(l.candidates, (*candidacy).live) {
		d.monitor.report(slog.LevelWarn, secondLead)
	}
	l.candidates = append(l.candidates, c)
	l.stand(d.node)
	return nil
}

func (c *candidacy) live() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// Awaits reports a wait for nothing during a term, since another wait may follow it.
func (c *candidacy) Awaits(held []service.Stake) (service.Stake, []service.Stake, bool) {
	if c.work != nil && c.driver.leadership.work == c.work {
		return service.Stake{}, held, !c.withdrawn
	}
	return service.Leadership, held, !c.withdrawn
}

func (c *candidacy) BehindWriter() bool { return false }

func (c *candidacy) Fail(err error) {
	c.err = err
	c.withdraw()
}

// serve runs fn for one term, and reports whether to stand for another.
func (c *candidacy) serve(ctx context.Context, term int64, fn func(context.Context, int64) error) (again bool, err error) {
	d, work := c.driver, c.work
	ctx, cancel := context.WithCancel(ctx) // keeps the caller's methods out of steps
	defer cancel()
	workCtx := work.Context(ctx)
	stop := context.AfterFunc(ctx, func() {
		d.step(func() {
			if c.withdraw(); d.leadership.work == work {
				d.node.Service.StepDown()
			}
		})
	})
	returned := afterGrace(workCtx, d.config.TTL, func() { d.step(func() { c.overrun(work, term) }) })
	defer func() {
		stop()
		returned()
		cancelled := ctx.Err()
		d.step(func() {
			if again = !work.end(errs.ErrNotHeld) && cancelled == nil; !again {
				c.withdraw()
			}
			d.leadership.work, d.leadership.overdue = nil, false
			d.leadership.stand(d.node)
			d.node.Service.EndWork()
			d.notify()
		})
		err = joinOnce(err, cancelled)
	}()
	return false, fn(workCtx, term)
}

// overrun tells of a function that ignores its context, since nothing else would say why the
// cluster has no leader.
func (c *candidacy) overrun(work *Tenure, term int64) {
	if d, l := c.driver, &c.driver.leadership; l.work == work {
		l.overdue = true
		l.stand(d.node)
		d.monitor.report(slog.LevelWarn, "the function given to Lead is still running a TTL after its context ended, and no other leader starts until it returns or this node's lease ends; make it watch its context",
			slog.Int64("term", term))
	}
}

func (c *candidacy) withdraw() {
	if d := c.driver; !c.withdrawn {
		c.withdrawn = true
		d.leadership.candidates = slices.DeleteFunc(d.leadership.candidates, func(other *candidacy) bool { return other == c })
		d.leadership.stand(d.node)
		d.notify()
	}
}

// stand tells the machine whether the node is a candidate. One whose last function is overdue
// could not start the next, so it must not keep the lead from those that can.
func (l *leadership) stand(n *node.Node) {
	label := ""
	if len(l.candidates) > 0 {
		label = l.candidates[0].label
	}
	n.Service.SetLabel(label)
	n.Service.Stand(len(l.candidates) > 0 && !l.overdue)
}

// follow takes the machine's news of the leader, and reports whether the term has changed.
func (l *leadership) follow(n *node.Node, next service.Leader) (changed bool) {
	if next.Term == l.leader.Term {
		l.leader.Addr = next.Addr
		return false
	}
	if l.work != nil {
		reason := errs.ErrNotHeld
		if n.Session() == 0 {
			reason = errs.ErrLost
		}
		l.work.end(cmp.Or(n.Stopped(), reason))
	}
	if l.termOver != nil {
		close(l.termOver)
	}
	l.leader, l.termOver = Leader{}, nil
	if next.Term != 0 {
		l.termOver = make(chan struct{})
		l.leader = describeLeader(next, l.termOver)
	}
	return true
}
