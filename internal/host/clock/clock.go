// Package clock measures time for leases. Go's monotonic clock stops while a
// Linux or macOS machine is suspended, so a holder that trusted it would wake
// up believing in a lease that had long run out.
package clock

import (
	"sync"
	"sync/atomic"
	"time"
)

// jitter is the largest difference between two clocks that is put down to their
// being read one after the other.
const jitter = time.Millisecond

// A Clock is Go's monotonic clock plus the time spent suspended. It is safe for
// concurrent use. One made in a testing/synctest bubble shows the fake time.
type Clock struct {
	start     time.Time
	ask       func() time.Duration // time suspended since boot, never too much
	baseline  time.Duration        // its answer at start
	mu        sync.Mutex           // held to write the two below
	suspended atomic.Int64         // since start; only grows
	skew      atomic.Int64         // wall minus monotonic time when last asked
}

// New returns a clock that starts at zero.
func New() *Clock { return newClock(suspendedSinceBoot) }

func newClock(ask func() time.Duration) *Clock {
	return &Clock{start: time.Now(), ask: ask, baseline: ask()}
}

// Now returns the time since [New]. It never decreases.
func (c *Clock) Now() time.Duration {
	now := time.Now()
	return c.at(now.Sub(c.start), time.Duration(now.UnixNano()-c.start.UnixNano()))
}

// at turns one reading of Go's two clocks into the time. A suspend moves only
// the wall clock, so the kernel need not be asked while they keep in step. The
// wall clock is just a hint: setting it changes nothing.
func (c *Clock) at(monotonic, wall time.Duration) time.Duration {
	if skew := wall - monotonic; (skew - time.Duration(c.skew.Load())).Abs() >= jitter {
		c.mu.Lock()
		if total := c.ask() - c.baseline; total-time.Duration(c.suspended.Load()) >= jitter {
			c.suspended.Store(int64(total))
		}
		// Stored last, so that whoever sees this skew also sees the suspend.
		c.skew.Store(int64(skew))
		c.mu.Unlock()
	}
	return monotonic + time.Duration(c.suspended.Load())
}
