package sim

var _ = addMutants(map[string][]edit{
	"a reported name is granted": {
		{"internal/handover/barrier.go", "a.dossier.names.Get(name) != nil || ", ""}},
	"one report rules out a win": {
		{"internal/handover/evidence.go", "t.granted, n-n/2, name", "t.granted, min(n, 1), name"}},
	"a coordinator that had no declaration clears earlier epochs": {
		{"internal/handover/reports.go", "a == nil || !a.earlier", "true"}},
	"a skipped view is taken to have changed nothing": {
		{"internal/handover/evidence.go", "r.Last+1 == end", "r.Last < end"}},
	"a report counts while its author still grants": {
		{"internal/handover/evidence.go", " && end < r.Next", ""}},
	"a report counts for a seat that a later session took": {
		{"internal/handover/evidence.go", "t.add(r.Author, ", "t.add(t.seats[max(slices.IndexFunc(t.seats, func(s alg.Seat) bool { return alg.SeatOf(r.Seats, r.Author) != 0 && s.ID == r.Seats[bits.TrailingZeros64(uint64(alg.SeatOf(r.Seats, r.Author)))].ID }), 0)].Session, "}},
	"a report that has lost names counts": {
		{"internal/handover/dossier.go", " || r.Names != len(names)", ""}},
	"a restart in an unfinished handover is taken to forget no vote": {
		{"internal/handover/barrier.go", "complete || joined > e.number && joined > s.Joined", "complete && joined > 0"}},
	"a report from before a restart covers the forgotten votes": {
		{"internal/handover/evidence.go", " && alg.SeatOf(r.Seats, e.self) != 0", ""}},
	"a coordinator reports votes that it has forgotten as none": {
		{"internal/handover/reports.go", "a == nil || !a.forgot || a.recalled", "true"}},
	"a coordinator leaves the votes that it was told of out of its report": {
		{"internal/handover/reports.go", "a != nil && a.recalled {", "false {"}},
	"a handover is stored as complete while a session is only reported on": {
		{"internal/handover/barrier.go", "e.unmarked && len(e.awaited) == 0", "e.unmarked && len(e.awaited) <= 1"}},
	"a member grants after its last report": {
		{"internal/handover/epoch.go", "!e.retired || ", "true || "}},
	"a member that has retired grants in the next epoch": {
		{"internal/handover/epoch.go", "\te.retired = old.retired\n", ""}},
	"a member leaves without reporting": {
		{"internal/handover/retire.go", "\t\th.bequeath()\n", "clear(r.absent)\n"}},
	"reports are not passed on": {
		{"internal/handover/reports.go", "r.Next != 0 && ", "false && "}},
	"each epoch starts a silence afresh": {
		{"internal/handover/epoch.go", "a.laggingSince = before.laggingSince", "_ = a"}},
	"a session is reported on before it is late": {
		{"internal/handover/reports.go", "laggingSince+patience(e.view)", "laggingSince"}},
	"a member exits with wide records": {
		{"internal/handover/retire.go", "\t\th.cfg.Ledger.ListAll()\n", ""}},
	"recovered votes are left out of a report": {
		{"algorithms/lin/restart.go", "\t\tvisit(recovered[0])\n", ""}},
	"a declared lock is left to a wide record": {
		{"algorithms/lin/coordinator.go", "c.ledger.RecordHeld(", "c.ledger.Record("}},
})
