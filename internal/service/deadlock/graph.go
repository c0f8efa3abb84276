package deadlock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// maxSpelled is how many edges of a cycle an error lists.
const maxSpelled = 32

// An Edge says that a hold can't end until a wait has. It is published under the name held.
type Edge struct {
	Node         string
	Holds, Wants locks.Stake
	// BehindWriter is set for a reader that a writer keeps from joining other readers.
	BehindWriter bool

	// Clock is the Lamport clock when the wait was published. It is 0 for a call that was made under
	// no hold, which is thus never a victim: such calls alone can't make a cycle.
	Clock  int64
	Serial int64 // of the wait, at its node
}

type entry = directory.Entry[Edge]

// A rank identifies a wait, and orders it by age as far as clocks can.
type rank struct {
	clock   int64
	session alg.Session
	serial  int64
}

func rankOf(e entry) rank { return rank{e.Value.Clock, e.ID.Publisher, e.Value.Serial} }

func (r rank) compare(s rank) int {
	return cmp.Or(cmp.Compare(r.clock, s.clock), cmp.Compare(r.session, s.session), cmp.Compare(r.serial, s.serial))
}

// A need is all that a wait's obstacles depend on. A crowd at one name has few different ones.
type need struct {
	locks.Stake
	behindWriter bool
}

// obstacles returns some of the edges whose holds together keep a wait from being granted, or nil if
// they all leave room for it. Those edges must be under the name that it wants.
//
// A semaphore's waiter needs the turnstile, and then anyone's permits, so only enough weight is an
// obstacle. A hold counts once, however many wait under it.
func (n need) obstacles(edges []entry, counts func(entry) bool) (found []entry) {
	want, counted := n.Stake, make(map[int64]bool)
	for _, e := range edges {
		switch hold := e.Value.Holds; {
		case !counts(e):
		case hold.Preemption && want.Preemption:
		case want.Kind != locks.Semaphore:
			if !hold.Shared || !want.Shared || n.behindWriter {
				return []entry{e}
			}
		case hold.Weight == 0:
			if want.Token == 0 {
				return []entry{e}
			}
		case !counted[hold.Token]:
			found, counted[hold.Token] = append(found, e), true
			want.Weight += hold.Weight
			if want.Weight > want.Size {
				return found
			}
		}
	}
	return nil
}

// A set is some of a graph's waits.
type set map[rank]bool

func (s set) has(e entry) bool { return s[rankOf(e)] }

// A cycle is a victim, and the edges that prove that it can't be granted.
type cycle struct {
	victim rank
	edges  []entry
}

// A graph is the waits-for graph, as far as one node has followed it. Its vertices are waits.
//
// It is searched by taking the waits oldest first, and making a victim of each that is deadlocked with the
// older ones that were spared. So no wait fails if older victims free it, nor if it only waits behind
// a cycle. That depends only on what can be reached from a wait, so nodes agree without talking.
type graph struct {
	edges  []entry
	byName map[string][]entry
	waits  map[rank]*Edge    // any one edge of each, for what it wants
	holds  map[rank][]string // the names that each keeps

	suspects []rank // those that are stuck and have yet to be taken
	spared   set
	cycles   []cycle
}

func newGraph(edges []entry) *graph {
	g := &graph{
		edges: edges, byName: make(map[string][]entry),
		waits: make(map[rank]*Edge), holds: make(map[rank][]string), spared: make(set),
	}
	for _, e := range edges {
		r := rankOf(e)
		g.byName[e.Key], g.waits[r], g.holds[r] = append(g.byName[e.Key], e), e.Value, append(g.holds[r], e.Key)
	}
	waits := slices.SortedFunc(maps.Keys(g.waits), rank.compare)
	stuck, _ := g.reduce(waits)
	g.suspects = slices.DeleteFunc(waits, func(r rank) bool { return !stuck[r] })
	return g
}

// search takes suspects until it has looked at about budget edges, and returns what is left of that.
func (g *graph) search(budget int) int {
	for ; budget > 0 && len(g.suspects) > 0; g.suspects = g.suspects[1:] {
		r := g.suspects[0]
		g.spared[r] = true
		waits, cost := g.reach(r, g.spared.has)
		stuck, more := g.reduce(waits)
		if stuck[r] {
			delete(g.spared, r)
			g.cycles = append(g.cycles, cycle{r, g.proof(r, stuck)})
		}
		budget -= cost + more
	}
	return max(budget, 0)
}

