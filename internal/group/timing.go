package group

import "time"

// Time is a reading of one process's clock: the time since it started. Readings
// of different processes are never compared.
type Time = time.Duration

// Limits on a lease.
const (
	MinTTL = 100 * time.Millisecond
	MaxTTL = 24 * time.Hour
)

// hold is how long a session trusts a promise of ttl. Of the tenth that it
// gives up, half covers clock drift and half lets the holder hear first.
func hold(ttl time.Duration) time.Duration { return ttl - ttl/10 }

// Heartbeat is the time between pings. Six in a row may be lost.
func Heartbeat(ttl time.Duration) time.Duration { return min(ttl/8, time.Second) }

// tick is the time between looks at everything that isn't an event.
func tick(ttl time.Duration) time.Duration { return min(ttl/32, 100*time.Millisecond) }

// silence is how long a process can go unheard and still count as reachable.
// This guides routing and retries, never safety.
func silence(ttl time.Duration) time.Duration { return 3 * Heartbeat(ttl) }

// WithinTTL returns a limit for a wait that began at start. It is early enough
// that the step which notices it comes no later than a TTL after.
func (g *Group) WithinTTL(start Time) Time { return start + g.cfg.TTL - tick(g.cfg.TTL) }
