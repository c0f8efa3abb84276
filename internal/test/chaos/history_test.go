package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// Nodes are numbered from zero: first the members, or replicas, and then the clients.
const (
	members = 5
	nodes   = members + 2
)

func isClient(node int) bool { return node >= members }

// An instant is a reading of the monotonic clock that all processes share.
type instant = time.Duration

type outcome string

const (
	pending outcome = "pending" // if its process died, it may have been granted unseen
	granted outcome = "granted"
	busy    outcome = "busy" // ErrLocked
	gaveUp  outcome = "gave up"
)

const (
	leadership = "leadership" // the name under which terms are recorded, as exclusive holds
	semaphore  = "semaphore"
	permits    = 4 // the semaphore's size
	shards     = 8 // the number of them, each of which is recorded as an exclusive hold
)

func shardName(shard int) string { return fmt.Sprint("shard/", shard) }

// A call is one attempt to lock or lead, and the hold that came of it. A LockAll is
// recorded as one for each of its names.
type call struct {
	Node   int
	Name   string
	Shared bool
	Try    bool
	Weight int  // positive if it is for the semaphore
	All    bool // it is part of a LockAll
	Early  bool // it is not the last name of that LockAll

	Outcome outcome
	Token   int64
	Lost    bool // it ended with ErrLost
	Killed  bool // it ended with its process
	Retried bool // a grant may have been lost before it could be returned, and asked for again

	Start, Return instant

	// The clock was read at First and Last, and each time Err was nil afterwards. As
	// Err never goes back to nil, the name was held all the while, wherever the
	// process was frozen or killed. Both are 0 if Err was never seen to be nil.
	First, Last instant

	End instant // by when the call and its hold were certainly over
}

func (c call) String() string {
	type fields call
	return fmt.Sprintf("%+v", fields(c))
}

func (c call) hold() exclusion.Hold[call] {
	return exclusion.Hold[call]{Holder: c, Shared: c.Shared || c.Weight > 0, Token: c.Token}
}

// byName splits a history by name, each part in order of Start.
func byName(history []call) map[string][]call {
	parts := map[string][]call{}
	byStart := func(a, b call) int { return cmp.Compare(a.Start, b.Start) }
	for _, c := range slices.SortedFunc(slices.Values(history), byStart) {
		parts[c.Name] = append(parts[c.Name], c)
	}
	return parts
}

// checkOverlap looks for an instant at which Err was nil on conflicting holds, or on too many permits.
func checkOverlap(history []call) error {
	for _, calls := range byName(history) {
		calls = slices.DeleteFunc(calls, func(c call) bool { return c.First == 0 })
		slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.First, b.First) })
		checker := exclusion.Checker[call]{NoTokens: true} // checkLinearizable has those
		for _, c := range calls {
			checker.ReleaseFunc(func(o call) bool { return o.Last <= c.First })
			if err := checker.Grant(c.hold()); err != nil {
				return err
			}
			if weight(checker.Open()) > permits {
				return fmt.Errorf("%w, with over %d permits: %v", exclusion.ErrOverlap, permits, checker.Open())
			}
		}
	}
	return nil
}

func weight(holds []exclusion.Hold[call]) (sum int) {
	for _, h := range holds {
		sum += h.Holder.Weight
	}
	return sum
}