// reach returns the waits that start leads to by some of the edges, and how many edges it looked at.
func (g *graph) reach(start rank, by func(entry) bool) (waits []rank, cost int) {
	waits, seen, names := []rank{start}, set{start: true}, make(map[string]bool)
	for i := 0; i < len(waits); i++ {
		if key := g.waits[waits[i]].Wants.Key(); !names[key] {
			names[key], cost = true, cost+len(g.byName[key])
			for _, e := range g.byName[key] {
				if by(e) && !seen.has(e) {
					waits, seen[rankOf(e)] = append(waits, rankOf(e)), true
				}
			}
		}
	}
	return waits, cost
}

func (g *graph) need(r rank) need { return need{g.waits[r].Wants, g.waits[r].BehindWriter} }

// A line is the waits for one name, during a reduction.
type line struct {
	needs   []need // that may still be blocked
	holders []entry
	due     bool // for another look
}

// reduce returns the waits that can never be granted, even if all others release what they hold, and how
// many edges it looked at. It runs within one step, so it looks at a name again only when a holder is freed.
func (g *graph) reduce(waits []rank) (stuck set, cost int) {
	stuck = make(set, len(waits))
	lines, waiting, due := make(map[string]*line), make(map[need][]rank), []*line(nil)
	for _, r := range waits {
		n := g.need(r)
		stuck[r], waiting[n] = true, append(waiting[n], r)
		if len(waiting[n]) > 1 {
			continue
		}
		key := n.Key()
		if lines[key] == nil {
			lines[key] = &line{holders: g.byName[key], due: true}
			due = append(due, lines[key])
		}
		lines[key].needs = append(lines[key].needs, n)
	}
	counts := func(e entry) bool {
		cost++
		return stuck.has(e)
	}
	free := func(r rank) {
		delete(stuck, r)
		for _, key := range g.holds[r] {
			if l := lines[key]; l != nil && !l.due {
				l.due, due = true, append(due, l)
			}
		}
	}
	for i := 0; i < len(due); i++ {
		l := due[i]
		l.due = false
		for len(l.holders) > 0 && !counts(l.holders[0]) {
			l.holders = l.holders[1:]
		}
		l.needs = slices.DeleteFunc(l.needs, func(n need) bool {
			if n.obstacles(l.holders, counts) != nil {
				return false
			}
			for _, r := range waiting[n] {
				free(r)
			}
			return true
		})
	}
	return stuck, cost
}

// proof returns edges that together keep a victim waiting. They begin with one of the victim's own. It
// has one among them, since the other waits are not stuck without it.
func (g *graph) proof(victim rank, stuck set) (edges []entry) {
	listed, met := make(map[directory.ID]bool), make(map[need]bool)
	explain := func(n need) {
		if met[n] {
			return
		}
		met[n] = true
		for _, e := range n.obstacles(g.byName[n.Key()], stuck.has) {
			if !listed[e.ID] {
				edges, listed[e.ID] = append(edges, e), true
			}
		}
	}
	explain(g.need(victim))
	for i := 0; i < len(edges); i++ {
		explain(g.need(rankOf(edges[i])))
	}
	first := max(slices.IndexFunc(edges, func(e entry) bool { return rankOf(e) == victim }), 0)
	return slices.Concat(edges[first:], edges[:first])
}

// spell returns the error for a cycle.
func spell(edges []entry) error {
	var clauses []string
	for _, e := range edges[:min(len(edges), maxSpelled)] {
		holds, wants := describe(e.Value.Holds), describe(e.Value.Wants)
		clause := fmt.Sprintf("%q holds %s and waits for %s", e.Value.Node, holds, wants)
		if e.Value.BehindWriter {
			clause += ", behind a writer"
		}
		clauses = append(clauses, clause)
	}
	if more := len(edges) - maxSpelled; more > 0 {
		clauses = append(clauses, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%w: %s", errs.ErrDeadlock, strings.Join(clauses, "; "))
}

func describe(s locks.Stake) string {
	switch {
	case s.Key() == Leadership(false).Key():
		return "the lead"
	case s.Kind == locks.Semaphore && s.Weight == 0:
		return fmt.Sprintf("the first place in line at semaphore %.128q", s.Name)
	case s.Kind == locks.Semaphore:
		return fmt.Sprintf("%d of the %d permits of semaphore %.128q", s.Weight, s.Size, s.Name)
	case s.Shared:
		return fmt.Sprintf("read lock %.128q", s.Name)
	}
	return fmt.Sprintf("%v %.128q", s.Kind, s.Name)
}
