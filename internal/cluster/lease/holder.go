package lease

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Holder is one session's side of its lease.
type Holder struct {
	term    time.Duration              // for which it trusts a promise
	asked   map[peer.StoreID]peer.Time // when it asked for each voter's latest promise
	renewed peer.Time
	held    bool
}

// NewHolder returns a lease that nobody has promised yet.
func NewHolder(ttl time.Duration) *Holder {
	return &Holder{term: ttl - Margin(ttl), asked: make(map[peer.StoreID]peer.Time)}
}

// Promised takes a voter's promise, and reports whether that extends the lease. A promise
// counts from when it was asked for, which is before the voter started counting.
func (h *Holder) Promised(now peer.Time, by peer.StoreID, askedAt peer.Time, voters peer.Voters) (extended bool) {
	h.asked[by] = max(h.asked[by], askedAt)
	return h.count(now, voters)
}

// count runs the lease from the latest time since which a majority has been asked and has promised.
func (h *Holder) count(now peer.Time, voters peer.Voters) (extended bool) {
	for _, voter := range voters {
		at, ok := h.asked[voter]
		since := func(s peer.StoreID) bool {
			theirs, ok := h.asked[s]
			return ok && theirs >= at
		}
		if ok && at+h.term > max(h.Expiry(), now) && voters.Majority(since) {
			h.renewed, h.held, extended = at, true, true
		}
	}
	return extended
}

// Expiry returns when the lease ends unless it is renewed, or 0 if it has not begun.
func (h *Holder) Expiry() peer.Time {
	if !h.held {
		return 0
	}
	return h.renewed + h.term
}

// RenewedSince reports whether a majority has answered a request made at t or later.
func (h *Holder) RenewedSince(t peer.Time) bool { return h.held && h.renewed >= t }
