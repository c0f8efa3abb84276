// Package fleet keeps a cluster going on stateless replicas. Every replica is a client. Up to three also run
// a member, whose store is its memory: a process never comes back, so that is a perfect disk. A member that
// leaves or dies is replaced by an ordinary change of members. The registry holds one small [Record], which
// says where the cluster is and decides who may found the next one. Each founding starts a generation.
//
// The package guarantees that no lease of one generation stands once the next has been founded. It assumes
// that clock rates differ by less than 5%, that a member renews no lease beyond its [Right], and that the
// registry is linearizable. The last section says what holds if it is not.
//
// # The list
//
// The record lists every member that can be part of a majority. A volunteer lists itself before it asks for
// a vote, and asks only at one version of the members. It is taken off the list only by a writer that knows
// a confirmed view of a later version without it, from when no request can add it and no lease can rest on it.
//
// # The right
//
// A member counts from when it sent its last write that was acknowledged. Reading a write back proves
// nothing, since a database may show one that its standby lacks. The right lasts for the member's lease
// from then. It lasts for the grace as well, while each backer has vouched within a lease. The backers are
// all others that the member has listed in that write or any since. Only a member that reaches a majority
// vouches, or renews the record. Each entry states its own lease, grace and longest TTL, so a deploy may
// change them.
//
// # The end of a generation
//
// A generation is ended by a swap, so the serial has stood until then. Each listed member's right is over if:
//
//   - It has stopped. Its own process says so, or its port is free on the same kernel and network.
//   - The serial has stood for its lease and its grace.
//   - The serial has stood for its lease, and the one who ends the generation is its backer, has vouched
//     for nobody in that time, and stops for good before it swaps.
//
// The next generation is founded after the longest listed TTL more, with tokens above any that the last
// could have reached by then. Time counts only while a replica watches it pass, since a record's age by any
// clock is wrong after a restore. Waiters add that time to the record, so impatient ones get there together.
//
// Tokens follow the clocks of a majority, which may be ahead of the clock of the one who ends the generation. So
// each write carries a ceiling, and so does a vouch, both ways. But if all are proved stopped, there may be nobody
// left who knows for how long they served after their last renewal. Only the time of day then keeps tokens above
// those of that stretch.
//
// # One of two
//
// If one of exactly two members is missing, the other names itself the survivor by a swap, which only one
// can win, and takes the missing one out of the view. Every majority of the two included the survivor, so it
// knows each view that was chosen and each lease that stands. The generation and its sessions go on.
//
// # Copies and lost writes
//
// Nobody renews a copy. So a replica joins only once its own registry shows a renewal that is newer than
// a member's answer, and ends no generation while a majority of it answers.
//
// A registry that loses writes is caught in four ways. Whoever has joined a generation puts its record back
// over an older one, and a right that begins from nothing waits for longer than that takes. A member that
// is taken out while it may be alive stays a backer for a lease, in case the registry forgets its removal.
// Whoever writes that a member has stopped also lists the others that it knows of, so that they are waited for.
// And a replica that sees a break in the registry's answers starts its waits again, and does not go on alone.
// After a mere stall it goes on alone once its claim has stood for as long as putting back takes.
//
// What is left takes lost writes and a partition at once. The members can't reach the registry while others can,
// and it forgets who they are, or shows a new replica a wait that their last renewal had cancelled. Or two members
// lose touch, and it forgets the survivor's claim without so much as a stall.
package fleet
