package web

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock"
)

// A finding names at most this many things, and this many letters of each.
const maxNamed, maxLetters = 5, 60

// A finding is something that is wrong.
type finding struct {
	Grave       bool // this node takes no locks
	Title, Text string
}

// AllWell reports whether the page is green.
func (p page) AllWell() bool { return len(p.Findings) == 0 && (p.Stuck == nil || !p.Stuck.Long) }

func (p *page) warn(title, text string) {
	if text != "" {
		p.Findings = append(p.Findings, finding{Title: title, Text: text})
	}
}

// judgeNode adds what the node says of itself.
func (p *page) judgeNode(s peerlock.Status) {
	if !s.Ready {
		p.Findings = append(p.Findings, finding{Grave: true, Title: "Not ready", Text: s.Problem})
	}
	if !strings.Contains(s.Problem, s.Warning) {
		p.warn("Warning", s.Warning)
	}
	if s.Holdup != s.Problem {
		p.warn("Holdup", s.Holdup)
	}
	if s.Ready && s.Leader == "" {
		p.warn("No leader", "this node knows of none. The last may still be finishing its work.")
	}
}

// warnOfGap says why a question went unanswered. Without a quorum they all do, and the node has said why.
func (p *page) warnOfGap(title string, err error) {
	why := strings.Replace(err.Error(), context.DeadlineExceeded.Error(), "no answer within "+brief(patience), 1)
	if errors.Is(err, peerlock.ErrNoQuorum) || errors.Is(err, peerlock.ErrClosed) {
		why = "this node can't ask the members"
	}
	p.warn(title, why+".")
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxLetters, text); short != text {
		return short + "…"
	}
	return text
}

// few lists the first texts, and counts the rest.
func few(texts []string) string {
	var named []string
	for _, text := range texts[:min(len(texts), maxNamed)] {
		named = append(named, shorten(text))
	}
	if more := len(texts) - len(named); more > 0 {
		return strings.Join(named, ", ") + " and " + number(more) + " more"
	}
	return strings.Join(named, ", ")
}

// fewNames is [few] for names, which are only counted if they are hidden.
func (p *page) fewNames(names []string, noun string) string {
	if len(names) > 0 && !p.ShowNames {
		return count(len(names), noun)
	}
	var texts []string
	for _, name := range names {
		texts = append(texts, p.text(name))
	}
	return few(texts)
}
