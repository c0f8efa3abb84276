package peerlockkube_test

import (
	"testing"

	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testserver"
)

func TestAFleetLosesNoLockWhileTheAPIServerMisbehaves(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	config, relay := relayed(t, n.account())
	observer := n.registry(n.admin)
	f := testfleet.New(t)
	for range 3 {
		f.Join(n.registry(config))
	}
	f.AwaitRenewals("at the start", observer)

	relay.Mute()
	f.AwaitRenewals("the open connections have fallen silent", observer)

	relay.Set(testserver.Fault{Silent: true})
	f.Work("the API server is silent", testfleet.Outage)
	relay.Set(testserver.Fault{})
	f.AwaitRenewals("the API server is back", observer)
}
