package sim

import (
	"fmt"
	"testing"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A backlog of calls uses up each range in the step that installs it.
func TestEachRangeThatIsUsedUpIsReplacedAtOnce(t *testing.T) {
	w := New(Config{Members: 1, Range: 6 * view.Step})
	w.Settle()
	var last *Call
	for i := range 200 {
		last = w.Nodes[0].Lock(fmt.Sprint("name", i))
	}
	if !w.Until(lease.Heartbeat(w.TTL), last.Held) {
		t.Errorf("the last call waited for a heartbeat: %v", w.Err())
	}
}
