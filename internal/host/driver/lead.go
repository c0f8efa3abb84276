package driver

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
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
	leader   Leader
	termOver signal
	calls    []*candidacy
	work     *Tenure     // of the function that one of them is running
	session  alg.Session // in which that began
}

// follow takes the machine's news of the leader, and reports whether the term has changed.
func (l *leadership) follow(n *node.Node, next service.Leader) (changed bool) {
	if next.Term == l.leader.Term {
		l.leader.Addr = next.Addr
		return false
	}
	l.review(n)
	if l.work != nil {
		l.work.dismiss(errs.ErrNotHeld)
	}
	l.termOver.raise()
	l.leader = Leader{}
	if next.Term != 0 {
		l.leader = describeLeader(next, l.termOver.next())
	}
	return true
}

// review ends the function's tenure with the session or the node. Until then no other leader starts, even
// if the term is over. That end is no news of the leader, so each step must look.
func (l *leadership) review(n *node.Node) {
	switch {
	case l.work == nil:
	case n.Stopped() != nil:
		l.work.end(n.Stopped())
	case n.Session() != l.session:
		l.work.end(errs.ErrLost)
	}
}

// Leader waits until there is a leader.
func (d *Driver) Leader(ctx context.Context) (l Leader, err error) {
	err = d.await(ctx, &d.changed, "", func() bool {
		l = d.leadership.leader
		return l.Term != 0
	})
	return l, err
}

const secondLead = "Lead was called again on a node that is inside Lead, and a cluster has one leader; " +
	"give each duty its own with Node.Role"

// Lead stands for election until ctx ends, and runs fn for each term that it wins.
func (d *Driver) Lead(ctx context.Context, fn func(ctx context.Context, term int64) error) (err error) {
	c := &candidacy{driver: d, done: ctx.Done(), outer: enclosing(ctx)}
	c.Label = labelOf(ctx)
	if err := checkLabel(c.Label); err != nil {
		return err
	}
	defer d.step(c.withdraw)
	d.step(func() { err = c.enter() })
	if err != nil {
		return err
	}
	return d.serveTerms(ctx, c, fn)
}

// A candidacy is the [contender] for the lead of the cluster. Its steps are those of a
// [service.Campaign]. Until it wins it waits as a lock's caller does, and so is a [service.Waiter].
type candidacy struct {
	service.Candidate
	driver *Driver
	done   <-chan struct{} // of its context
	outer  []*Tenure

	work *Tenure // of its latest term
	err  error   // a deadlock, or a shutdown
}

func (c *candidacy) campaign() *service.Campaign { return c.driver.node.Service.Campaign() }

// enter makes c a candidate, within a step.
func (c *candidacy) enter() error {
	d, l := c.driver, &c.driver.leadership
	if len(c.outer) > 0 {
		if err := d.node.Service.WatchWait(c, []service.Stake{c.stake()}, d.under(c.outer)); err != nil {
			return fmt.Errorf("%w; give each duty its own leader with Node.Role", err)
		}
	}
	if slices.ContainsFunc(l.calls, func(other *candidacy) bool { return !isClosed(other.done) }) {
		d.monitor.Log(slog.LevelWarn, secondLead)
	}
	l.calls = append(l.calls, c)
	c.campaign().Enter(&c.Candidate)
	return nil
}

// withdraw ends c's candidacy and its term, within a step.
func (c *candidacy) withdraw() {
	l := &c.driver.leadership
	l.calls = slices.DeleteFunc(l.calls, func(other *candidacy) bool { return other == c })
	c.campaign().Withdraw(&c.Candidate)
	c.driver.changed.raise()
}

func (c *candidacy) win(ctx context.Context) (t term, err error) {
	if err := ctx.Err(); err != nil {
		return t, err
	}
	d, behind := c.driver, false
	err = d.await(ctx, &d.changed, "", func() bool {
		if refusal := d.refusal(); refusal != nil {
			c.Fail(refusal)
			return true
		}
		behind, t.number = c.campaign().Behind(&c.Candidate), c.campaign().Begin(&c.Candidate)
		if t.number != 0 {
			t.tenure = &Tenure{driver: d, nesting: nesting{cluster: d.node.View().Cluster}}
			c.work, d.leadership.work, d.leadership.session = t.tenure, t.tenure, d.node.Session()
		}
		return t.number != 0 || c.err != nil
	})
	switch {
	case err != nil && behind:
		return t, fmt.Errorf("%w: %s", err, secondLead)
	case err == nil && t.number == 0:
		return t, c.err
	}
	return t, err
}

// stepDown has something to do only if the call was cancelled or the node shuts down, since the machine
// has ended any other term.
func (c *candidacy) stepDown(term) {
	if isClosed(c.done) || c.driver.refusal() != nil {
		c.driver.step(c.withdraw)
	}
}

// overrun tells of a function that ignores its context, since nothing else would say why the
// cluster has no leader.
func (c *candidacy) overrun(t term) {
	d := c.driver
	d.step(func() {
		if d.leadership.work != t.tenure {
			return
		}
		c.campaign().Overrun()
		d.monitor.Log(slog.LevelWarn, "the function given to Lead is still running a TTL after its context ended, "+
			"and no other leader starts until it returns or this node's lease ends; make it watch its context",
			slog.Int64("term", t.number))
	})
}

func (c *candidacy) finish(t term, cancelled bool) (again bool) {
	d := c.driver
	d.step(func() {
		resigned := t.tenure.end(errs.ErrNotHeld) && t.tenure.dismissed.Load() == nil
		again = !resigned && !cancelled
		if !again {
			c.withdraw()
		}
		d.leadership.work = nil
		c.campaign().End()
		d.changed.raise()
	})
	return again
}

// Awaits reports a wait for nothing during a term, since another wait may follow it.
func (c *candidacy) Awaits(held []service.Stake) (service.Stake, []service.Stake, bool) {
	if c.work != nil && c.driver.leadership.work == c.work {
		return service.Stake{}, held, !c.Withdrawn()
	}
	return c.stake(), held, !c.Withdrawn()
}

func (c *candidacy) stake() service.Stake {
	return service.Leadership(c.campaign().MayPreempt(&c.Candidate))
}

// BehindWriter implements [service.Waiter].
func (c *candidacy) BehindWriter() bool { return false }

// Fail implements [service.Waiter].
func (c *candidacy) Fail(err error) {
	c.err = err
	c.withdraw()
}
