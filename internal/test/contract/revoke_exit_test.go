package contract

import (
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestRevokeSucceedsThoughTheHolderExitsAtOnce(t *testing.T) {
	for _, mode := range []Mode{Write, Read} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(3)
			holder := c.Client("holder", n[0])
			held := holder.Hold(mode, "x")
			revoke := Spawn(c, func() (int, error) { return 0, n[1].Revoke(c.Ctx, "x", held.Token()) })
			<-held.Context().Done()
			c.Pass(TTL / 100)
			holder.Crash()
			revoke.Get()
		})
	}
}
