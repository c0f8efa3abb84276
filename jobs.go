package peerlock

import (
	"context"
	"time"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// Once runs fn under the lock of name, as [Node.Do] does, unless a run with the
// number seq or a higher one has succeeded. That it skips at once, without the lock.
// Any number will do, zero included. It reports whether it called fn. A nil error
// means that the work is done, by this call or an earlier one.
//
// A run has succeeded once fn has returned nil with its lock not lost, and that is on
// record. Once waits for the record up to a TTL after ctx or the lock has ended, and the
// node keeps trying after that. If fn fails or its node dies, the next caller runs it, so
// it must be safe to repeat. The records are on the members' disks or in the registry,
// and go back in time if a backup of those is restored.
//
// A registry has room for 10,000 names, and a cluster with a peer list for 1,024, of
// 64 KiB in all. A name for which there is none is refused before fn runs. So put what
// varies into seq, and see [Node.Forget].
func (n *Node) Once(
	ctx context.Context, name string, seq int64, fn func(ctx context.Context, token int64) error,
) (ran bool, err error) {
	return n.driver.Once(ctx, name, seq, fn)
}

// Forget erases the record of the job name, if there is one, so that any number runs
// again. It takes the name's lock, and so waits for a run.
//
// After an error, the name may still be forgotten.
func (n *Node) Forget(ctx context.Context, name string) error { return n.driver.Forget(ctx, name) }

// Every runs fn once for each period, on one of the nodes that call it, and never
// beside its last run. It starts with the current period, unless that has been
// run. It is [Node.Once] with tick.UnixNano() as the number, so the period may be
// changed later. It must be at least 50 ms.
//
// The tick is the start of the period, as by [time.Time.Truncate]. The time is
// that of a majority of the members' clocks, whatever this node's says. Periods
// that pass during a long run or an outage are not made up for.
//
// If fn fails, any node tries that tick again, until it succeeds or the next is due. The
// pause doubles from a second to 15 minutes, and is shorter for short periods. A panic
// is not recovered. A tick is left after three tries that panicked, or whose process died
// or stayed cut off. Failures are logged, as is a job that is overdue, and [Node.Jobs]
// lists them.
//
// Every returns only when ctx ends, the node closes, or the name or period is refused.
func (n *Node) Every(
	ctx context.Context, name string, period time.Duration, fn func(ctx context.Context, tick time.Time) error,
) error {
	return n.driver.Every(ctx, name, period, fn)
}

// Schedule is [Node.Every], at the times that next gives. That returns the first time after
// its argument, as the Next of robfig/cron's schedules does, and must give the same answers on
// every node. It is called often, from the caller's goroutine.
//
// Schedule starts with the first time after now, unless the job has run before and has missed
// some: then it makes up the latest. It returns an error once next gives no later time, such
// as the zero time, and the last tick needs no further try.
func (n *Node) Schedule(
	ctx context.Context, name string, next func(after time.Time) time.Time,
	fn func(ctx context.Context, tick time.Time) error,
) error {
	return n.driver.Schedule(ctx, name, next, fn)
}

// Tick is for a job that cron or another scheduler starts on several hosts. It
// returns the tick of [Node.Every] that the scheduler has just fired for, which may
// be up to 30 s or half a period early. Give tick.UnixNano() to [Node.Once].
//
// Periods go by UTC, so for a daily job in a zone with summer time give Once the local
// date instead. If the members' clocks have been ahead, Once skips ticks until the time
// has caught up or the name is forgotten; [Job.Seq] is then in the future.
func (n *Node) Tick(ctx context.Context, period time.Duration) (time.Time, error) {
	return n.driver.Tick(ctx, period)
}

// A Job is the record of a name of [Node.Once], [Node.Every] or [Node.Schedule]. In JSON its
// number is a string.
type Job struct {
	Name string
	Seq  int64 `json:",string"` // the highest that has succeeded, or 0 if none has

	// Succeeded is when, by the members' clocks. It is zero if none has, or if an earlier
	// release recorded it.
	Succeeded time.Time

	Failures int    // tries since then that failed or never ended, but not one that is under way
	Error    string // of the last of those, as valid UTF-8 of up to 256 bytes
}

// Jobs returns every job that has been tried and not forgotten, by name. Under a registry it
// reads 32 records, one after another.
func (n *Node) Jobs(ctx context.Context) ([]Job, error) {
	records, err := n.driver.Jobs(ctx)
	var jobs []Job
	for _, j := range records {
		jobs = append(jobs, describeJob(j))
	}
	return jobs, err
}

// Job returns the job with that name, and whether [Node.Jobs] would list it. It reads one record.
func (n *Node) Job(ctx context.Context, name string) (job Job, found bool, err error) {
	record, found, err := n.driver.Job(ctx, name)
	if !found {
		return Job{}, false, err
	}
	return describeJob(record), true, nil
}

func describeJob(j driver.Job) Job {
	job := Job{Name: j.Name, Seq: j.Seq, Failures: j.Failures, Error: j.Error}
	if j.Succeeded != 0 {
		job.Succeeded = time.Unix(0, int64(j.Succeeded))
	}
	return job
}

// A ScheduledJob is a job that a node runs with [Node.Every] or [Node.Schedule], as that node
// last saw it. It looks at each tick, and before and after each try.
type ScheduledJob struct {
	Job

	// Overdue is for how long the job has been, or 0. It is overdue once a tick has gone without
	// a success for as long as there is between two ticks, and for at least 10 s.
	Overdue time.Duration
}
