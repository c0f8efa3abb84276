// Package algorithms is the vocabulary of peerlock's lock algorithms and
// elections, each of which is a package below this one. Programs choose among
// them with options and need not import any of them.
//
// An algorithm is a pure state machine, and may assume what the textbooks
// assume: messages between two sessions arrive once and in order, and a session
// that is called dead has stopped. The layers around it make both true.
//
// # Departures that the lock algorithms share
//
// "The textbook" is the form in which these algorithms are usually taught, as in Tanenbaum and van
// Steen's Distributed Systems. The comparisons are with summaries of that form, not with the book
// or the papers. Each package lists its own departures, and its tests spell out every message of
// its worked cases.
//
//   - No algorithm has a timeout, which can't tell slow from dead. A session is dead when a view
//     says so, after its lease is proved to have ended.
//   - One failover serves all: when the coordinators change, all state is dropped and every session
//     says what it holds (HELD) and wants. Holders are undisturbed. See package handover.
//   - There are many names, each with its own state, which is dropped when nobody holds or wants
//     it.
//   - Readers don't conflict with each other. They queue behind a waiting writer, so that it
//     doesn't starve.
//   - A request can be withdrawn before it wins, since a caller's context can end.
//   - A try is an ordinary request that gives up when a holder answers a PROBE with BUSY. A vote or
//     a deferred OK may belong to a request that never wins, so only a holder knows that a name is
//     held.
//   - A holder learns that somebody waits for it (WANTED), so that it can hand over early.
//   - A node's calls for a name queue locally, so that many goroutines can't crowd out other nodes.
//     Readers that are next in line together share one request and one token. The next request
//     travels during the hold, and queues behind those of other nodes.
//   - A node that keeps taking a name keeps its request between calls, until it is wanted. In the
//     token ring it does not, since watching for waiters costs messages there.
//   - Entry ticks the Lamport clock, which gives the fencing token.
//   - Equal stamps are ordered by session, so that a node that restarts is not confused with its
//     earlier run.
//
// # Departures that the elections share
//
//   - An election only nominates, or a slow leader or a partition would give two leaders. A view
//     confirms the winner, once the old leader has stepped down or its lease has ended.
//   - Who is alive comes from the view, so all members hold the same election, and all start it.
//     Nobody waits for a timeout, and nothing is sent to the dead.
//   - A crash or a return starts a new election, and the old one's messages are dropped. So no
//     election needs its own recovery, and a higher member that returns wins under all four.
//   - A leader inside Lead stays unless it has WithPreemption, or a higher member that keeps
//     restarting would cut every job short.
//   - Members inside Lead outrank the rest, since the leader should have work to do. One that keeps
//     crashing ranks below the steady ones, since each crash would leave no leader for a TTL.
//   - Clients take no part: they can't reach each other, and an election among thousands would cost
//     too much at each join. While no member is inside Lead, the view names the highest client that
//     is, or else the highest replica.
package algorithms
