package web

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// These keep the page small, however much is held.
const (
	maxLocks = 200
	maxRoles = 10 // without a filter

	// maxCalls bounds the holders of one name, and likewise its waiters. The names that a
	// filter leaves share maxFilteredCalls instead, if that gives each more.
	maxCalls         = 4
	maxFilteredCalls = 1000
)

const (
	notableWait = 5 * time.Second // from which the page tells of the longest wait
	longWait    = time.Minute     // from which it warns, as the log does
)

// A row is the calls for one name.
type row struct {
	Name                     name
	Kind                     string
	Role                     bool
	Permits                  string // how many of a semaphore's are taken
	Holders, Waiters         []call
	MoreHolders, MoreWaiters int
	Long                     bool // its first waiter has waited long
}

type call struct {
	ID, Label, Age string
	Token          int64
	Shared         bool
	Weight         int
	Revoke         string // the command that ends the hold
}

func (p *page) addCalls(found *survey) {
	p.Held, p.Waiting, p.Incomplete = found.held, found.waiting, found.err != nil
	if p.Incomplete {
		p.warn("The lists are incomplete", "not every node has answered within "+brief(patience)+".")
	}
	if e := found.mostStuck(); e != nil && e.stuckFor(found.at) >= notableWait {
		stuck := p.row(e, 1, found.at)
		for _, calls := range [][]call{stuck.Holders, stuck.Waiters} {
			for i := range calls {
				calls[i].Label = shorten(calls[i].Label) // or it would crowd out the rest of the sentence
			}
		}
		p.Stuck = &stuck
	}
	locks := found.locks
	if p.Filter != "" { // there are too many shards to list them unasked
		locks = slices.Concat(locks, found.shards)
	}
	p.Locks, p.Roles = p.rows(locks, maxLocks, found.at), p.rows(found.roles, p.limit(maxRoles), found.at)
}

func (p *page) rows(entries []*entry, limit int, now time.Time) listing[row] {
	entries = matching(entries, filter(p.Filter))
	return list(entries, limit, func(e *entry) row {
		switch {
		case p.Filter == "":
			return p.row(e, maxCalls, now)
		case filter(p.Filter).names(e.name):
			return p.row(e, maxFilteredCalls, now)
		}
		return p.row(e, max(maxCalls, maxFilteredCalls/min(limit, len(entries))), now)
	})
}

func (p *page) row(e *entry, calls int, now time.Time) row {
	r := row{
		Name: p.name(e.name), Role: e.kind == "role", Long: e.stuckFor(now) >= longWait,
		MoreHolders: max(len(e.holders)-calls, 0), MoreWaiters: max(len(e.waiters)-calls, 0),
	}
	if !r.Role {
		r.Kind = e.kind
	}
	if taken, size := e.permits(); size > 0 {
		r.Permits = number(taken) + " of " + number(size)
		if p.Incomplete && taken < size {
			r.Permits = "at least " + r.Permits
		}
	}
	for _, h := range e.holders[:len(e.holders)-r.MoreHolders] {
		c := call{ID: h.ID, Label: p.text(h.Label), Age: brief(now.Sub(h.Since))}
		c.Token, c.Shared, c.Weight = h.Token, h.Shared, h.Weight
		if p.Filter != "" {
			c.Revoke = revokeCommand(r.Name.Text, h.Token)
		}
		r.Holders = append(r.Holders, c)
	}
	for _, w := range e.waiters[:len(e.waiters)-r.MoreWaiters] {
		c := call{ID: w.ID, Label: p.text(w.Label), Age: brief(now.Sub(w.Since)), Shared: w.Shared, Weight: w.Weight}
		r.Waiters = append(r.Waiters, c)
	}
	return r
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
