//go:build race

package chaos

import "time"

// Under the race detector, a cluster at the usual TTL needs over a core. Two of them would
// starve a small machine until no node could keep a lease.
func init() { ttl = 2 * time.Second }
