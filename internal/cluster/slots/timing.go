package slots

import "time"

// The registry lease, and its limits.
const (
	DefaultLease = 15 * time.Second
	MinLease     = 500 * time.Millisecond
	MaxLease     = time.Hour
)

const (
	// soon is the first delay before a retry, or before a look at a slot that is down.
	soon = 50 * time.Millisecond

	// answerTime is how long an offer has to itself before others are made.
	answerTime = 100 * time.Millisecond

	// settleTime is long enough for a slot to move, and for every replica to dial it.
	settleTime = 500 * time.Millisecond
)

// term is for how long a host trusts a write. The rest of the lease covers clock drift.
func term(lease time.Duration) time.Duration { return lease - lease/10 }

// renewal is the time between a host's writes. One renewal, an outage of half the lease
// and a call that hangs at its end all fit in a term.
func renewal(lease time.Duration) time.Duration { return lease / 8 }

// probation is the time between the claim of a free slot and the start of its member.
func probation(lease time.Duration) time.Duration { return min(lease/4, 750*time.Millisecond) }

// Reach is how far the cluster's tokens may run ahead of the time of day. A member that
// starts from a restored or emptied record knows only the time, a probation later at the least.
func Reach(lease time.Duration) time.Duration { return probation(lease) * 7 / 8 }

// check is the time between a host's looks at its own record, of which two fit in a probation.
func check(lease time.Duration) time.Duration { return probation(lease) * 2 / 5 }

// callTime is how long a host waits for the registry to answer.
func callTime(lease time.Duration) time.Duration { return lease / 5 }

// FoundingWait is how long a blank slot's member waits before it founds a cluster. An empty
// registry may have been emptied just now. Then an earlier host runs on until its next
// look, which may follow a call that hangs, and the leases that it granted last a TTL more.
// The probation has already covered a part of that.
func FoundingWait(lease, ttl time.Duration) time.Duration {
	return max(callTime(lease)+check(lease)-probation(lease), 0) + ttl
}
