package contract

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestADeadClientDelaysOnlyItsOwnNames(t *testing.T) {
	const soon = TTL / 8 // time to notice that it is silent
	changes := map[string]func(*Cluster, []*Node){
		"a member exits":      func(c *Cluster, n []*Node) { c.Within(soon, n[4].Stop) },
		"a member is added":   func(c *Cluster, n []*Node) { c.Grow(n, "n5") },
		"a member is removed": func(c *Cluster, n []*Node) { c.OK(n[0].RemoveMember(c.Ctx, n[4].ID)) },
		"all restart in turn": func(_ *Cluster, n []*Node) {
			for _, member := range n {
				member.Roll()
			}
		},
	}
	for _, a := range []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized} {
		for name, change := range changes {
			t.Run(a.String()+"/"+name, func(t *testing.T) {
				t.Parallel()
				Simulate(t, a, func(c *Cluster) {
					n := c.Found(5)
					opts := c.Opts
					c.Opts = append(c.Opts, peerlock.WithTTL(time.Minute))
					dead := c.Client("dead", n[0])
					c.Opts = opts
					held := OwnedBy(n[4], n)
					dead.Hold(Write, held)
					c.Pass(TTL)
					dead.Crash()

					change(c, n)
					c.Within(soon, func() {
						for i := range 50 {
							c.Touch(fmt.Sprint("other", i), n[0])
						}
					})
					w := n[1].Queue(Write, held)
					c.Pass(time.Minute - 2*TTL)
					w.StillWaits()
					w.Get()
				})
			})
		}
	}
}
