package peerlockkube_test

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testserver"
)

func TestNoLockIsLostWhileTheAPIServerMisbehaves(t *testing.T) {
	t.Parallel()
	const lease = 4 * time.Second
	n := newNamespace(t)
	config, relay := relayed(t, n.account())
	observer := n.registry(n.admin)
	f := testfleet.New(t, peerlock.WithRegistryLease(lease))
	for range 3 {
		f.Join(n.registry(config))
	}
	f.AwaitRenewals("at the start", observer)

	relay.Mute()
	f.AwaitRenewals("the open connections have fallen silent", observer)

	relay.Set(testserver.Fault{Silent: true})
	f.Work("the API server is silent", lease+time.Second)
	relay.Set(testserver.Fault{})
	f.AwaitRenewals("the API server is back", observer)
}
