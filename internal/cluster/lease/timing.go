package lease

import "time"

// Margin is how much earlier than its TTL a holder stops. Half covers clock drift, and
// half lets the users of the lease hear first.
func Margin(ttl time.Duration) time.Duration { return ttl / 10 }

// Heartbeat is the time between renewals. Six in a row may be lost.
func Heartbeat(ttl time.Duration) time.Duration { return min(ttl/8, time.Second) }

// Tick is the time between looks at everything that no event announces.
func Tick(ttl time.Duration) time.Duration { return min(ttl/32, 100*time.Millisecond) }

// Silence is how long a process can go unheard and still count as reachable.
func Silence(ttl time.Duration) time.Duration { return 3 * Heartbeat(ttl) }

// Within is the limit for a wait that must end within a TTL, allowing for the tick
// that notices.
func Within(ttl time.Duration) time.Duration { return ttl - Tick(ttl) }
