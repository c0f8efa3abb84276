package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

var (
	errIllegal = errors.New("not the history of a fenced lock or a semaphore")
	errUnknown = errors.New("porcupine ran out of time")
)

// checkLinearizable looks for an order of each name's grants and releases that a
// resource accepts. Separate processes record only the interval in which each of
// those happened, so porcupine has to search for the order. It gets the calls a
// stretch at a time, since its memory grows with the square of their number.
func checkLinearizable(history []call, limit time.Duration) error {
	for name, calls := range byName(history) {
		var before resource
		for _, stretch := range cutWhenQuiet(calls) {
			where := fmt.Sprintf("%d calls on %q, from Start %d", len(stretch), name, stretch[0].Start)
			switch porcupine.CheckOperationsTimeout(model(&before), operations(stretch), limit) {
			case porcupine.Illegal:
				return fmt.Errorf("%w: %s", errIllegal, where)
			case porcupine.Unknown:
				return fmt.Errorf("%w: %s", errUnknown, where)
			case porcupine.Ok:
			}
			for _, c := range stretch {
				before.grant(c) // out of order, only to carry its token forward
				before.Release(c)
			}
		}
	}
	return nil
}

// cutWhenQuiet cuts wherever no call or hold is open. Only the highest tokens
// carry over such a cut, and they are the same in every linearization.
func cutWhenQuiet(calls []call) (stretches [][]call) {
	var from int
	var end instant
	for i, c := range calls {
		end = max(end, c.End)
		if i+1 == len(calls) || calls[i+1].Start > end {
			stretches = append(stretches, calls[from:i+1])
			from = i + 1
		}
	}
	return stretches
}

// operations turns calls into steps of a resource.
func operations(calls []call) (ops []porcupine.Operation) {
	add := func(s step, from, to instant) {
		ops = append(ops, porcupine.Operation{Input: s, Call: int64(from), Return: int64(to)})
	}
	for _, c := range calls {
		switch {
		case c.Outcome == granted:
			add(func(r *resource) bool { return r.grant(c) }, c.Start, c.Return)
			// A hold that was never seen live may have ended before its call returned.
			add(func(r *resource) bool { return r.Release(c) }, max(c.Start, c.Last), c.End)
		case c.Outcome == busy && !slices.ContainsFunc(calls, c.excusedBy):
			add(func(r *resource) bool { return r.blocks(c) }, c.Start, c.Return)
		}
	}
	return ops
}

// excusedBy reports whether o may have made the try c fail, by other means than a hold
// that is on record.
func (c call) excusedBy(o call) bool {
	waitedUntil := cmp.Or(o.Return, o.End)
	switch {
	case o == c || o.Start > c.Return || o.End < c.Start || c.Shared && o.Shared:
		return false
	case o.Outcome == pending || o.Retried: // it may have held the name unseen
		return true
	case waitedUntil < c.Start:
		return false
	case c.Weight > 0: // there may have been no room for an earlier caller
		return !o.Try
	default: // a reader yields to a writer that waits, and a LockAll takes names that it may give back
		return c.Shared || o.All
	}
}

// A resource is the sequential specification of one name: a fenced lock, or a semaphore
// whose holds are all shared.
type resource struct {
	exclusion.Checker[call]
	highest int64 // of the tokens so far
}

// grant opens a hold, and reports whether that was allowed.
func (r *resource) grant(c call) bool {
	rises := c.Token > r.highest
	r.highest = max(r.highest, c.Token)
	return r.Grant(c.hold()) == nil && (c.Weight == 0 || rises && weight(r.Open()) <= permits)
}

// blocks reports whether the open holds leave no room for c.
func (r *resource) blocks(c call) bool {
	if c.Weight > 0 {
		return weight(r.Open())+c.Weight > permits
	}
	return slices.ContainsFunc(r.Open(), func(h exclusion.Hold[call]) bool { return !h.Shared || !c.Shared })
}

// A step changes a resource, and reports whether that was allowed.
type step func(*resource) bool

// model returns a porcupine model that starts from start.
func model(start *resource) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, _ any) (bool, any) {
			r := state.(*resource)
			next := &resource{*r.Clone(), r.highest}
			return input.(step)(next), next
		},
		// Porcupine compares states only after the same set of steps, which settles the
		// holders and the tokens.
		Equal: func(_, _ any) bool { return true },
	}
}
