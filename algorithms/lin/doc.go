// Package lin is mutual exclusion by voting, after Lin and others: each name has
// n coordinators, and a request wins with the votes of a majority.
//
// # Departures from the textbook
//
//   - A vote is on disk before it is sent, and after a restart it stands until its session has
//     declared again or died. The textbook's coordinator forgets and votes twice, which makes two
//     holders unlikely rather than impossible.
//   - The record says only that a session may have the vote. It is written when the request arrives
//     and erased lazily, so passing a busy name on needs no commit. One wide record covers a
//     session that keeps taking new names; see package ledger.
//   - A caller that has not won forgets a restarted coordinator's vote and asks again, so that the
//     coordinator is free to vote for another.
//   - A caller asks only a majority at first, and the rest if it has not won a few milliseconds later.
//     It then prefers those that voted, so a silent coordinator costs that wait once.
//   - A coordinator queues requests by stamp and never refuses one. Backing off and retrying would
//     leave the lock idle, and starve some callers.
//   - If an older request arrives, the coordinator sends INQUIRE to the one that has its vote,
//     which answers YIELD unless it has won. A split vote thus goes to the oldest request, for up
//     to three more messages at that coordinator.
//   - With more than n members, a handover takes those that are proved dead, or whose disk has
//     failed, off the ring. Two of them could otherwise be a majority of some name's coordinators
//     for good.
package lin
