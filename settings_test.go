package peerlock_test

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

const (
	oldSecret = "the old secret, of enough bytes"
	newSecret = "the new secret, of enough bytes"
)

func TestANodeWhoseSettingsDifferIsRefused(t *testing.T) {
	for option, odd := range map[string]peerlock.Option{
		"WithAlgorithm":    peerlock.WithAlgorithm(peerlock.TokenRing),
		"WithElection":     peerlock.WithElection(peerlock.Ring),
		"WithReplicas":     peerlock.WithReplicas(5),
		"WithVirtualNodes": peerlock.WithVirtualNodes(5),
	} {
		t.Run(option+" at founding", func(t *testing.T) {
			simulate(t, lin, func(c *cluster) {
				n := c.plan("a", "b")
				n[0].start()
				n[1].with(odd).start()
				for _, member := range n {
					member.notReady(option, "differs")
				}
			}, peerlock.WithReplicas(3))
		})
		t.Run(option+" later", func(t *testing.T) {
			simulate(t, lin, func(c *cluster) {
				n := c.found(3)
				held := n[0].hold(write, "x")
				says(c, n[2].with(odd).tryStart(), option, "stored cluster")
				says(c, n[2].wipe().start().Ready(c.after(3*ttl)), option, "differs")
				client := c.newNode("client").list(n[0]).with(odd)
				client.client = true
				says(c, client.start().Ready(c.after(3*ttl)), option, "differs")
				c.ok(held.Unlock())
			}, peerlock.WithReplicas(3))
		})
	}
}

func TestFoundersWhoseListsDifferAreTold(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.plan("a", "b", "c")
		n[0].start()
		n[1].start()
		n[2].list(n[1:]...).start()
		for _, member := range n {
			member.notReady("WithPeers", "differs")
		}
	})
}

func TestAWrongSecretIsNamed(t *testing.T) {
	simulate(t, lin, func(c *cluster) {
		n := c.found(3)
		held := n[0].hold(write, "x")
		n[2].with(peerlock.WithSecret(newSecret)).start().notReady("the same secret")
		c.awaitLog(n[2], "secret")
		n[2].with(peerlock.WithSecret(oldSecret + "\n")).start().ready() // as read from a file
		c.ok(held.Unlock())
	}, peerlock.WithSecret(oldSecret))
}

func TestRollingChangesCostNoLock(t *testing.T) {
	for name, steps := range map[string][]peerlock.Option{
		"secret": {peerlock.WithSecret(oldSecret), peerlock.WithSecret(oldSecret, newSecret), peerlock.WithSecret(newSecret, oldSecret), peerlock.WithSecret(newSecret)},
		"TTL":    {peerlock.WithTTL(ttl), peerlock.WithTTL(5 * ttl), peerlock.WithTTL(500 * time.Millisecond)},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(c *cluster) {
				n := c.found(3)
				for _, step := range steps[1:] {
					for i, member := range n {
						// Each of the others holds a lock while this one restarts.
						a, b := n[(i+1)%3].hold(write, "a"), n[(i+2)%3].hold(write, "b")
						member.with(step).roll()
						c.pass(lapse)
						member.refused("a")
						c.ok(a.Unlock())
						c.ok(b.Unlock())
					}
				}
			}, steps[0])
		})
	}
}

func TestEachNodesLocksLastItsOwnTTL(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.plan("patient", "b", "c")
		n[0].with(peerlock.WithTTL(5 * ttl))
		held := c.startAll(n)[0].hold(write, "x")
		w := n[1].queue(write, "x")
		n[0].isolate()
		c.pass(3 * ttl)
		c.ok(held.Err())
		c.within(2*ttl+lapse, func() { w.get() })
	})
}
