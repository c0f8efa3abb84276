package contract

import (
	"context"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// The command waits, or gives up, by these causes.
func TestARefusalHasItsCause(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		first := c.Client("job", n[0])
		start := func(host string, opts ...peerlock.Option) *Node {
			return c.NewNode(host).List(n...).With(append(opts, peerlock.AsClient())...).Start()
		}
		causeOn := func(n *Node) errs.Cause {
			ctx, cancel := context.WithTimeout(c.Ctx, TTL/4)
			defer cancel()
			return errs.ProblemIn(n.Ready(ctx)).Cause
		}
		Equal(c, "with a member's ID", causeOn(start("x", peerlock.WithID(n[1].ID))), errs.OtherCause)
		stranger := start("y", peerlock.WithSecret("a secret that the members have never heard of"))
		Equal(c, "with another secret", causeOn(stranger), errs.NotTrusted)

		second := start("z", peerlock.WithID("job"))
		Equal(c, "with a client's ID", causeOn(second), errs.IDInUse)
		first.Crash()
		time.Sleep(TTL / 8)
		Equal(c, "once that has died", causeOn(second), errs.NamesakeSilent)
		second.AwaitReady()
	})
}
