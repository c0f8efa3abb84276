package contract

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

const (
	keptRoundTrip = time.Millisecond
	longestKept   = 20 * time.Millisecond
)

// whileKept runs a test just after the first node has unlocked "x", which it has been taking again and again.
func whileKept(t *testing.T, mode Mode, test func(c *Cluster, keeper, other *Node, all []*Node)) {
	for _, a := range []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized, peerlock.RicartAgrawala} {
		t.Run(a.String(), func(t *testing.T) {
			Simulate(t, a, func(c *Cluster) {
				n := c.Found(3)
				keeper := c.ClientOr(n[2])
				c.Touch("x", n[0])
				c.FallsSilent(n)
				c.Net.Latency.Store(int64(keptRoundTrip / 2))
				for range 2 {
					c.OK(keeper.Hold(mode, "x").Unlock())
				}
				c.Pass(keptRoundTrip)
				test(c, keeper, n[0], append(n, keeper))
			})
		})
	}
}

func TestARepeatedLockSendsNothing(t *testing.T) {
	for _, modes := range [][2]Mode{{Write, Try}, {Read, TryRead}} {
		whileKept(t, modes[0], func(c *Cluster, keeper, other *Node, all []*Node) {
			before := Messages(all)
			for i := range 40 {
				c.Within(0, func() { c.OK(keeper.Hold(modes[i%2], "x").Unlock()) }) // Hold checks that tokens rise
				c.Pass(longestKept / 4)
			}
			Equal(c, "messages", Messages(all), before)
			c.Touch("x", other)
		})
	}
}

func TestANodesCallersShareAKeptClaim(t *testing.T) {
	whileKept(t, Write, func(c *Cluster, keeper, _ *Node, all []*Node) {
		before, held := Messages(all), keeper.Hold(Write, "x")
		next := keeper.Queue(Write, "x")
		c.Pass(2 * longestKept)
		next.StillWaits()
		c.Within(0, func() {
			c.OK(held.Unlock())
			next.Get()
		})
		Equal(c, "messages", Messages(all), before)
	})
}

func TestAKeptClaimGivesWayAtOnce(t *testing.T) {
	for _, modes := range [][2]Mode{{Write, Write}, {Write, Try}, {Write, TryRead}, {Read, Write}, {Read, Try}} {
		whileKept(t, modes[0], func(c *Cluster, _, other *Node, _ []*Node) {
			c.Within(2*keptRoundTrip, func() { other.Hold(modes[1], "x") })
		})
	}
}

func TestAKeptClaimServesOnlyItsOwnMode(t *testing.T) {
	whileKept(t, Write, func(c *Cluster, keeper, other *Node, _ []*Node) {
		c.Within(keptRoundTrip, func() { keeper.Hold(Read, "x") })
		other.Hold(TryRead, "x")
	})
	whileKept(t, Read, func(c *Cluster, keeper, other *Node, _ []*Node) {
		other.Hold(Read, "x")
		keeper.Refused("x")
	})
}

func TestAKeptClaimIsNoHolder(t *testing.T) {
	whileKept(t, Write, func(c *Cluster, keeper, other *Node, _ []*Node) {
		holders, err := other.Holders(c.Ctx, "x")
		c.OK(err)
		Equal(c, "holders", len(holders)+keeper.Status().Held, 0)
	})
}

func TestAClaimIsNotKeptForLong(t *testing.T) {
	whileKept(t, Write, func(c *Cluster, keeper, _ *Node, all []*Node) {
		c.Pass(longestKept - keptRoundTrip)
		before := Messages(all)
		c.Pass(AtOnce)
		Equal(c, "later messages", Messages(all), before)
		c.OK(keeper.Hold(Write, "x").Unlock())
		Equal(c, "the next lock asks again", Messages(all) > before, true)
	})
}

func TestANameThatIsTakenOnceIsNotKept(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		client := c.Client("client", n[0])
		c.Touch("x", client)
		c.Pass(time.Millisecond)
		client.Isolate()
		c.Within(AtOnce, func() { c.Touch("x", n[0]) })
	})
}

func TestANodeThatKeepsTakingANameStarvesNobody(t *testing.T) {
	for _, mode := range []Mode{Write, Read} {
		whileKept(t, mode, func(c *Cluster, keeper, other *Node, _ []*Node) {
			load := c.Load("x")
			load.Hold = keptRoundTrip
			load.Add(mode, keeper, keeper, keeper)
			for range 3 {
				c.Pass(10 * longestKept)
				c.Within(5*keptRoundTrip, func() { c.Touch("x", other) })
			}
		})
	}
}

func TestNodesThatTakeTurnsKeepNothing(t *testing.T) {
	whileKept(t, Write, func(c *Cluster, keeper, other *Node, _ []*Node) {
		c.Touch("x", other, keeper, other, keeper, other)
		for range 5 {
			for _, n := range []*Node{keeper, other} {
				c.Pass(keptRoundTrip)
				c.Within(keptRoundTrip, func() { c.Touch("x", n) })
			}
		}
	})
}
