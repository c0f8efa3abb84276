// Package once has the steps of Once, Every and Schedule, and keeps a record of each job.
//
// A job's record changes only by compare-and-swap. The holder of the name's lock reads it, writes
// that a try has begun, calls the job's function, and writes how the try ended. So a try is on
// record before it can kill its process. The pieces are:
//
//   - The steps ([Once], [Repeat], [Forget] and [List]). They are plain sequential code that waits
//     only through a [Caller], so the library runs them on goroutines and the simulator as coroutines.
//   - The [Runner], which repeats a node's requests until the members have answered them.
//   - A member's side. Under a peer list a [Recorder] keeps the records in the view. Under a
//     registry a [Keeper] keeps them there, for replicas and clients alike.
//
// It guarantees that a number is skipped only if it or a higher one has succeeded and has not been
// forgotten since, and is run only if none has. These rules give that:
//
//   - A write names the revision that it replaces, and no revision of a name ever comes back, even
//     after Forget. So a write that is delayed or repeated can't land once the next try has begun.
//   - A holder checks its lock after the read on which its write rests, and before it calls the function.
//   - A registry's answer counts at once. One from a view counts when a majority of members has
//     given one, and the newest wins. So a read sees every write that has been acknowledged,
//     and needs no lock.
//
// The first rule also makes it safe to repeat the write that ends a try for as long as that takes,
// with or without the lock. That is how a success outlasts an outage. It is lost only if another
// holder begins a try first, and one that finds a try open waits three heartbeats before it does.
//
// It assumes that a datagram is handled only in a view as new as its sender's, and that the
// registry is linearizable. Records go back in time if the members' disks or the registry do.
package once
