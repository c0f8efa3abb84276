package group

import "time"

// The first view's clock range starts at a point that the wall clock gives, one
// range for each slot of time. Views come more slowly than slots, so a cluster
// that is founded anew starts above every token of the old one.
const (
	// DefaultRange is the number of ticks in one view.
	DefaultRange = 1 << 24

	slot    = 10 * time.Millisecond
	viewGap = slot + slot/10

	origin   = 946684800 * time.Second // the year 2000, in Unix time
	lastSlot = 1<<39 - 1<<35           // leaves a century at 10 views a second
)

func firstFloor(unix time.Duration) int64 {
	return min(max(int64((unix-origin)/slot), 1), lastSlot) * DefaultRange
}

// Clock returns the Lamport clock.
func (g *Group) Clock() int64 { return g.clock }

// Tick advances the Lamport clock and returns it. It fails while the view's
// range is used up; a new view is then already on its way.
func (g *Group) Tick() (int64, bool) {
	if g.clock+1 >= g.view.Ceiling {
		return 0, false
	}
	g.witness(g.clock + 1)
	return g.clock, true
}

func (g *Group) witness(clock int64) {
	was := g.spent()
	g.clock = max(g.clock, min(clock, g.view.Ceiling-1))
	if !was && g.spent() {
		g.nextBeat = g.now
	}
}

// spent reports whether the clock is past the middle of its range.
func (g *Group) spent() bool {
	return g.view.Number > 0 && g.clock-g.view.Floor >= (g.view.Ceiling-g.view.Floor)/2
}
