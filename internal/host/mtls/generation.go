package mtls

import (
	"errors"
	"sync/atomic"
	"time"
)

// DrainTime is how long a stream may outlive its [Generation]. Each one ends at a random
// moment within it, since thousands of handshakes at once could outlast a lease.
const DrainTime = 30 * time.Second

var errDrained = errors.New("the secret or CA has changed since this connection was made")

// A Generation lasts while a node trusts the same peers. Only a handshake checks a peer, so
// the streams of a generation end after it, and whoever is still trusted connects again.
// It is safe for concurrent use. A nil Generation never ends.
type Generation struct{ ended atomic.Pointer[time.Time] }

// End makes the reads of all the generation's streams fail within [DrainTime].
func (g *Generation) End() {
	now := time.Now()
	g.ended.Store(&now)
}

func (g *Generation) endedFor(d time.Duration) bool {
	if g == nil {
		return false
	}
	ended := g.ended.Load()
	return ended != nil && time.Since(*ended) >= d
}
