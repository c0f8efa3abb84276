package peerlock_test

import (
	"fmt"
	"testing"
)

func TestAClientLearnsTheClusterFromOneAddress(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		client := c.client("client", n[0])
		if s := client.Status(); !s.Client || s.Algorithm != c.backend.Algorithm || len(s.Members) != 3 {
			c.Errorf("the status is %+v", s)
		}
		_, listens := c.net.names.Load(client.addr)
		equal(c, "the client listens", listens, false)
		says(c, client.lead(nil).wait(), "only members lead", "hold a lock")

		n[0].Crash()
		if c.backend.clientsLock {
			c.touch("x", client, n[1], client)
			return
		}
		for _, m := range []mode{write, read, try} {
			says(c, errOf(client.take(c.ctx, m, "x")), "a client can't lock", c.backend.String(), "as a member")
		}
	})
}

func TestALockOutlastsARollingRestart(t *testing.T) {
	for name, stop := range map[string]func(*node){
		"closed": func(n *node) { n.c.ok(n.Close()) },
		"killed": func(n *node) { n.Crash() },
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(c *cluster) {
				n := c.found(3)
				holder := n[2]
				if c.backend.clientsLock {
					holder = c.client("client", n[0])
				}
				held := holder.hold(write, "x")
				for _, member := range n {
					if member != holder {
						stop(member)
						member.start().ready().refused("x")
					}
				}
				c.ok(held.Unlock())
			})
		})
	}
}

func TestClientsThatComeAndGoPauseNobody(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		for i := range 10 {
			switch client := c.client(fmt.Sprint("client-", i), n[i%3]); i % 2 {
			case 0:
				c.within(atOnce, func() { c.ok(client.Close()) })
			case 1:
				client.Crash()
			}
			c.within(atOnce, func() { c.touch(fmt.Sprint(i), n...) })
			c.pass(ttl / 5)
		}
		c.pass(lapse)
		equal(c, "clients", n[0].Status().Clients, 0)
	})
}
