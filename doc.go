// Package peerlock gives a service distributed locks and a leader with no other
// server to run: its replicas agree among themselves.
//
// Each replica starts a [Node]. Stateless ones need only [WithRegistry]. Those with
// stable names can share a list of peers instead:
//
//	node, err := peerlock.New(
//		peerlock.WithID("a"),
//		peerlock.WithPeers("a=app-0:7400,b=app-1:7400,c=app-2:7400"),
//		peerlock.WithDataDir(dir),
//		peerlock.WithSecret(secret),
//	)
//	...
//	defer node.Close()
//
//	lock, err := node.Lock(ctx, "invoice/42")
//	...
//	defer lock.Unlock()
//
// The first start needs every listed member. After that, a majority is enough.
//
// # Holding a lock
//
// A name never has two holders. A node renews its locks by itself for as long as
// it reaches a majority of members. If it can't, it loses them: [Lock.Context]
// ends and [Lock.Err] says why, before anyone else is granted the name.
//
// No lock can stop a process that was paused between checking it and writing.
// Send [Lock.Token] with each write, and have the receiver refuse a token lower
// than one it has seen.
//
// [Node.Do] locks, runs a function and unlocks. [Node.TryLock] gives up if the
// name is held. [Node.RLock] shares a name among readers, [Node.LockAll] takes
// several, and a [Semaphore] admits a number of holders. Make nested calls with the
// outer lock's context, and a deadlock fails with [ErrDeadlock].
//
// # Leading
//
// One node of the cluster leads. [Node.Leader] tells which, and
// [Node.Lead] runs a function while it is this one. A [Role] gives a duty a leader
// of its own. [Node.Once], [Node.Every] and [Node.Schedule] run a job on one node of
// the fleet, and [Node.Jobs] tells how each is doing.
//
// # Sharing work
//
// [Shards] splits numbered pieces of work evenly among the nodes, with one owner for each.
// [Node.Shutdown] hands everything over gracefully. A function that is told to stop may
// finish under [Held], and [Lock.Wanted] tells a holder that somebody waits.
//
// # Operating
//
// [Node.Ready] and [Node.Status] report on a node, and [Node.Holders] and
// [Node.Waiters] on the cluster; package peerlockhttp shows them on a page.
// [Node.Revoke], [Node.Evict], [Node.AddMember] and [Node.RemoveMember] change it
// while it runs. A process that needs locks but shouldn't vote uses [AsClient].
//
// The package examples/recipes has recipes for common jobs, which docs/recipes.md
// explains. [InProcess] needs no cluster, for development, and package peerlocktest runs
// one inside a test.
package peerlock
