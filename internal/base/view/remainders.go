package view

import (
	"cmp"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Remainders say how much is left, at most, of the leases of sessions that have fallen silent.
// They count from when they are received, which is never too early. Package lease says which
// promises they cover, and how they carry an expiry across changes of members.
type Remainders struct {
	MembersVersion uint64      // they hold only under these members
	Sessions       []Remainder // by ID
}

// A Remainder is about one session.
type Remainder struct {
	Session alg.Session
	Left    time.Duration
}

// Of returns the most that is left of a session's lease. Of one that is not listed, that is all.
func (r *Remainders) Of(id alg.Session, ttl time.Duration) (left time.Duration, listed bool) {
	byID := func(listed Remainder, id alg.Session) int { return cmp.Compare(listed.Session, id) }
	if i, listed := slices.BinarySearchFunc(r.Sessions, id, byID); listed {
		return min(max(r.Sessions[i].Left, 0), ttl), true
	}
	return ttl, false
}
