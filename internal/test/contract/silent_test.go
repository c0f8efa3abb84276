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

func TestNewNamesNeedNoCommit(t *testing.T) {
	for _, size := range []int{3, 5} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			const locks = 2000
			n := c.Found(size)
			commits := func() (total uint64) {
				for _, member := range n {
					total += member.Status().Commits.Count
				}
				return total
			}
			c.Pass(TTL)
			before := commits()
			for i := range locks {
				c.Touch(fmt.Sprint("name", i), n[0])
				c.Pass(10 * time.Millisecond)
			}
			if got := commits() - before; got > uint64(2*size) {
				c.Errorf("%d members made %d commits for %d locks", size, got, locks)
			}
		})
	}
}

// The simulator checks that the steps which follow are short.
func TestADiskStallsUnderManyRequestsAndRecovers(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		const requests = 20_000
		n := c.Found(3)
		client, held := c.Client("client", n[0]), n[0].Hold(Write, "held")
		c.Pass(TTL)
		for _, member := range n {
			member.Disk.Delay.Store(int64(TTL / 2))
		}
		for i := range requests {
			c.Tasks.Go(func() {
				if _, err := client.Take(c.Ctx, Write, fmt.Sprint("name", i)); err != nil {
					c.Error(err)
				}
			})
		}
		c.Pass(TTL / 4)
		Equal(c, "the waiting calls", client.Status().Waiting, requests)
		for _, member := range n {
			member.Disk.Delay.Store(0)
		}
		c.Pass(TTL / 2)
		Equal(c, "the locks held", client.Status().Held, requests)
		c.OK(held.Err())
	})
}
