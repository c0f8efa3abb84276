// Package peerlockcron makes several gocron schedulers run each job once per
// tick, though their clocks differ.
//
//	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(peerlockcron.NewLocker(node)))
//
// A [Locker] settles each job apart from the others. An [Elector] has one
// scheduler run them all. Give each scheduler its own.
//
// # Once per tick
//
// A lock only keeps runs from overlapping. A 50 ms job is over before a scheduler
// that is 200 ms behind even asks, and gocron doesn't say which tick it is asking
// about. So the node that ran a job keeps the lock for a TTL afterwards
// ([peerlock.WithTTL]), during which it alone may run the job again. That works
// for any period, as long as the schedulers' ticks are within half a TTL of each
// other. All nodes should have the same TTL.
//
// A [gocron.DurationJob] counts from when each scheduler started, so its ticks may
// be a whole period apart. Use a [gocron.CronJob], or [gocron.WithStartAt] with a
// time that all agree on.
//
// # Limits
//
//   - A tick is skipped if it comes while there is no majority, or within about a
//     TTL after the node that holds the lock has died or closed.
//   - A node that is cut off can run a tick in the last moments of its lease, and
//     a scheduler that is behind can then repeat that one tick.
//   - gocron gives a job neither the lock's context nor its token, so a job goes on
//     if the lock is lost. One that must not should use [peerlock.Node.Do] itself.
//   - [peerlock.Node.Close] waits for what is left of the TTL after the last run.
package peerlockcron
