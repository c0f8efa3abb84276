package sim

var _ = addMutants(map[string][]edit{
	"a handover has no barrier": {
		{"internal/handover/epoch.go", "case e.shut() || ", "case "}},
	"a message overtakes those held back": {
		{"internal/handover/epoch.go", " || e.backlog.pending()", ""}},
	"a message of an old epoch is handled": {
		{"internal/handover/handover.go", "sentIn >= h.epoch.number", "true"}},
	"a handover is stored as complete before it is": {
		{"internal/handover/epoch.go", "	return e\n", "if _, ok := e.mutex.(alg.Durable); ok { cfg.Ledger.CompleteHandover() }\nreturn e\n"}},
	"a minority of votes wins": {
		{"algorithms/lin/requester.go", "a.votes.Size() > a.asked.Size()/2", "a.votes.Size() >= a.asked.Size()/2"}},
	"a vote is sent before its commit": {
		{"algorithms/lin/coordinator.go", " || !c.ledger.Recorded(name, r.Stamp.Session)", ""}},
	"a vote is given before the stored ones are loaded": {
		{"algorithms/lin/coordinator.go", "c.loading || !c.ledger", "!c.ledger"}},
	"a twice restarted coordinator is told twice": {
		{"algorithms/lin/requester.go", "&^changed(next, q.roster)", ""}},
	"a session says it has declared before it has": {
		{"internal/handover/epoch.go", "e.tasks.Then(func() { e.Send(seat.Session, alg.Message{Kind: alg.Declared}) })", "e.Send(seat.Session, alg.Message{Kind: alg.Declared})"}},
	"a vote is inquired about before it is sent": {
		{"algorithms/lin/coordinator.go", "			*c.unstored.Add(name) = name\n", "*c.unstored.Add(name) = name\nq.Waiters[0].Inquired = true\nc.host.Send(r.Stamp.Session, alg.Message{Kind: alg.Inquire, Request: r})\n"},
		{"algorithms/queue.go", "Claim{Request: q.Waiters[0].Request, entry: q.Waiters[0].entry}", "q.Waiters[0]"}},
	"a winner yields": {
		{"algorithms/lin/requester.go", "a != nil && !a.won {\n		seat :=", "a != nil {\nseat :="}},
	"stored votes are not honoured": {
		{"algorithms/lin/coordinator.go", "ok && c.blocked.Get(name) == 0;", "ok;"}},
	"a restarted coordinator's vote is still counted": {
		{"algorithms/lin/requester.go", "a.votes &^= restarted", "_ = a"}},
	"a member that wants a name says OK to a younger stamp": {
		{"algorithms/ricartagrawala/ricartagrawala.go", "(len(a.awaited) == 0 || a.Stamp.Before(r.Stamp))", "len(a.awaited) == 0"}},
	"a new token forgets who holds": {
		{"algorithms/tokenring/mint.go", "alg.Token{Holders: s.retired}", "alg.Token{}"}},
})
