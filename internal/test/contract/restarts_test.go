package contract

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// longTTL is several times the period of the crash loops.
const longTTL = 10 * time.Second

// crashLoop kills and restarts n once in each period, for that long. It makes the checks ten times in a period.
func crashLoop(c *Cluster, n *Node, period, length time.Duration, checks ...func()) {
	const looks = 10
	for i, end := 0, time.Now().Add(length); ; i++ {
		for _, check := range checks {
			check()
		}
		if !time.Now().Before(end) {
			return
		}
		if i%looks == 0 {
			n.Start()
		}
		c.Pass(period / looks)
	}
}

// Each restart beside a dead member begins a quarantine, so a grant must wait for the last. The lease must not.
func TestADeadHoldersLockIsFreeThroughRestarts(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		m := c.Found(3)
		holder := c.ClientOr(m[2])
		holder.Hold(Write, "x")
		waiter := m[0].Queue(Write, "x")
		holder.Crash()
		m[2].Crash()
		crashLoop(c, m[1], 3*time.Second, 3*longTTL)
		if clients, err := m[0].Clients(c.Ctx); err != nil || len(clients) > 0 {
			c.Fatalf("the clients are %v, %v", clients, err)
		}
		if c.Pass(longTTL); m[0].Status().Held != 1 {
			c.Fatal("the lock is still taken")
		}
		c.OK(waiter.Get().Unlock())
	}, peerlock.WithTTL(longTTL))
}

func TestADeadLeaderIsReplacedThroughRestarts(t *testing.T) {
	for _, e := range Elections {
		t.Run(e.String(), func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				m := c.Found(3)
				c.Agree(m[2], m...)
				m[2].Crash()
				crashLoop(c, m[1], 3*time.Second, 3*longTTL)
				if c.Pass(longTTL); m[0].Status().Leader != "n0" { // the last restart's quarantine has ended
					c.Fatalf("the leader is %q", m[0].Status().Leader)
				}
			}, peerlock.WithTTL(longTTL), peerlock.WithElection(e))
		})
	}
}

func TestACrashLoopSoonCostsTheOthersNothing(t *testing.T) {
	const period = 4 * time.Second
	EachBackend(t, func(c *Cluster) {
		m := c.Found(3)
		c.Pass(longTTL)
		serves := func(owners ...*Node) {
			for _, owner := range owners {
				l, err := m[0].Take(c.After(longTTL/8), Write, OwnedBy(owner, m))
				c.OK(err)
				c.OK(l.Unlock())
			}
		}
		for range 4 {
			m[2].Start()
			if c.Pass(period); c.ClientsLock() {
				serves(m[0], m[1])
			}
		}
		term := c.Agree(m[1], m[0], m[1])
		crashLoop(c, m[2], period, 8*longTTL, func() {
			c.Within(AtOnce, func() { serves(m...) })
		})
		Equal(c, "the term", m[0].Status().Term, term)

		c.Within(6*longTTL+AtOnce, func() { c.Agree(m[2], m...) })
		c.Touch("x", m...)
	}, peerlock.WithTTL(longTTL))
}

func TestOrdinaryRestartsCostNoRank(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		m := c.Found(3)
		expectWhole := func(limit time.Duration) {
			c.Helper()
			c.Within(limit, func() {
				c.Touch("x", m...)
				c.Agree(m[2], m...)
			})
		}
		for range 3 {
			m[2].Roll()
			expectWhole(TTL / 4)
		}
		for range 3 { // so that all are flapping
			for _, n := range m {
				n.Crash()
			}
			c.StartAll(m)
			expectWhole(Lapse)
		}
	})
}

func TestAFlappingMemberServesWhenNoOtherCan(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		m := c.Found(3)
		crashLoop(c, m[1], TTL/2, 2*TTL)
		crashLoop(c, m[2], TTL/2, 2*TTL)
		m[0].Crash()
		c.Within(2*TTL, func() {
			c.Touch("x", m[1], m[2])
			c.Agree(m[2], m[1], m[2])
		})
	})
}
