package contract

import (
	"strings"
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func clientsLead(c *Cluster) {
	n := c.Found(3)
	low, high := c.Client("a-9", n[0]), c.Client("a-10", n[1])
	all := append(n, low, high)
	first := low.Stand(nil)
	term := first.Win()
	second, member := high.Stand(nil), n[0].Stand(nil)
	c.Pass(TTL)
	Equal(c, "the term", c.Agree(low, all...), term.Number)
	got, err := high.Leader(c.Ctx)
	c.OK(err)
	Equal(c, "the leader", got, peerlock.Leader{ID: low.ID, Term: term.Number, Done: got.Done})
	Equal(c, "the clients that a client counts", high.Status().Clients, 1)

	first.Withdraw()
	c.Within(AtOnce, func() { member.Win() })
	low.Stand(nil)
	member.Withdraw()
	c.Within(AtOnce, func() { second.Win() })
	high.Crash()
	c.Within(Lapse, func() { c.Agree(low, all[:4]...) })
	low.Stop()
	c.Within(TTL/4, func() { c.Agree(n[2], n...) })
}

func TestClientsLeadUnderEveryElection(t *testing.T)  { EachElection(t, clientsLead) }
func TestClientsLeadUnderEveryAlgorithm(t *testing.T) { EachBackend(t, clientsLead) }

func TestUnderPreemptionAClientGivesWayToHigherRanks(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		n := c.Found(3)
		for _, next := range []*Node{c.Client("x", n[0]), c.Client("y", n[0]), n[0]} {
			c.Within(AtOnce, func() { next.Stand(nil).Win() })
		}
	}, peerlock.WithPreemption())
}

func TestAFunctionThatIgnoresItsContextIsLoggedOnceAndStopsItsNodeStanding(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		release := make(chan struct{})
		stuck := n[2].Stand(func() { <-release })
		stuck.Win()
		next := n[0].Stand(nil)
		c.OK(n[0].Evict(c.Ctx, n[2].ID))
		next.Win()
		c.AwaitLog(n[2], "Lead is still running")
		next.Withdraw()
		c.Within(AtOnce, func() { n[1].Stand(nil).Win() })
		c.Pass(30 * TTL)
		Equal(c, "lines", strings.Count(c.Logs.String(), "Lead is still running"), 1)
		close(release)
		n[1].Stop()
		stuck.Win()
	})
}
