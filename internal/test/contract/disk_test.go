package contract

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/store"
)

func TestABlankDiskIsSwappedIn(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		for _, member := range n[1:] {
			c.Within(2*Lapse, func() { member.Wipe().Start().AwaitReady() })
			hasNoVote := func(m peerlock.Member) bool { return !m.Voting }
			if members := member.Status().Members; slices.ContainsFunc(members, hasNoVote) {
				c.Errorf("%s is ready, but the members are %v", member.ID, members)
			}
			member.Refused("x")
		}
		c.OK(held.Unlock())
		n[0].Crash() // which leaves only the new disks
		c.Touch("x", n[1], n[2])
	})
}

func TestABlankDiskHasNoSay(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		n[2].Crash()
		n[0].Hold(Write, "x")
		n[0].Isolate()
		n[1].Wipe().Start()
		w := n[2].Start().Queue(Write, "x")
		n[1].NotReady("data directory is new")
		w.StillWaits()
		c.Net.Heal()
		w.Get()
		n[1].AwaitReady()
	})
}

func TestAFullDiskStopsThatMembersVotesAndNothingElse(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held, own, term := n[0].Hold(Write, "x"), n[2].Hold(Write, "y"), c.Agree(n[2], n...)
		n[2].Disk.Full.Store(true)
		c.Client("client", n[0]) // which every member writes down
		c.AwaitLog(n[2], "stopped voting")
		Is(c, n[2].Ready(c.Ctx), syscall.ENOSPC)
		if s := n[2].Status(); s.Ready || s.Problem == "" {
			c.Errorf("the status is %+v", s)
		}
		c.Within(Lapse, func() {
			for _, owner := range n {
				c.Touch(OwnedBy(owner, n), n...)
			}
		})
		c.Pass(2 * TTL)
		c.OK(own.Unlock())
		Equal(c, "the term", c.Agree(n[2], n...), term)

		n[2].Disk.Full.Store(false)
		c.AwaitLog(n[2], "voting again")
		n[2].AwaitReady()
		n[2].Refused("x")
		c.OK(held.Unlock())
	})
}

func TestDisksThatWereFullVoteAgain(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		for _, member := range n[1:] {
			member.Disk.Full.Store(true)
			c.Client("client-of-"+member.ID, n[0])
			c.Pass(time.Second)
			member.Disk.Full.Store(false)
			c.Pass(time.Minute)
		}
		c.OK(held.Unlock())
		n[0].Crash()
		c.Touch("x", n[1].AwaitReady(), n[2].AwaitReady())
	})
}

func TestADeletedDataDirectoryIsNoticedAndMended(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Plan("a", "b", "c")
		n[1].OnDisk(c.TempDir())
		held := c.StartAll(n)[0].Hold(Write, "x")
		c.Pass(TTL)
		c.OK(os.RemoveAll(n[1].Disk.Dir))
		c.Within(Lapse, func() { c.AwaitLog(n[1], "data directory was deleted") })
		c.Pass(Lapse)
		n[1].AwaitReady().Roll()
		n[2].Crash()
		n[1].Refused("x")
		c.OK(held.Unlock())
	})
}

func TestCloseGivesUpOnAStalledDisk(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		n[0].Disk.Delay.Store(int64(time.Minute))
		c.Touch("x", n[0])
		c.Within(2*Lapse, func() { Says(c, n[0].Close(), "hanging") })
		c.Within(AtOnce, func() { c.Touch("x", n[1]) })
	})
}

func TestNoVoteIsSentBeforeItIsStored(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		c.Pass(TTL)
		for _, member := range n[1:] {
			member.Disk.Delay.Store(int64(3 * TTL))
		}
		w := n[0].Queue(Write, "y")
		c.Pass(2 * TTL)
		w.StillWaits()
		w.Get()
		c.OK(held.Err()) // leases don't wait for disks
	})
}

// A oneShotStore can't be used after Close, and does not check.
type oneShotStore struct {
	store.Store
	closed chan struct{}
	commit func([]store.Record) error
}

func (s *oneShotStore) Commit(changes []store.Record) error { return s.commit(changes) }

func (s *oneShotStore) Close() error {
	close(s.closed)
	s.commit = nil
	return s.Store.Close()
}

func TestAStoreThatPanicsOnceClosedCostsOnlyItsVote(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Plan("a", "b", "c")
		disk := n[2].Disk
		disk.Store = &oneShotStore{disk.Store, make(chan struct{}), disk.Store.Commit}
		own := c.StartAll(n)[2].Hold(Write, "x")
		disk.Full.Store(true)
		c.Client("client", n[0])
		c.AwaitLog(n[2], "stopped voting")
		disk.Full.Store(false)
		c.Pass(3 * TTL)
		Says(c, n[2].Ready(c.Ctx), "stopped voting", "panicked")
		c.OK(own.Unlock())
		c.Touch("x", n[0], n[1])
		n[2].Crash()
	})
}

func TestAnotherMembersDirectoryIsNeverErased(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := onDisks(c)
		n[2].Stop()
		c.Pass(TTL)
		c.OK(os.RemoveAll(n[1].Disk.Dir))
		c.OK(os.Rename(n[2].Disk.Dir, n[1].Disk.Dir))
		c.AwaitLog(n[1], "belongs to the member")
		Is(c, n[1].Ready(c.Ctx), peerlock.ErrClosed)
		n[1].Crash()
		c.Touch("x", n[2].OnDisk(n[1].Disk.Dir).Start().AwaitReady())
	})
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
