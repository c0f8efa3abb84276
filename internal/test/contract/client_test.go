package contract

import (
	"fmt"
	"testing"

	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestAClientLearnsTheClusterFromOneAddress(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		client := c.Client("client", n[0])
		if s := client.Status(); !s.Client || s.Algorithm != c.Algorithm || len(s.Members) != 3 {
			c.Errorf("the status is %+v", s)
		}
		_, listens := c.Net.Listeners()[client.Addr]
		Equal(c, "the client listens", listens, false)

		n[0].Crash()
		if c.ClientsLock() {
			c.Touch("x", client, n[1], client)
			return
		}
		for _, m := range []Mode{Write, Read, Try} {
			Says(c, ErrOf(client.Take(c.Ctx, m, "x")), "a client can't lock", c.Algorithm.String(), "as a member")
		}
	})
}

func TestALockOutlastsARollingRestart(t *testing.T) {
	for name, stop := range map[string]func(*Node){
		"closed": func(n *Node) { n.Stop() },
		"killed": func(n *Node) { n.Crash() },
	} {
		t.Run(name, func(t *testing.T) {
			EachBackend(t, func(c *Cluster) {
				n := c.Found(3)
				holder := c.ClientOr(n[2])
				held := holder.Hold(Write, "x")
				for _, member := range n {
					if member != holder {
						stop(member)
						member.Start().AwaitReady().Refused("x")
					}
				}
				c.OK(held.Unlock())
			})
		})
	}
}

func TestClientsThatComeAndGoPauseNobody(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		for i := range 10 {
			switch client := c.Client(fmt.Sprint("client-", i), n[i%3]); i % 2 {
			case 0:
				c.Within(AtOnce, func() { c.OK(client.Close()) })
			case 1:
				client.Crash()
			}
			c.Within(AtOnce, func() { c.Touch(fmt.Sprint(i), n...) })
			c.Pass(TTL / 5)
		}
		c.Pass(Lapse)
		Equal(c, "clients", n[0].Status().Clients, 0)
	})
}
