// Package lease lets a majority of voters tell for certain that a session has stopped.
//
// A [Holder] asks each voter's [Grantor] again and again for a promise of one TTL, and
// lives while the promises of a majority stand. A [Prover] gathers the proof that they
// have run out.
//
// It guarantees that a session which is proved expired has passed its own expiry, by
// its own clock. It assumes that clock rates differ by less than 5%, and that a session
// which passes its expiry never acts again.
//
// # Expiry through restarts
//
// Promises are not stored, so a voter that restarts assumes that it has just promised
// everyone a TTL. One that keeps restarting would never agree to an expiry. So it stores
// [Notes], for which no renewal ever waits, and a session ends in two stages.
//
// First, a session is overdue at a voter that has not renewed it for over a TTL, by notes
// that carry the time of day across restarts. A Prover's two rounds find that a majority
// says so, and a view then bars the session. This is a guess: the note may have outlived a
// renewal, or the time of day may have jumped. But barring only withholds promises, so a
// wrong guess never makes two holders. It takes a majority that can't hear the session now.
//
// Second, a voter notes how much is left of its last promise to a barred session, and its
// next process assumes only that much. This is safe, because:
//
//   - The bar is stored no later than the note, and is never lifted. So no process on that
//     store promises more, and the note never has to be erased.
//   - Only time that a running process has measured is taken off. A note that is late, lost
//     or from an older copy of the store therefore says too much, never too little.
//   - A note counts only under the voters that it names. Under others, a process that
//     restarts assumes a full TTL again.
//   - The two rounds are as before, and must be answered by the same processes.
//
// A dead session thus ends after a TTL and a heartbeat, plus a TTL of the voters' uptime.
//
// # Expiry through changes of voters
//
// A change adds or removes one voter, so each majority of the new voters overlaps each majority
// of the last. Their own promises therefore answer for the leases that rest on the last voters,
// but not for those that rest on still earlier ones. To assume a full TTL for those would start
// the count again at each change. So the view that makes a change carries [view.Remainders]:
//
//   - A promise counts only for a session that knows of the voters under which it was given.
//     So once a voter has stored the present voters, it extends no lease that rests on earlier ones.
//   - From then on its pings say how much is left of what it answers for. What a majority says
//     covers the leases under the last voters, by the overlap, and those under earlier ones,
//     by the remainders that the last change carried.
//   - The next change waits for a majority's word, and carries it. Each voter counts from when it
//     installs that view, so a delay only adds time.
//
// Only sessions that have missed two heartbeats are listed. A dead session thus ends within a
// TTL and three heartbeats, plus the time that those views spend on their way.
package lease
