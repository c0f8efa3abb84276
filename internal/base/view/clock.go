package view

import (
	"math"
	"time"
)

// Each view gives the Lamport clocks a range to run in, and tokens are readings of those clocks.
// Ranges follow the time of day, at one DefaultRange for each slot of time, so tokens rise even
// when all that a cluster knew is lost.
const (
	// Step is one tick of a clock. Its multiples are exact in a float64.
	Step = 1 << 10

	// DefaultRange is the least that a view's range spans.
	DefaultRange = 1 << 24

	// Gap is the least time between two views. It is more than a slot, so the least
	// ranges never gain on the time of day.
	Gap = slot + slot/10

	// maxAhead is how many ranges a wider one may reach beyond the time of day. That is
	// less time than a founding waits.
	maxAhead = 64

	// maxUsed is how much of a wide range is used before a new view is due.
	maxUsed = maxAhead / 8 * DefaultRange

	slot     = 10 * time.Millisecond
	origin   = 946684800 * time.Second // the year 2000, in Unix time
	lastSlot = 1<<39 - 1<<35           // leaves a century at 10 views a second
)

// NextRange returns the range of the view after v, at a Unix time. It starts no lower
// than that time, and is twice as wide as v's if that is being used up, or else half.
func (v *View) NextRange(unix time.Duration, least int64, usedUp bool) (floor, ceiling int64) {
	now := tokenAt(unix)
	floor = max(v.Ceiling, now)
	room := maxAhead - (floor-now)/DefaultRange
	width := (v.Ceiling - v.Floor) / least
	if usedUp {
		width *= 4
	}
	return floor, floor + least*max(min(width/2, room), 1)
}

// tokenAt returns the least that a range may start from at a Unix time.
func tokenAt(unix time.Duration) int64 {
	age := max(unix-origin, slot)
	return min(int64(age/slot), lastSlot)*DefaultRange + int64(age%slot*(DefaultRange/Step)/slot)*Step
}

// CeilingAt returns the highest that a range reaches at a Unix time, unless it follows one that reached higher.
func CeilingAt(unix time.Duration) int64 { return tokenAt(unix) + (maxAhead+1)*DefaultRange }

// CeilingAfter returns the highest that ranges can reach within d, from a ceiling that is no lower than [CeilingAt].
func CeilingAfter(ceiling int64, d time.Duration) int64 {
	return ceiling + min(int64(d/slot)+1, (math.MaxInt64-ceiling)/DefaultRange/2)*DefaultRange
}

// A Clock is a Lamport clock that keeps within one view's range.
type Clock struct {
	now, floor, ceiling int64
	stopped             bool // by a quarantine
}

// Enter lifts the clock into a new view's range.
func (c *Clock) Enter(v *View) {
	*c = Clock{now: v.Floor, floor: v.Floor, ceiling: v.Ceiling, stopped: v.Withholds()}
}

// Now reads the clock.
func (c *Clock) Now() int64 { return c.now }

// Tick advances the clock and returns it. It fails while the range is used up, and in a quarantine.
func (c *Clock) Tick() (int64, bool) {
	if c.UsedUp() || c.stopped {
		return 0, false
	}
	c.now = c.next()
	return c.now, true
}

func (c *Clock) next() int64 { return c.now - c.now%Step + Step }

// UsedUp reports whether the range has no tick left.
func (c *Clock) UsedUp() bool { return c.next() >= c.ceiling }

// Witness moves the clock up to another node's.
func (c *Clock) Witness(theirs int64) { c.now = max(c.now, min(theirs, c.ceiling-1)) }

// Low reports whether so much of the range is used that a new view is due. The rest must
// last until that comes.
func (c *Clock) Low() bool {
	return c.ceiling > 0 && c.now-c.floor >= min((c.ceiling-c.floor)/2, maxUsed)
}
