package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/monitor"
	"github.com/peerlock/peerlock/internal/service"
)

type (
	// A Group is a name's shards.
	Group = service.Group
	// A Tally is the figures of one call of RunShards.
	Tally = service.Tally
)

func checkGroup(g Group) error {
	if g.Count < 1 || g.Count > service.MaxShards {
		return fmt.Errorf("peerlock: the group %q has %d shards, and must have 1 to %d",
			g.Name, g.Count, service.MaxShards)
	}
	return checkName(g.Name)
}

// RunShards runs fn for each shard of the node's share, until ctx ends or the node stops.
func (d *Driver) RunShards(ctx context.Context, g Group, fn func(context.Context, int, int64) error) error {
	label := labelOf(ctx)
	if err := cmp.Or(checkGroup(g), checkLabel(label), ctx.Err()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx) // keeps the caller's methods out of steps
	defer cancel()
	r := &shardRun{
		driver: d, ctx: ctx, fn: fn, log: d.monitor.ShardLog(g.Name),
		tenures: make(map[int]*Tenure), left: make(chan struct{}),
	}
	d.callStep(false, func() {
		if r.err = cmp.Or(d.node.Stopped(), d.refusal()); r.err == nil {
			r.worker = d.node.Service.Shards().Join(g, label, r)
		}
	})
	if r.worker == nil {
		return cmp.Or(r.err, errs.ErrClosed) // the second if the step has panicked
	}
	d.wait(ctx, r.left, r.worker.Leave)
	r.functions.Wait()
	return r.err
}

var _ service.ShardHost = (*shardRun)(nil)

// A shardRun is one call of RunShards. It is the [service.ShardHost] of its worker, so its exported
// methods run within steps.
type shardRun struct {
	driver *Driver
	ctx    context.Context
	fn     func(ctx context.Context, shard int, token int64) error
	log    *monitor.ShardLog

	worker    *service.Worker
	tenures   map[int]*Tenure // of the functions that are running
	functions sync.WaitGroup

	left chan struct{} // closed once it starts no more
	err  error         // why
}

func (r *shardRun) Start(shard int, token int64) {
	t := &Tenure{driver: r.driver}
	t.stakes.Store(&noStakes)
	r.tenures[shard] = t
	r.functions.Go(func() { r.own(shard, token, t) })
}

// own calls the function once.
func (r *shardRun) own(shard int, token int64, t *Tenure) {
	failure := ""
	defer func() { r.finish(shard, failure) }()
	ctx := t.FunctionContext(r.ctx)
	if ctx.Err() != nil { // the process may have been paused since the grant
		return
	}
	if err := r.fn(ctx, shard, token); err != nil {
		failure = err.Error() // not within a step, since it is the user's code
	}
}

func (r *shardRun) finish(shard int, failure string) {
	cancelled := r.ctx.Err()
	r.driver.callStep(true, func() {
		if cancelled != nil { // the function has heard before RunShards
			r.worker.Leave(cancelled)
		}
		r.tenures[shard].end(errs.ErrNotHeld)
		delete(r.tenures, shard)
		if early := r.worker.Finish(shard); early {
			r.log.Returned(shard, failure)
		}
	})
}

func (r *shardRun) Stop(shard int, reason error) { r.tenures[shard].dismiss(reason) }

func (r *shardRun) Lost(shard int, reason error) {
	d := r.driver
	if wasLive := r.tenures[shard].end(d.hosting.explainLoss(reason)); wasLive && errors.Is(reason, errs.ErrLost) {
		d.monitor.Stats.Losses++
	}
}

func (r *shardRun) Overrun(shard int) { r.log.Overrun(shard) }

func (r *shardRun) Disagreed(t Tally) { r.log.Disagreed(t) }

func (r *shardRun) Left(reason error) {
	r.err = reason
	close(r.left)
}

// ShardOwner waits until a shard has an owner.
func (d *Driver) ShardOwner(ctx context.Context, g Group, shard int) (Leader, error) {
	if err := checkGroup(g); err != nil {
		return Leader{}, err
	}
	if shard < 0 || shard >= g.Count {
		return Leader{}, fmt.Errorf("peerlock: the group %q has the shards 0 to %d, and no shard %d",
			g.Name, g.Count-1, shard)
	}
	l, err := d.awaitLeader(ctx, &d.owners, g.OwnerKey(shard), service.Key(service.Shard, g.LockName(shard)))
	if timedOut(ctx, err) {
		err = fmt.Errorf("%w, waiting for a node that runs %q with the count %d to own its shard %d",
			err, g.Name, g.Count, shard)
	}
	return l, err
}

// Tallies asks the members for the figures of every worker in the cluster.
func (d *Driver) Tallies(ctx context.Context) ([]Tally, error) {
	return ask(ctx, d, d.node.Service.Shards().List)
}
