package link

import "time"

const (
	// minWindow is in bytes. It keeps a link moving whose delay is not of its own making.
	minWindow = 512
	// maxGain bounds the growth of a window in one round trip. A path that lets a short
	// burst through at full speed may still be slow for a long one.
	maxGain = 4
)

// A pace is what a link has learnt of its path from round trips.
//
// Heartbeats wait behind whatever a link has in flight, and so do the packets of other
// links that share its narrowest hop. So the window is set by delay, as in FAST TCP: it is
// the number of bytes that would make a round trip last as long as the goal. Links that
// share a hop all see its queue, at whichever end it is, and need not know of each other.
type pace struct {
	goal    time.Duration
	initial int

	window   int           // the bytes that may be in flight
	smoothed time.Duration // round trip
	shortest time.Duration // round trip, or 0 before the first
}

func newPace(goal time.Duration, initial int) pace {
	initial = max(initial, 2*minWindow)
	return pace{goal: goal, initial: initial, window: initial}
}

// measure takes the round trip of a packet that brought the bytes in flight to flight.
func (p *pace) measure(trip time.Duration, flight int) {
	trip = max(trip, 1)
	p.smoothed += (trip - p.smoothed) / 4
	if p.shortest == 0 || trip < p.shortest || p.window == minWindow { // or the path has grown longer
		p.shortest = trip
	}
	// No window makes a long path short, so there the goal gives way, up to a point.
	goal := min(max(p.goal, p.shortest*3/2), 4*p.goal)
	least := minWindow
	if trip <= goal {
		least = min(p.window, p.initial)
	}
	p.window = max(least, int(float64(flight)*min(float64(goal)/float64(trip), maxGain)))
}

// restart forgets a large window, which says little about a path that has not been used
// for a while: other links may have moved in.
func (p *pace) restart() { p.window = min(p.window, p.initial) }

// timeout returns how long to wait for an acknowledgement after so many waits in vain.
func (p *pace) timeout(least time.Duration, timeouts int) time.Duration {
	return max(least, min(max(least, 2*p.smoothed)<<min(timeouts, 3), 2*p.goal))
}
