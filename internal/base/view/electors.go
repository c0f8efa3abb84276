package view

import (
	"cmp"
	"slices"
	"strings"

	alg "github.com/peerlock/peerlock/algorithms"
)

// An Elector is a member as elections see it.
type Elector struct {
	ID        string
	Session   alg.Session // 0 if it is down
	Candidate bool
	Flapping  bool
}

// Electors returns the voting members, lowest rank first. Those that want to
// lead outrank the rest, then the steady outrank the flapping, and then IDs decide.
func (v *View) Electors() []Elector {
	w := View{Sessions: v.appendMembersSessions(make([]Session, 0, usualMembers))}
	passive, candidates := make([]Elector, 0, len(v.Members)), make([]Elector, 0, usualMembers)
	for _, m := range v.Members {
		switch s := w.Latest(m); {
		case m.Store == 0:
		case s == nil:
			passive = append(passive, Elector{ID: m.ID})
		case s.Status.Candidate:
			candidates = append(candidates, Elector{m.ID, s.ID, true, s.Status.Flapping})
		default:
			passive = append(passive, Elector{m.ID, s.ID, false, s.Status.Flapping})
		}
	}
	byRank := func(a, b Elector) int {
		switch {
		case a.Flapping == b.Flapping:
			return compareIDs(a.ID, b.ID)
		case a.Flapping:
			return -1
		}
		return 1
	}
	slices.SortFunc(passive, byRank)
	slices.SortFunc(candidates, byRank)
	return append(passive, candidates...)
}

// compareIDs orders IDs with runs of digits compared as numbers, so that app-10
// is above app-9. Only identical IDs are equal.
func compareIDs(a, b string) int {
	for x, y := a, b; ; {
		if x == "" || y == "" {
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
		}
		restX, restY, order := x[1:], y[1:], cmp.Compare(x[0], y[0])
		if isDigit(x[0]) && isDigit(y[0]) {
			restX, restY = strings.TrimLeft(x, "0123456789"), strings.TrimLeft(y, "0123456789")
			m := strings.TrimLeft(x[:len(x)-len(restX)], "0")
			n := strings.TrimLeft(y[:len(y)-len(restY)], "0")
			order = cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n))
		}
		if order != 0 {
			return order
		}
		x, y = restX, restY
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
