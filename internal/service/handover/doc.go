// Package handover runs a lock algorithm through changes of its coordinators.
//
// An epoch lasts while the coordinators stay the same. When they change, every session
// starts a new Mutex and declares to it what it holds and wants. A coordinator holds back
// requests until every session has declared or died. That barrier is the whole of
// failover, for every algorithm. A Lin coordinator that restarts within an epoch awaits
// every session too, since its disk may have been restored. It goes by the votes that it has stored
// by name only for the dead sessions of members that have restarted, and after a TTL for those with longer leases.
//
// The package guarantees that no coordinator grants what is still held from an earlier
// epoch, or by a vote that it has forgotten. It assumes that messages arrive once and in
// order, each after the view in which it was sent and with its sender's clock, and that a
// session which a view has dropped holds nothing.
//
// # Silent sessions
//
// Under an [alg.Coordinated] algorithm, a session that is late to declare, because it is
// silent or slow, holds back only the names that it may hold. The coordinator asks the
// members for a [control.Report] from each epoch: the names on which the session had a place
// at that member. A name is clear if no report lists it, and the reports rule out a win
// in every epoch:
//
//   - A win takes grants from a majority of the name's coordinators. It is ruled out in an
//     epoch if each such majority has a member that grants no more in that epoch, and has
//     reported all that it granted. A grant that is still in flight has its place too.
//   - A session that has declared to one of the name's coordinators has left all earlier
//     epochs, and has told that one if it holds the name. So that one's report rules out
//     all earlier wins. So does the session's having joined no earlier than the epoch.
//   - Otherwise the epoch before must be ruled out too. Views may be skipped, so which one
//     that is, and who sat in it, is taken only from a member that saw its last view. A
//     report counts only if its author still had the seat then, since a later session of
//     that member may have granted more.
//   - A coordinator that has restarted must also rule out wins by its forgotten votes.
//     Here a report on the running epoch will do, if its author had seen the restart: the
//     session discards the old votes before it handles any later grant. Until that is
//     settled for all names, the coordinator's own reports do not count.
//
// Each rule states a fact that stays true, so a grant of a clear name stays safe, and
// reports may be passed on and combined in any order. Where they don't suffice, the name
// waits until the session declares or dies. Reports are not stored, and so neither is the
// end of a handover until then.
//
// Tokens still rise. A name is missing from a report only if the session never had it or
// has released it, and the report then carries the clock of that release.
//
// A member that leaves takes its links with it, so it first calls the roll. If a session
// does not answer, the member stops granting for good and reports to the others unasked.
//
// # Files
//
// A Handover (handover.go) runs one epoch after another, and outlook.go tells what it waits for.
// An epoch (epoch.go) wraps one Mutex. Its barrier (barrier.go) knows who is awaited, and
// holds requests in a backlog (backlog.go). Members trade reports (reports.go, retire.go)
// and file them in a dossier on each late session (dossier.go). The rules above are in
// evidence.go, and witness.go says who can tell a name's holders.
package handover
