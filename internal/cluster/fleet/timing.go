package fleet

import "time"

// The registry's lease and grace, and their limits.
const (
	DefaultLease = 15 * time.Second
	MinLease     = 500 * time.Millisecond
	MaxLease     = time.Hour

	DefaultGrace = time.Minute
	MaxGrace     = time.Hour
)

const (
	// soon is the first delay before anything is tried again.
	soon = 50 * time.Millisecond

	// putBackTime is for how long the registry is watched before a right begins from nothing. If it has gone
	// back in time, the live members put it right by then. It also exceeds the lead of tokens over the clock.
	putBackTime = 750 * time.Millisecond

	// settleTime is long enough for a change of members, and for every replica to follow it.
	settleTime = 500 * time.Millisecond

	// hurryGap is the least time between two renewals that are made early for newcomers.
	hurryGap = 250 * time.Millisecond

	// creditStep is the least time that a waiter adds to the record.
	creditStep = time.Second
)

// trusted is the part of a wait that the one who is waited for may use. The rest covers clock drift.
func trusted(wait time.Duration) time.Duration { return wait - wait/10 }

// span is how long a stranger waits for a right to end. The part that is trusted covers an outage as long as
// the grace, and the renewals on either side of it.
func span(lease, grace time.Duration) time.Duration { return max(lease+grace, (grace+lease/2)/9*10) }

// renewalGap is the time between a member's writes, and between its questions to a backer.
func renewalGap(lease time.Duration) time.Duration { return lease / 8 }

// checkGap is the time between a member's reads, of which two fit in [putBackTime].
func checkGap(lease time.Duration) time.Duration { return min(renewalGap(lease), 350*time.Millisecond) }

// callTime is how long a member waits for an answer. One renewal, an outage of half the lease and a call
// that hangs at its end all fit in the lease.
func callTime(lease time.Duration) time.Duration { return max(lease/5, time.Second) }

// patientCallTime is for calls that renew nothing, and may have to connect first.
func patientCallTime(lease time.Duration) time.Duration { return callTime(max(lease, DefaultLease)) }

// missTime is how long a member may be out of reach before it is replaced. A connection is made again sooner.
func missTime(ttl time.Duration) time.Duration { return min(ttl/16, 200*time.Millisecond) }

// FirstWait is how long an empty registry is watched before a cluster is founded. It may have been emptied
// just now. Then live members need time to put the record back, even after a call that hangs, and the leases
// that dead ones renewed need time to end.
func FirstWait(lease, ttl time.Duration) time.Duration { return max(lease/5+putBackTime, ttl) }

// dice give numbers that differ among replicas, and are the same in each replay of a simulation.
type dice uint64

// draw returns 48 bits.
func (d *dice) draw() uint64 {
	*d = *d*6364136223846793005 + 1442695040888963407
	return uint64(*d >> 16)
}

// stagger returns a delay that keeps so many replicas from all calling at once.
func (d *dice) stagger(replicas int) time.Duration {
	limit := min(time.Duration(replicas)*soon/10, settleTime)
	return time.Duration(d.draw() % uint64(limit))
}
