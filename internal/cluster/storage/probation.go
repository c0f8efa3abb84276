package storage

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

const (
	// ProbationTTLs is for how many TTLs a member must stay joined to count as steady. A crash
	// can hold others up for a TTL, so one that crashes less often costs a sixth at most.
	ProbationTTLs = 6

	// flapping is the count of crashes that starts a probation. One crash is no pattern.
	flapping = 2
)

// A Probation tells a member that keeps crashing from one that has restarted. The zero
// value is that of a member whose last exit was clean.
type Probation struct {
	crashes int // in a row, each but the first before the process was steady
	length  time.Duration
	joining bool
	steady  peer.Time // when this process will be, once it is joining
}

// NewProbation takes the count that the last process stored.
func NewProbation(crashes int, ttl time.Duration) Probation {
	return Probation{crashes: min(max(crashes, 0), flapping), length: ProbationTTLs * ttl}
}

// Left returns how much longer the member counts as flapping, or 0 if it does not.
func (p *Probation) Left(now peer.Time) time.Duration {
	if p.crashes < flapping {
		return 0
	}
	return max(p.length-now, 0)
}

// Join notes that the process asks to join, so that its crash may hold others up. Only
// the time from then on makes it steady, since it may be the work that makes it crash.
func (p *Probation) Join(now peer.Time) {
	if !p.joining {
		p.joining, p.steady = true, now+p.length
	}
}

// Count returns the count to store, for the case that this process crashes now.
func (p *Probation) Count(now peer.Time) int {
	switch {
	case !p.joining:
		return p.crashes
	case now >= p.steady:
		return 1
	}
	return min(p.crashes+1, flapping)
}
