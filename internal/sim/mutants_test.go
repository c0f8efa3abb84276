package sim

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutants", false, "break each rule in turn, and demand that a test fails")

// An edit replaces the one occurrence of old in a file.
type edit struct{ file, old, new string }

// mutants each break one rule. They are built through go's -overlay, so the code
// that ships has no switch for them.
var mutants = map[string][]edit{
	"a lease is counted from receipt": {
		{"internal/group/lease.go", "p.SentAt+hold(g.cfg.TTL)", "g.now+hold(g.cfg.TTL)"}},
	"a lease has no margin": {
		{"internal/group/timing.go", "return ttl - ttl/10", "return ttl"}},
	"a promise counts without the member's view": {
		{"internal/group/lease.go", " && p.Roll <= g.view.Number", ""}},
	"a late answer revives a lease": {
		{"internal/group/group.go", "g.now >= g.Deadline() {", "false {"},
		{"internal/group/group.go", "func (g *Group) Work() {", "func (g *Group) Work() {\nif g.deadline != 0 && g.now >= g.Deadline() { g.endSession() }"}},
	"a restarted member forgets its promises": {
		{"internal/group/grantor.go", "g.amnesia+s.TTL", "g.amnesia+s.TTL*Time(min(g.amnesia, 1))"}},
	"new members assume no promises": {
		{"internal/group/install.go", "g.promiseEveryone()", ""}},
	"one round proves a lapse": {
		{"internal/group/audit.go", "		g.serials++\n", "g.dead = append(g.dead, g.agreed(r.lapsed, func(r *report) []alg.Session { return r.lapsed })...)\ng.serials++\n"}},
	"a minority is taken for a majority of members": {
		{"internal/group/view.go", "return lead > 0", "return lead >= 0"}},
	"an acceptor answers before its commit": {
		{"internal/group/acceptor.go", " && g.journal.Durable(g.unsent[0].after)", ""}},
	"an acceptor refuses a value for its content": {
		{"internal/group/acceptor.go", "		next.Accepted, next.Value =", "for _, s := range p.Value.Sessions { if g.guests[s.ID] == nil { return } }\nnext.Accepted, next.Value ="}},
	"a proposer ignores an accepted value": {
		{"internal/group/proposer.go", "p.Value != nil && p.Prior.compare(g.prior) > 0", "false"}},
	"a majority founds a cluster": {
		{"internal/group/founding.go", "if c == nil || g.cofound", "if c == nil && len(g.byAddr) > 0 { continue }\nif c == nil || g.cofound"}},
	"a view changes two members": {
		{"internal/group/plan.go", "members != nil && g.viable(members) {", "members != nil && g.viable(members) {\nfor _, p := range g.received { if more := (&View{Members: members}).apply(p.Order); more != nil && g.viable(more) { members = more } }"}},
	"one view swaps a blank disk in": {
		{"internal/group/plan.go", "members[i].Disk = 0", "members[i].Disk = c.disk"}},
	"an old answer shows that a disk is new": {
		{"internal/group/orders.go", " && !g.stillNew(c)", " && false"}},
	"a removed member stops at once": {
		{"internal/group/view.go", "return v.Number > v.Roll", "return true"}},
	"a view does not lift the clock": {
		{"internal/group/plan.go", "next.Floor, next.Ceiling = v.Ceiling, v.Ceiling+(v.Ceiling-v.Floor)", "next.Floor, next.Ceiling = v.Floor+1, v.Ceiling+1"}},
	"a token passes its range": {
		{"internal/group/clock.go", "if g.clock+1 >= g.view.Ceiling {", "if false {"}},
	"nobody asks for a new range": {
		{"internal/group/lease.go", "Spent: g.spent(), ", ""}},
	"a message is handled before its view": {
		{"internal/group/links.go", "if p.View > g.view.Number {", "if p.View > g.view.Number && !g.joined {"}},
	"a new coordinator session keeps the epoch": {
		{"internal/group/plan.go", "a.Identity == b.Identity", "a.ID == b.ID"}},
	"a member's earlier session speaks for it again": {
		{"internal/group/view.go", "s.Joined == m.Latest && ", "(s.Joined == m.Latest || !slices.ContainsFunc(v.Sessions, func(o Session) bool { return o.Disk == s.Disk && o.Joined > s.Joined })) && "}},
	"a leader is named before the last has resigned": {
		{"internal/group/plan.go", " && g.guest(next.Leader).resigned < next.Term", " && g.guest(next.Leader).resigned < next.Term && g.guest(next.Leader).won == next.Electorate"}},
	"a handover has no barrier": {
		{"internal/core/epoch.go", "case (m.undeclared != nil || ", "case (false || "}},
	"a message overtakes those held back": {
		{"internal/core/epoch.go", " || len(m.heldBack) > 0", ""}},
	"a client that is behind does not ask for the view": {
		{"internal/group/lease.go", "len(g.errands)+len(g.early) > 0", "len(g.errands) > 0"}},
	"a message of an old epoch is handled": {
		{"internal/core/epoch.go", " || view < m.number", ""}},
	"a handover is stored as complete before it is": {
		{"internal/core/epoch.go", "	m.declareCalls()\n", "m.declareCalls()\nif _, ok := m.mutex.(alg.Durable); ok { m.ledger.Settle() }\n"}},
	"a minority of votes wins": {
		{"algorithms/lin/requester.go", "a.votes.size() > a.asked.size()/2", "a.votes.size() >= a.asked.size()/2"}},
	"a vote is sent before its commit": {
		{"algorithms/lin/coordinator.go", " || !c.ledger.Covered(name, r.Stamp.Session)", ""}},
	"a vote is given before the stored ones are loaded": {
		{"algorithms/lin/coordinator.go", "c.loading || ", ""}},
	"a twice restarted coordinator is told twice": {
		{"algorithms/lin/requester.go", "&^changed(next, q.roster)", ""}},
	"a session says it has declared before it has": {
		{"internal/core/epoch.go", "m.epochChores.then(func() { m.send(seat.Session, alg.Message{Kind: alg.Declared}) })", "m.send(seat.Session, alg.Message{Kind: alg.Declared})"}},
	"a vote is inquired about before it is sent": {
		{"algorithms/lin/coordinator.go", "			c.unstored.Set(name, struct{}{})\n", "c.unstored.Set(name, struct{}{})\nq.Waiters[0].Inquired = true\nc.host.Send(r.Stamp.Session, alg.Message{Kind: alg.Inquire, Request: r})\n"},
		{"algorithms/queue.go", "Claim{Request: q.Waiters[0].Request, filing: q.Waiters[0].filing}", "q.Waiters[0]"}},
	"a winner yields": {
		{"algorithms/lin/requester.go", "a != nil && !a.won {\n		seat :=", "a != nil {\nseat :="}},
	"stored votes are not honoured": {
		{"algorithms/lin/coordinator.go", "ok && c.standing.Get(name) == 0;", "ok;"}},
	"a restarted coordinator's vote is still counted": {
		{"algorithms/lin/requester.go", "a.votes &^= restarted", "_ = a"}},
	"a member that wants a name says OK to a younger stamp": {
		{"algorithms/ricartagrawala/ricartagrawala.go", "(len(a.awaited) == 0 || a.Stamp.Before(r.Stamp))", "len(a.awaited) == 0"}},
	"a new token forgets who holds": {
		{"algorithms/tokenring/mint.go", "alg.Token{Holders: s.retired}", "alg.Token{}"}},
}

