package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// The audit of every lock and term sees to it that none overlaps and all tokens rise.

func eachBackendWithClients(t *testing.T, test func(*Cluster)) {
	EachBackend(t, func(c *Cluster) {
		if c.ClientsLock() {
			test(c)
		}
	})
}

func recreate(members []*Node) {
	for _, n := range members {
		n.Crash()
	}
	for _, n := range members {
		n.Wipe().Start()
	}
}

func TestANewClusterWaitsForTheOldOnesHolders(t *testing.T) {
	for name, k := range map[string]struct {
		ttl    time.Duration
		cutOff bool
	}{"cut off": {TTL, true}, "in touch": {TTL, false}, "in touch, with a longer TTL": {10 * TTL, false}} {
		t.Run(name, func(t *testing.T) {
			eachBackendWithClients(t, func(c *Cluster) {
				n := c.Found(3)
				c.Opts = append(c.Opts, peerlock.WithTTL(k.ttl))
				client := c.Client("client", n[0])
				c.Opts = append(c.Opts, peerlock.WithTTL(TTL))
				held := client.Hold(Write, "k")
				if k.cutOff {
					client.Isolate()
				}
				recreate(n)
				c.Within(2*TTL, func() { c.Touch("k", n[1]) })
				Is(c, held.Err(), peerlock.ErrLost)

				c.Net.Heal()
				c.Touch("k", client)
				c.AwaitLog(client, "founded again")
			})
		})
	}
}

func TestAFounderWithItsFirstListRejoins(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Grow(c.Grow(c.Found(1), "b"), "c")
		held := n[1].Hold(Write, "k")
		n[0].Wipe().Start().AwaitReady()
		c.HasMembers(n...)
		n[0].Refused("k")
		c.OK(held.Unlock())
		c.AwaitLog(n[0], "peer list no longer matches")
	})
}

func TestAClaimedFounderWithAnotherListWaitsAndSaysWhy(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		old := c.Found(3)
		n := []*Node{old[0].Wipe(), c.NewNode("x")}
		n[0].List(n...).Start()
		n[1].List(n...).Start()
		n[0].NotReady("a running cluster", "has this member's ID and address")
		c.OK(old[1].RemoveMember(c.Ctx, n[0].ID))
		old[1].Stop()
		old[2].Stop()
		n[0].AwaitReady()
		c.HasMembers(n...)
	})
}

func TestAClientOfTwoClustersTakesNoLock(t *testing.T) {
	eachBackendWithClients(t, func(c *Cluster) {
		n := c.Grow(c.Grow(c.Found(1), "b"), "c")
		n[0].Isolate() // so that nobody can claim it
		n[0].Wipe().Start().AwaitReady()
		c.Net.Heal()
		client := c.NewNode("client").List(n...)
		client.Client = true
		client.Start().NotReady("two clusters")
		n[0].Stop()
		c.Touch("k", client)
	})
}

func TestMembersNeedNoLastingDisks(t *testing.T) {
	for _, lateBy := range []time.Duration{0, 2 * time.Second, 3 * TTL} {
		for first := range 3 {
			t.Run(fmt.Sprint(first, " first, the last ", lateBy, " late"), func(t *testing.T) {
				EachBackend(t, func(c *Cluster) {
					n := c.Found(3)
					n[0].Stand(nil).Win()
					c.Touch("k", n...)
					for i := range n {
						member := n[(first+i)%3]
						if member.Crash(); i == 2 {
							c.Pass(lateBy)
						}
						member.Wipe().Start()
						c.Pass(AtOnce)
					}
					c.Within(3*TTL, func() { c.Touch("k", n...) })
					n[1].Stand(nil).Win()
				})
			})
		}
	}
}

func TestALostMajorityHealsOnlyOnceEveryMemberRuns(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Grow(c.Grow(c.Found(3), "x"), "y")
		held := n[0].Hold(Write, "k")
		n[4].Crash()
		recreate(n[1:4])
		c.Pass(AtOnce) // for the survivor to see the connections close
		n[0].NotReady("too many disks are lost", "once every member is running")
		Is(c, held.Err(), peerlock.ErrLost)
		n[4].Start()
		c.Within(Lapse, func() { c.Touch("k", n...) })
		c.HasMembers(n...)
	})
}

// onDisks starts three members with bbolt files.
func onDisks(c *Cluster) []*Node {
	n := c.Plan("a", "b", "c")
	for _, member := range n {
		member.OnDisk(c.TempDir())
	}
	c.StartAll(n)
	c.Pass(TTL)
	return n
}

// copyDir copies a member's data directory while the cluster is at rest.
func copyDir(c *Cluster, n *Node) (dir string) {
	dir = filepath.Join(c.TempDir(), "snapshot")
	c.OK(os.CopyFS(dir, os.DirFS(n.Disk.Dir)))
	return dir
}

