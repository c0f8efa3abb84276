// Package exclusion is the specification of a fenced lock, against which tests check
// what peerlock grants. A history of one name is legal if:
//
//   - no two holds overlap, unless both are shared;
//   - an exclusive hold's token is above every earlier token;
//   - a shared hold's token is above every earlier exclusive token;
//   - every token is positive.
//
// A leader's terms are exclusive holds of one name. The package has no clock and no
// goroutines, and shares no code with what it checks.
package exclusion

import (
	"errors"
	"fmt"
	"slices"
)

// The rules that a grant can break.
var (
	ErrOverlap = errors.New("two holders at once")
	ErrToken   = errors.New("the token did not rise")
)

// A Hold is one grant. H tells it from the other open holds, and is printed in errors.
type Hold[H comparable] struct {
	Holder H
	Shared bool
	Token  int64
}

// A Checker follows the grants and releases of one name, in the order in which they
// happened. The zero value is ready for use. It is not safe for concurrent use.
type Checker[H comparable] struct {
	// NoTokens turns off the rules on tokens, for a layer that has none.
	NoTokens bool
	// Excused, if set, is asked about each open hold that conflicts with a grant. It
	// reports whether the overlap is allowed, as it is for a paused process whose lease
	// has expired. An excused hold stays open.
	Excused func(H) bool

	open                      []Hold[H]
	highest, highestExclusive Hold[H] // by token
}

// Grant opens a hold, and returns a *[Violation] if that breaks a rule. The hold is
// recorded either way. A legal grant allocates only to grow the list of open holds.
func (c *Checker[H]) Grant(h Hold[H]) error {
	err := c.check(h)
	c.open = append(c.open, h)
	if h.Token > c.highest.Token {
		c.highest = h
	}
	if !h.Shared && h.Token > c.highestExclusive.Token {
		c.highestExclusive = h
	}
	return err
}

func (c *Checker[H]) check(h Hold[H]) error {
	for _, other := range c.open {
		if conflicts := !other.Shared || !h.Shared; conflicts && (c.Excused == nil || !c.Excused(other.Holder)) {
			return &Violation[H]{ErrOverlap, other, h}
		}
	}
	floor := c.highest
	if h.Shared {
		floor = c.highestExclusive
	}
	if !c.NoTokens && h.Token <= floor.Token {
		return &Violation[H]{ErrToken, floor, h}
	}
	return nil
}

// Release ends the holder's hold, and reports whether it had one.
func (c *Checker[H]) Release(holder H) bool {
	before := len(c.open)
	c.ReleaseFunc(func(h H) bool { return h == holder })
	return len(c.open) < before
}

// ReleaseFunc ends every hold whose holder satisfies ended. It suits a caller that
// is not told of releases, and looks for them before each grant.
func (c *Checker[H]) ReleaseFunc(ended func(H) bool) {
	c.open = slices.DeleteFunc(c.open, func(h Hold[H]) bool { return ended(h.Holder) })
}

// ForgetTokens lets the next grant have any positive token, as in a new cluster whose clocks are wrong.
func (c *Checker[H]) ForgetTokens() { c.highest, c.highestExclusive = Hold[H]{}, Hold[H]{} }

// Open returns the open holds, oldest first. The slice is valid until the next
// grant or release, and must not be changed.
func (c *Checker[H]) Open() []Hold[H] { return c.open }

// Clone returns an independent copy, for a search that backtracks.
func (c *Checker[H]) Clone() *Checker[H] {
	clone := *c
	clone.open = slices.Clone(c.open)
	return &clone
}

// A Violation is a grant that broke a rule.
type Violation[H comparable] struct {
	Rule error // ErrOverlap or ErrToken
	// Earlier is the hold that rules Later out. It is zero if Later's only fault is a
	// token that is not positive.
	Earlier, Later Hold[H]
}

// Error names the rule and both holds.
func (v *Violation[H]) Error() string {
	return fmt.Sprintf("%v: %+v, then %+v", v.Rule, v.Earlier, v.Later)
}

// Unwrap returns the rule.
func (v *Violation[H]) Unwrap() error { return v.Rule }
