package contract

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// expectHoldup checks that each node's error, status and log say why name is not granted.
func expectHoldup(c *Cluster, name, why string, ready bool, nodes ...*Node) {
	c.Helper()
	for _, n := range nodes {
		err := ErrOf(n.Lock(c.After(Lapse), name))
		Says(c, err, why)
		Is(c, err, context.DeadlineExceeded)
		IsNot(c, err, peerlock.ErrNoQuorum)
		s := n.Status()
		if !strings.Contains(s.Holdup, why) || s.Ready != ready || ready != (s.Problem == "") {
			c.Errorf("%s is ready: %v, with the problem %q and the holdup %q", n.ID, s.Ready, s.Problem, s.Holdup)
		}
		if !ready {
			Says(c, n.Ready(c.After(AtOnce)), why)
		}
		c.AwaitLog(n, strings.ReplaceAll(why, `"`, `\"`))
	}
}

func expectNoHoldup(c *Cluster, nodes ...*Node) {
	c.Helper()
	c.Pass(TTL / 4)
	for _, n := range nodes {
		s := n.Status()
		Equal(c, n.ID+"'s holdup", s.Holdup, "")
		Equal(c, n.ID+" is ready", s.Ready, true)
	}
}

func TestADeadOrRestartedMemberThatIsNeededShows(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		m := c.Found(3)
		m[2].With(peerlock.WithTTL(10 * TTL)).Roll()
		others, name := []*Node{m[0], m[1]}, OwnedBy(m[2], m)
		if c.ClientsLock() {
			others = append(others, c.Client("client", m[0]))
		}
		expectNoHoldup(c, others...)
		m[2].Crash()
		if c.Algorithm != peerlock.Lin {
			expectHoldup(c, name, `"n2" does not answer`, c.ClientsLock(), others...)
			m[2].Start()
			c.Pass(TTL)
			Says(c, ErrOf(m[0].Lock(c.After(TTL), name)), `"n2" has restarted`)
		}
		c.Touch(name, others...)
		expectNoHoldup(c, others...)
	})
}

func TestAHandoverShowsOnEveryNode(t *testing.T) {
	for _, a := range []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized} {
		t.Run(a.String(), func(t *testing.T) {
			Simulate(t, a, func(c *Cluster) {
				m := c.Found(5)
				dead, client := c.Client("dead", m[0]), c.Client("client", m[0])
				dead.With(peerlock.WithTTL(20 * TTL)).Roll()
				dead.Hold(Write, "held")
				dead.Crash()
				m[4].Stop()
				expectHoldup(c, "held", `waits for "dead"`, true, client, m[0], m[1])

				// Now nobody can tell what it holds.
				for _, n := range m {
					n.Crash()
				}
				c.StartAll(m)
				c.Pass(2 * TTL)
				expectHoldup(c, "free", `waits for "dead"`, false, client, m[0], m[1])
				c.Touch("held", client)
				expectNoHoldup(c, client, m[0], m[1])
			})
		})
	}
}

func TestAStalledCoordinatorShows(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		m := c.Found(3)
		client := c.Client("client", m[0])
		c.Pass(TTL)
		m[2].Disk.Delay.Store(int64(TTL * 7 / 8))
		err := ErrOf(client.Lock(c.After(TTL*3/4), OwnedBy(m[2], m)))
		m[2].Disk.Delay.Store(0)
		Says(c, err, `"n2" has a stalled`)
		if s := client.Status(); !s.Ready || !strings.Contains(s.Holdup, "stalled") {
			c.Errorf("the client is ready: %v, with the holdup %q", s.Ready, s.Holdup)
		}
		c.AwaitLog(client, "stalled")
		c.Pass(TTL)
		expectNoHoldup(c, client, m[0], m[2])
	}, peerlock.WithReplicas(1))
}

func TestAMemberThatStandsAsideSaysSo(t *testing.T) {
	Simulate(t, peerlock.Centralized, func(c *Cluster) {
		m := c.Found(3)
		for range 2 {
			c.Pass(time.Second)
			m[2].Start()
		}
		m[2].NotReady("crashed repeatedly")
		c.AwaitLog(m[2], "crashed repeatedly")
	})
}
