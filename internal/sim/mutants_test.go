package sim

// mutants each break one rule. Other files add those of their topics.
var mutants = map[string][]edit{
	"a lease is counted from receipt": {
		{"internal/lease/holder.go", "max(h.asked[by], askedAt)", "now"}},
	"a lease has no margin": {
		{"internal/lease/holder.go", "ttl - Margin(ttl)", "ttl"}},
	"a promise counts without the member's view": {
		{"internal/node/heartbeat.go", " && p.MembersVersion <= n.View().Number", ""}},
	"a late answer revives a lease": {
		{"internal/node/step.go", "	n.session.Check(n.now)\n", ""},
		{"internal/node/step.go", "		n.work(s.Budget)", "n.session.Check(n.now)\nn.work(s.Budget)"}},
	"a restarted member forgets its promises": {
		{"internal/lease/grantor.go", "g.grace + l.TTL", "g.grace + l.TTL*min(g.grace, 1)"}},
	"new members assume no promises": {
		{"internal/node/views.go", "n.leases.BeginGrace(n.now)", ""}},
	"one round proves an expiry": {
		{"internal/lease/prover.go", "		p.attempts++\n", "p.proved = append(p.proved, p.agreed(r.expired, func(r report) []alg.Session { return r.expired })...)\np.attempts++\n"}},
	"a minority is taken for a majority of members": {
		{"internal/peer/peer.go", "2*passed > len(v)", "2*passed >= len(v)"}},
	"an acceptor answers before its commit": {
		{"internal/paxos/participant.go", " && p.unsent[0].saved()", ""}},
	"an acceptor refuses a value for its content": {
		{"internal/node/views.go", "		n.paxos.Receive(", "if m.Phase == paxos.Accept && slices.ContainsFunc(m.Value.Sessions, func(s view.Session) bool { return !n.remembers(s.ID) }) { return }\nn.paxos.Receive("}},
	"a proposer ignores an accepted value": {
		{"internal/paxos/paxos.go", "m.Value != nil && m.Prior.compare(a.prior) > 0", "false"}},
	"a majority founds a cluster": {
		{"internal/membership/founding.go", "if !ok || f.cofounder", "if !ok && slices.ContainsFunc(f.Seeds, func(m view.Member) bool { _, ok := f.Peers.At(m.Addr); return ok }) { continue }\nif !ok || f.cofounder"}},
	"a view changes two members": {
		{"internal/membership/plan.go", "members != nil && p.viable(members) {", "members != nil && p.viable(members) {\nfor _, r := range p.Requests.admin { if more := r.apply(&view.View{Members: members}); more != nil && p.viable(more) { members = more } }"}},
	"one view swaps a blank disk in": {
		{"internal/membership/plan.go", "members[i].Store = 0", "members[i].Store = c.Store"}},
	"an old answer shows that a disk is new": {
		{"internal/membership/admin.go", "|| f.stillNew(c.Report)", "|| true"}},
	"a removed member stops at once": {
		{"internal/view/view.go", "return v.Number > v.MembersVersion", "return true"}},
	"a view does not lift the clock": {
		{"internal/view/clock.go", "Clock{v.Floor, v.Floor, v.Ceiling}", "Clock{c.now + v.Floor*(1-min(c.now, 1)), v.Floor, v.Ceiling}"}},
	"a token passes its range": {
		{"internal/view/clock.go", "if next >= c.ceiling {", "if false {"}},
	"nobody asks for a new range": {
		{"internal/node/heartbeat.go", "ClockLow: n.clock.Low(), ", ""}},
	"a message is handled before its view": {
		{"internal/node/data.go", "if d.View > n.View().Number {", "if d.View > n.View().Number && n.Session() == 0 {"}},
	"a new coordinator session keeps the epoch": {
		{"internal/view/valid.go", "a.Identity == b.Identity", "a.ID == b.ID"}},
	"a member's earlier session speaks for it again": {
		{"internal/view/view.go", "s.Joined == m.Latest && ", "(s.Joined == m.Latest || !slices.ContainsFunc(v.Sessions, func(o Session) bool { return o.Store == s.Store && o.Joined > s.Joined })) && "}},
	"a leader is named before the last has resigned": {
		{"internal/membership/plan.go", "[next.Leader].resigned < next.Term", "[next.Leader].resigned < next.Term && p.Requests.sessions[next.Leader].won == next.ElectorsVersion"}},
	"a resigned term outlives its session": {
		{"internal/leader/leader.go", "o.deposed, o.resigned, o.orphaned = 0, 0, true", ""}},
	"a client that is behind does not ask for the view": {
		{"internal/node/heartbeat.go", " || len(n.mail.future) > 0", ""}},
}