func TestAllVolumesAreRestored(t *testing.T) {
	cases := map[string]bool{"the holder joined later": true, "the holder is in the snapshot": false}
	for name, joinsLater := range cases {
		t.Run(name, func(t *testing.T) {
			eachBackendWithClients(t, func(c *Cluster) {
				n := onDisks(c)
				var client *Node
				if !joinsLater {
					client = c.Client("client", n[0])
					c.Pass(TTL)
				}
				dirs := []string{copyDir(c, n[0]), copyDir(c, n[1]), copyDir(c, n[2])}
				if other := c.Client("other", n[0]); joinsLater {
					client = other
				}
				held := client.Hold(Write, "k")
				c.Pass(TTL)
				for i, member := range n {
					member.Crash()
					member.OnDisk(dirs[i])
				}
				for _, member := range n {
					member.Start()
				}
				c.Within(TTL, func() { <-held.Context().Done() })
				c.AwaitLog(n[0], "gone back in time")
				c.Within(2*TTL, func() { c.Touch("k", n[0], client) })
			})
		})
	}
}

func TestTokensRiseAfterARestoreThatNobodySaw(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := onDisks(c)
		dirs := []string{copyDir(c, n[0]), copyDir(c, n[1]), copyDir(c, n[2])}
		for _, member := range n {
			member.Roll()
			c.Touch("k", n...)
		}
		for i, member := range n {
			member.Crash()
			member.OnDisk(dirs[i])
		}
		c.Touch("k", c.StartAll(n)...)
	})
}

func TestOneRestoredVolumeCostsNobodyElseALock(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := onDisks(c)
		dir := copyDir(c, n[2])
		n[1].Roll()
		held := n[0].Hold(Write, "k")
		n[2].Crash()
		n[2].OnDisk(dir).Start()
		c.AwaitLog(n[2], "gone back in time")
		n[2].AwaitReady().Refused("k")
		c.OK(held.Unlock())
	})
}

// leaders counts the nodes that take themselves for the leader.
func leaders(nodes ...*Node) (count int) {
	for _, n := range nodes {
		if s := n.Status(); s.Leader == s.ID {
			count++
		}
	}
	return count
}

func TestASplitByARestoreEndsWhenTheSidesMeet(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := onDisks(c)
		dir := copyDir(c, n[0])
		n[1].Crash()
		for i := range 10 {
			c.Client(fmt.Sprint("client", i), n[2]).Stop()
		}
		c.Pass(Lapse)
		c.Touch("k", n[2])
		n[2].Isolate()
		n[0].Crash()
		c.StartAll([]*Node{n[0].OnDisk(dir), n[1]})
		c.Touch("k", n[0])
		c.Net.Heal()
		c.Within(TTL, func() { c.AwaitLog(n[2], "history has gone back or split") })
		c.Touch("k", n[2], n[1])
		c.Agree(n[2], n...)
	})
}

func TestASplitByACopyEndsWhenTheSidesMeet(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := onDisks(c)
		twin := c.NewNode("a").Move("elsewhere").List(n[0], n[1], n[2]).OnDisk(copyDir(c, n[0])).
			With(peerlock.WithListen("elsewhere:7400"))
		for _, near := range n[:2] {
			for _, far := range []*Node{twin, n[2]} {
				c.Net.Memory.Cut(near.Host, far.Host)
				c.Net.Memory.Cut(far.Host, near.Host)
			}
		}
		twin.Start()
		c.Pass(3 * TTL)
		Equal(c, "leaders during the split", leaders(n[0], n[1], n[2], twin), 2)
		c.Net.Heal()
		c.Pass(TTL)
		if count := leaders(n[0], n[1], n[2], twin); count > 1 {
			c.Errorf("there are still %d leaders", count)
		}
		c.Touch("k", n[1], n[2])
		twin.Stop()
		c.Touch("k", n...)
	})
}

func TestTokensAndTermsSurviveAFloat64(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		time.Sleep(100 * 365 * 24 * time.Hour) // of fake time, for numbers of their real size
		c.Ctx = c.Context()
		n, last := c.Found(3), 0.0
		for i := range 200 {
			l := n[i%3].Hold(Write, "k")
			if token := float64(l.Token()); token <= last || int64(token) != l.Token() || token < 1<<60 {
				c.Fatalf("the token %d follows %.0f", l.Token(), last)
			}
			last = float64(l.Token())
			c.OK(l.Unlock())
		}
		term := n[0].Stand(nil).Win().Number
		Equal(c, "the term as a float64", int64(float64(term)), term)
	})
}
