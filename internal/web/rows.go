package web

import (
	"fmt"
	"strings"
	"time"
)

// These keep the page small, however much is held.
const (
	maxLocks = 200
	maxRoles = 10

	// maxCalls bounds the holders of one name, and likewise its waiters. The names that a
	// filter leaves share maxFilteredCalls instead, if that gives each more.
	maxCalls         = 4
	maxFilteredCalls = 1000
)

const (
	notableWait = 5 * time.Second // from which the page tells of the longest wait
	longWait    = time.Minute     // from which it warns, as the log does
)

type listing struct {
	Rows    []row
	Matches int
}

// A row is the calls for one name.
type row struct {
	Name, Kind               string
	Permits                  string // how many of a semaphore's are taken
	Holders, Waiters         []call
	MoreHolders, MoreWaiters int
	Vacancy                  string // what to say if no holder is listed
	Long                     bool   // its first waiter has waited long
	Paused                   bool   // as the page is, which its link keeps
	Open                     bool   // the filter is this very name, so nothing is shortened
}

type call struct {
	ID, Label, Age string
	Token          int64
	Shared         bool
	Weight         int
	Revoke         string // the command that ends the hold
}

func (p *page) list(entries []*entry, limit int, now time.Time) listing {
	entries = matching(entries, p.Filter)
	l := listing{Matches: len(entries)}
	entries = entries[:min(limit, len(entries))]
	for _, e := range entries {
		calls := maxCalls
		if p.Filter != "" {
			calls = max(calls, maxFilteredCalls/len(entries))
		}
		if e.isNamed(p.Filter) {
			calls = maxFilteredCalls
		}
		l.Rows = append(l.Rows, p.row(e, calls, now))
	}
	return l
}

func (p *page) row(e *entry, calls int, now time.Time) row {
	r := row{
		Name:        p.text(e.name),
		MoreHolders: max(len(e.holders)-calls, 0),
		MoreWaiters: max(len(e.waiters)-calls, 0),
		Vacancy:     "changing hands",
		Long:        e.stuckFor(now) >= longWait,
		Paused:      p.Refresh == 0,
		Open:        e.isNamed(p.Filter),
	}
	if p.Incomplete || e.stuckFor(now) >= notableWait {
		r.Vacancy = "none known"
	}
	if e.kind == "semaphore" {
		r.Kind = e.kind
	}
	for _, h := range e.holders[:len(e.holders)-r.MoreHolders] {
		c := call{ID: h.ID, Label: p.text(h.Label), Age: brief(now.Sub(h.Since))}
		c.Token, c.Shared, c.Weight = h.Token, h.Shared, h.Weight
		if p.Filter != "" {
			c.Revoke = revokeCommand(r.Name, h.Token)
		}
		r.Holders = append(r.Holders, c)
	}
	for _, w := range e.waiters[:len(e.waiters)-r.MoreWaiters] {
		c := call{ID: w.ID, Label: p.text(w.Label), Age: brief(now.Sub(w.Since)), Shared: w.Shared}
		r.Waiters = append(r.Waiters, c)
	}
	return r
}

// text returns a name or a label as the reader may see it.
func (p *page) text(s string) string {
	if !p.ShowNames {
		return ""
	}
	return legible(s)
}

// revokeCommand returns a line for a POSIX shell. The name is in its legible form, which the command takes too.
func revokeCommand(name string, token int64) string {
	word := name
	if strings.ContainsFunc(name, isSpecialToShells) {
		word = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	if strings.HasPrefix(name, "-") {
		word = "-- " + word
	}
	return fmt.Sprintf("peerlock revoke %s %d", word, token)
}

func isSpecialToShells(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("/._-:", r)
}
