package group

import (
	"fmt"
	"strings"
	"unicode"
)

// Ready reports whether this node can take locks.
func (g *Group) Ready() bool { return g.joined && majority(g.view.Members, g.able) }

// Problem says what keeps this node from taking locks, or returns "".
func (g *Group) Problem() string {
	switch {
	case g.view.Number == 0:
		return g.foundingProblem()
	case g.cfg.Disk != 0 && !g.Votes():
		return g.outsiderProblem()
	case !majority(g.view.Members, g.able):
		return g.quorumProblem()
	case !g.joined && g.refusal != "":
		return fmt.Sprintf("the cluster refuses this node: %s", printable(g.refusal))
	case !g.joined:
		return "waiting for the members to admit this node"
	}
	return ""
}

func (g *Group) foundingProblem() string {
	var missing []string
	settings := g.cfg.Settings
	for _, m := range g.cfg.Seeds {
		if m.ID == g.cfg.ID && g.cfg.Disk != 0 {
			continue
		}
		if c := g.answerer(m.Addr); c == nil {
			missing = append(missing, describe(m)+" does not answer"+g.noteOn(m.Addr))
		} else if g.cfg.Disk == 0 && (m.ID == "" || m.ID == c.node) {
			missing = append(missing, describe(m)+" is still waiting for its cluster's first start")
		} else if err := g.cofound(m, c, &settings); err != nil {
			missing = append(missing, fmt.Sprintf("%s: %v", describe(m), err))
		}
	}
	switch {
	case g.cfg.Disk == 0:
		return "no cluster found: " + strings.Join(missing, "; ")
	case len(missing) == 0:
		return "the members are founding the cluster"
	}
	return "a member with an empty data directory must reach a running cluster, or else every listed member: " + strings.Join(missing, "; ")
}

func (g *Group) outsiderProblem() string {
	m := g.view.Member(g.cfg.ID)
	if m == nil {
		return fmt.Sprintf("%q is not a member of the cluster; add it with AddMember", g.cfg.ID)
	}
	if g.Reaches(m.Disk) {
		return fmt.Sprintf("the ID %q is in use by another live process, at %s; give each its own (WithID)", m.ID, printable(m.Addr))
	}
	problem := "this member's data directory is new, so it has no say until the others have swapped it in"
	if !g.Quorum() {
		return problem + ", and " + g.quorumProblem()
	}
	if c := g.answerer(m.Addr); c == nil || c.run != g.cfg.Run {
		problem += fmt.Sprintf("; they look for it at %s, which AddMember can change", printable(m.Addr))
	}
	return problem
}

func (g *Group) quorumProblem() string {
	var missing []string
	lost := make(map[uint64]bool)
	for _, m := range g.view.Members {
		c := g.answerer(m.Addr)
		switch {
		case m.Disk == 0 || g.able(m.Disk):
		case g.Reaches(m.Disk):
			missing = append(missing, describe(m)+" can't write to its disk")
		case c != nil && c.node == m.ID:
			lost[m.Disk] = true
			missing = append(missing, describe(m)+" has lost its disk")
		default:
			missing = append(missing, describe(m)+" does not answer"+g.noteOn(m.Addr))
		}
	}
	problem := "no majority of members is reachable: " + strings.Join(missing, "; ")
	if g.refusal != "" {
		problem += "; the last refusal was: " + printable(g.refusal)
	}
	if !majority(g.view.Members, func(disk uint64) bool { return !lost[disk] }) {
		problem += "; too many disks are lost to go on: stop every node, empty every data directory and start again"
	}
	return problem
}

func (g *Group) noteOn(addr string) string {
	if note := g.notes[addr]; note != "" {
		return " (" + printable(note) + ")"
	}
	return ""
}

func describe(m Member) string {
	if m.ID == "" {
		return printable(m.Addr)
	}
	return fmt.Sprintf("%q at %s", m.ID, printable(m.Addr))
}

// printable keeps a peer's text from controlling a terminal, or forging or flooding a log.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, s[:min(len(s), 1024)])
}
