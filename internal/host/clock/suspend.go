//go:build linux || darwin

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// suspendedSinceBoot returns how far the clock that counts suspends is ahead of
// the one that doesn't. It reads the former first, so a delay between the two
// can only lower a sample, and the highest of a few is the best.
func suspendedSinceBoot() time.Duration {
	var best int64
	for range 5 {
		var total, awake unix.Timespec
		if unix.ClockGettime(totalClock, &total) == nil && unix.ClockGettime(awakeClock, &awake) == nil {
			best = max(best, total.Nano()-awake.Nano())
		}
	}
	return time.Duration(best)
}
