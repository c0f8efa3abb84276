// Package tokenring is mutual exclusion by a token that goes round the members:
// enter while you have it, then pass it to your successor.
//
// # Departures from the textbook
//
//   - Each name has its own token, and there may be millions, so none spins for ever. The name's
//     owner on the hash ring mints it on a REQUEST, and retires it after a lap in which nobody
//     wanted it. An idle entry thus costs two laps.
//   - A member that used the token on its last visit sends no REQUEST, since another lap is
//     certain. A busy ring costs one message for each entry.
//   - Tokens last for one epoch, so one that died with a member is replaced and never duplicated. A
//     timeout could not tell a lost token from a busy one.
//   - The token lists members that hold the lock without it: readers, and holders from before a
//     handover. A caller that conflicts with them keeps the token, so that no more readers enter,
//     sends them DRAIN, and enters on their DRAINED.
//   - A try sends WATCH to every member, since nobody knows where the token is, and RELEASE when it
//     is decided. So does a holder that needs to know when it is wanted, since a waiter may send
//     nothing at all. A member that waits answers with WANTED.
package tokenring
