package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/monitor"
	"github.com/peerlock/peerlock/internal/node"
)

// maxListed bounds [Status.Locks], so that Status stays cheap.
const maxListed = 1000

// A Status is what the node knows at one moment. The root package documents its fields.
type Status struct {
	Config  *config.Config
	Ready   bool
	Problem string
	Holdup  string
	Warning string

	View   *view.View // immutable
	Up     []bool     // for each of its members
	Leader Leader
	Locks  []Holder
	Jobs   []monitor.JobStatus
	Shards []Tally

	OldestHold  time.Duration
	RecentWaits []monitor.Histogram
	node.Counts
	monitor.Stats
}

// Ready waits until the node can take locks.
func (d *Driver) Ready(ctx context.Context) (err error) {
	var unfit string
	waitErr := d.await(ctx, &d.changed, "", func() bool {
		err, unfit = cmp.Or(d.disk.err, d.refusal()), d.unfit()
		return d.node.Ready() && unfit == "" || err != nil
	})
	if timedOut(ctx, waitErr) && unfit != "" {
		waitErr = fmt.Errorf("%w: %s: %w", errs.ErrNoQuorum, unfit, ctx.Err())
	}
	return errors.Join(waitErr, err)
}

// unfit says, within a step, what keeps the node from being ready that its machine can't see.
func (d *Driver) unfit() string {
	problem := d.config.Credentials.Problem()
	if r := d.hosting.replica; r != nil && d.node.Ready() {
		return cmp.Or(problem, r.Unready())
	}
	return problem
}

// Status returns a snapshot.
func (d *Driver) Status() Status {
	s := Status{Config: d.config, View: new(view.View)} // as it stays if the step panics
	d.step(func() {
		if err := cmp.Or(d.node.Stopped(), d.disk.err, d.refusal()); err != nil {
			s.Problem = err.Error()
		} else {
			unfit := d.unfit()
			s.Ready, s.Problem = d.node.Ready() && unfit == "", cmp.Or(unfit, d.hosting.explain(d.node.Unready()))
			holdup, _ := d.node.Service.Holdup("")
			s.Holdup, s.Warning = holdup.String(), d.warning()
		}
		s.View, s.Leader, s.Locks = d.node.View(), d.leadership.leader, d.node.Service.Sample(maxListed)
		s.Counts, s.Stats = d.node.Counts(), d.monitor.Stats
		s.OldestHold, s.RecentWaits = d.monitor.OldestHold(), d.monitor.RecentWaits()
		s.Jobs, s.Shards = d.monitor.Jobs(), d.node.Service.Shards().Tallies()
		for _, m := range s.View.Members {
			s.Up = append(s.Up, d.node.Reaches(m.Store))
		}
	})
	s.Jobs = monitor.SortJobs(s.Jobs)
	s.FramesSent, s.BytesSent = d.mesh.Traffic()
	return s
}

// Started returns the time of day at which the node's clock read zero.
func (d *Driver) Started() time.Time { return time.Now().Add(-d.clock.Now()).Round(0) }
