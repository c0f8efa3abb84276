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
// gocron doesn't say which tick it is asking about, and may ask late. So a job stays
// with the first scheduler to run it, whatever the options or the kind of job. It moves
// when that scheduler stops or removes it, or its node closes, shuts down or loses its lease,
// and no sooner than a TTL ([peerlock.WithTTL]) after the last run, unless the lease is lost.
//
// # Running a job by hand
//
// [gocron.Job.RunNow] returns nil before it asks whether the job may run, and to a Locker or
// an Elector it looks like a tick. So on any scheduler but the job's own, nothing runs. Call
// [Locker.RunNow] or [Elector.RunNow] instead, which say so. Under a Locker,
// [gocron.AfterLockError] hears of each refusal too.
//
// # Limits
//
//   - A tick is skipped if it comes while there is no majority, or within about a
//     TTL after the job's scheduler has died or stopped. An Elector also skips one
//     that it can't record within a TTL, as when a registry is down.
//   - When a job moves, a scheduler can repeat a tick if it asks late, or if its clock
//     is behind by over half a TTL under a Locker, or an hour under an Elector.
//     [peerlock.Node.Every] remembers which have run.
//   - Each scheduler counts [gocron.WithLimitedRuns] for itself.
//   - gocron gives a job neither the lock's context nor its token, so a job goes on
//     if the lock is lost. One that must not should use [peerlock.Node.Do] itself.
//   - [peerlock.Node.Close] and [peerlock.Node.Shutdown] wait for what is left of the TTL after the last run.
package peerlockcron