// TestMutants always checks that the edits still apply.
func TestMutants(t *testing.T) {
	for rule, edits := range mutants {
		t.Run(rule, func(t *testing.T) {
			overlay := writeOverlay(t, edits)
			if !*mutate {
				return
			}
			for _, tests := range [][]string{{"-skip", "Seed|Mutants"}, {"-run", "TestSeeds$", "-seeds", "50000"}} {
				out, _ := exec.CommandContext(t.Context(), "go", append([]string{"test", "-vet=off", "-overlay", overlay, "."}, tests...)...).CombinedOutput()
				if strings.Contains(string(out), "[build failed]") {
					t.Fatalf("the mutant does not build:\n%s", out)
				}
				if failed := regexp.MustCompile(`(?m)^--- FAIL: (\w+)`).FindSubmatch(out); failed != nil {
					t.Logf("caught by %s", failed[1])
					return
				}
			}
			t.Error("no test caught it")
		})
	}
}

func writeOverlay(t *testing.T, edits []edit) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, replace := t.TempDir(), make(map[string]string)
	for _, e := range edits {
		path, err := filepath.Abs(filepath.Join("..", "..", e.file))
		must(err)
		source, err := os.ReadFile(cmp.Or(replace[path], path))
		must(err)
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s has %q %d times, want once", e.file, e.old, n)
		}
		replace[path] = filepath.Join(dir, filepath.Base(path))
		must(os.WriteFile(replace[path], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(err)
	path := filepath.Join(dir, "overlay.json")
	must(os.WriteFile(path, overlay, 0o600))
	return path
}
