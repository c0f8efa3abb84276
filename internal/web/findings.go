package web

import (
	"strings"

	"github.com/peerlock/peerlock"
)

// A finding is something that is wrong. The page is green only if there is none.
type finding struct {
	Grave       bool // this node takes no locks
	Title, Text string
}

func (p *page) warn(title, text string) {
	if text != "" {
		p.Findings = append(p.Findings, finding{Title: title, Text: text})
	}
}

// judgeStatus adds what the node knows by itself.
func (p *page) judgeStatus(s peerlock.Status) {
	if !s.Ready {
		p.Findings = append(p.Findings, finding{Grave: true, Title: "Not ready", Text: s.Problem})
	}
	if s.Holdup != s.Problem {
		p.warn("Holdup", s.Holdup)
	}
	if !s.Ready {
		return // it may be this node that is cut off, so it can't judge the others
	}
	members := func(matches func(peerlock.Member) bool) string {
		var ids []string
		for _, m := range s.Members {
			if matches(m) {
				ids = append(ids, m.ID)
			}
		}
		return strings.Join(ids, ", ")
	}
	p.warn("Not answering", members(func(m peerlock.Member) bool { return !m.Up }))
	p.warn("Not voting", members(func(m peerlock.Member) bool { return m.Up && !m.Voting }))
}

// judgeSurvey adds what the other nodes have said, or have failed to.
func (p *page) judgeSurvey(s *survey) {
	if s.err == nil {
		return
	}
	p.Incomplete = true
	why := "this node has not heard from every other."
	// The rest of the error repeats the node's status.
	if len(s.silent.IDs) > 0 {
		why = "after " + brief(patience) + ", this node was still " + s.silent.Error() + "."
	}
	p.warn("The lists are incomplete", why)
}
