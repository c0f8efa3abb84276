package sim

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// The members answer the holder and promise nothing, so its lease runs out in each case.
func TestOnlyAHolderWithNoMajorityIsExcused(t *testing.T) {
	for cuts, excused := range []bool{false, false, true} {
		w := New(Config{Members: 3})
		x := w.NewClient()
		w.Settle()
		held := x.Lock("n")
		w.Run(w.TTL)
		w.Intercept = func(_, to *Node, e *wire.Envelope) time.Duration {
			if to == x && e.Pong != nil {
				e.Pong.Promised = false
			}
			return 0
		}
		for _, member := range w.Nodes[:cuts] {
			w.Cut(member, x)
		}
		if w.Run(2 * w.TTL); !held.Ended || (w.Err() == nil) != excused {
			t.Errorf("with %d members cut off: ended %v, and the checker says %v", cuts, held.Ended, w.Err())
		}
	}
}
