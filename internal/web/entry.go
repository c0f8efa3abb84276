package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock"
)

// An entry is the calls for one name, each list with its oldest first.
type entry struct {
	kind    string // as in a Holder, or "job" for the lock of one that this node repeats
	name    string
	holders []peerlock.Holder
	waiters []peerlock.Waiter
}

func (e *entry) title() string { return e.name }

func (e *entry) mentions(has func(string) bool) bool {
	return slices.ContainsFunc(e.holders, func(h peerlock.Holder) bool { return has(h.ID) || has(h.Label) }) ||
		slices.ContainsFunc(e.waiters, func(w peerlock.Waiter) bool { return has(w.ID) || has(w.Label) })
}

// permits returns how many of a semaphore's are taken, and the largest size that a call gives it. Nodes
// answer at different moments, so the weights may add up to more than was ever held at once.
func (e *entry) permits() (taken, size int) {
	for _, h := range e.holders {
		taken, size = taken+h.Weight, max(size, h.Size)
	}
	for _, w := range e.waiters {
		size = max(size, w.Size)
	}
	return min(taken, size), size
}

// dropFormerHolders removes those that can't have lasted beside a later one. Nodes answer at different
// moments, so a busy name's holders in turn may all be listed. Tokens give their order.
func (e *entry) dropFormerHolders() {
	if e.kind == "semaphore" {
		return
	}
	var latest, latestExclusive int64
	for _, h := range e.holders {
		latest = max(latest, h.Token)
		if !h.Shared {
			latestExclusive = max(latestExclusive, h.Token)
		}
	}
	e.holders = slices.DeleteFunc(e.holders, func(h peerlock.Holder) bool {
		return h.Token < latestExclusive || !h.Shared && h.Token < latest
	})
}

// stuckFor returns how long its first waiter has waited, or 0 if that wait is no sign of trouble.
// Candidates wait for as long as a role's leader does well, and so do nodes for a job that is not overdue.
func (e *entry) stuckFor(now time.Time) time.Duration {
	if len(e.waiters) == 0 || e.kind == "role" || e.kind == "job" {
		return 0
	}
	return now.Sub(e.waiters[0].Since)
}

func byUrgency(a, b *entry) int {
	switch awaited := len(a.waiters) > 0; {
	case awaited != (len(b.waiters) > 0):
		return cmp.Compare(len(b.waiters), len(a.waiters))
	case awaited:
		return cmp.Or(a.waiters[0].Since.Compare(b.waiters[0].Since), cmp.Compare(a.name, b.name))
	}
	return cmp.Or(a.holders[0].Since.Compare(b.holders[0].Since), cmp.Compare(a.name, b.name))
}
