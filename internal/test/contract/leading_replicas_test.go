package contract

import (
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestReplicasLeadInPlaceOfTheirMembers(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		f := c.Fleet()
		all := Nodes(f.Scale(4)...)
		all = append(all, f.Scale(1, peerlock.AsClient())[0].Node, c.Client("z", all[0]))
		expect := func(leader *Node, addr string) {
			term := c.Agree(leader, all...)
			for _, n := range all {
				got, err := n.Leader(c.Ctx)
				c.OK(err)
				want := peerlock.Leader{ID: leader.ID, Addr: addr, Term: term, Self: n == leader, Done: got.Done}
				Equal(c, "the leader", got, want)
			}
		}
		expect(all[3], all[3].Addr) // nobody is inside Lead

		client := all[4].Stand(nil)
		client.Win()
		expect(all[4], "")
		replica := all[0].Stand(nil)
		all[5].Stand(nil)
		c.Pass(TTL)
		client.Withdraw()
		term := replica.Win()

		for _, n := range all[1:4] { // and the members change
			n.Stop()
		}
		all = append(Nodes(f.Scale(3)...), all[0], all[4], all[5])
		expect(all[3], all[3].Addr)
		c.OK(term.Ctx.Err())
	})
}
