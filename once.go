package peerlock

import (
	"context"
	"time"
)

// Once runs fn under the lock of name, as [Node.Do] does, unless a run with the
// number seq or a higher one has succeeded. Any number will do, zero included. It
// reports whether it called fn. A nil error means that the work is done, by this
// call or an earlier one.
//
// A run has succeeded once fn has returned nil with its lock not lost, and the
// members have stored that. Once waits up to a TTL for them after ctx has ended.
// If fn fails or its node dies, the next caller runs it, so it must be safe to
// repeat. Runs are forgotten if the members' disks or their registry lose them, as
// when a backup is restored.
//
// A cluster remembers up to 1,024 names, of 64 KiB in all, and refuses others
// before fn runs. So put what varies into seq, and see [Node.Forget].
func (n *Node) Once(ctx context.Context, name string, seq int64, fn func(ctx context.Context, token int64) error) (ran bool, err error) {
	return n.driver.Once(ctx, name, seq, fn)
}

// Forget erases what [Node.Once] or [Node.Every] has recorded of name, if anything,
// so that any number runs again. It takes the name's lock, and so waits for a run.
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
// If fn fails, that is logged, and another node tries that tick. Every returns
// only when ctx ends, the node closes, or the name or period is refused.
func (n *Node) Every(ctx context.Context, name string, period time.Duration, fn func(ctx context.Context, tick time.Time) error) error {
	return n.driver.Every(ctx, name, period, fn)
}

// Tick is for a job that cron or another scheduler starts on several hosts. It
// returns the tick of [Node.Every] that the scheduler has just fired for, which may
// be up to 30 s or half a period early. Give tick.UnixNano() to [Node.Once].
//
// If the members' clocks have jumped back, so that the name's last tick is over a
// minute ahead, Once can't tell whether this one has run. It returns an error until
// the time has caught up, or [Node.Forget] is called.
func (n *Node) Tick(ctx context.Context, period time.Duration) (time.Time, error) {
	return n.driver.Tick(ctx, period)
}
