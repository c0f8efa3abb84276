package cluster

import (
	"testing"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// The client is in the view, but may lead in a term that the members have forgotten.
func TestAQuarantineRenewsOnlyThoseWhoLearnOfIt(t *testing.T) {
	v := &view.View{Number: 9, ClientVersion: 5, Quarantine: 5, LastQuarantine: 7, Sessions: []view.Session{{ID: 1}}}
	for number := v.ClientVersion; number <= v.Number+1; number++ {
		e := &wire.Envelope{View: number, Ping: &wire.Ping{Session: 1, Joined: true}}
		if mayRenew(e, v) != needsView(e, v) {
			t.Errorf("with view %d it is renewed: %v, and sent ours: %v", number, mayRenew(e, v), needsView(e, v))
		}
		if e.Ping.LastQuarantine = v.LastQuarantine; !mayRenew(e, v) || needsView(e, v) {
			t.Errorf("with view %d it is treated as if it had missed the quarantine", number)
		}
	}
}
