package contract

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// toBalance is the time that shares may take to become even, beside the time to drain.
const toBalance = 2 * time.Second

func TestShardsAreSharedEvenlyAndMoveOnlyAsNeeded(t *testing.T) {
	EachKindOfNode(t, 4, func(c *Cluster, n []*Node) {
		crew := newCrew(c, 14)
		hands := crew.join(n[:3]...)
		crew.settle(toBalance, hands...)
		crew.moves()
		c.FallsSilent(n)
		crew.expectMoves(0)

		hands = append(hands, crew.join(n[3])...)
		crew.settle(toBalance, hands...)
		crew.expectMoves(14 / 4)
		for len(hands) > 1 { // the planner is among them, whichever it is
			share := len(crew.owned(hands[0]))
			hands[0].cancel()
			Is(c, hands[0].Wait(), context.Canceled)
			hands = hands[1:]
			crew.settle(toBalance, hands...)
			moves, _, gap := crew.moves()
			Equal(c, "moves", moves, share)
			Equal(c, "a shard was idle for long", gap > AtOnce, false)
		}
	})
}

func TestTheNextOwnerWaitsForTheLastToDrain(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		const toDrain = 3 * TTL
		n, crew := c.Found(3), newCrew(c, 4)
		crew.work = func(ctx context.Context, _ int) error {
			<-ctx.Done()
			select {
			case <-time.After(toDrain):
			case <-peerlock.Held(ctx).Done():
			}
			return nil
		}
		hands := crew.join(n[0])
		crew.settle(toBalance, hands...)
		hands = append(hands, crew.join(n[1])...)
		c.Pass(toDrain - AtOnce)
		Equal(c, "shards that the newcomer owns", len(crew.owned(hands[1])), 0)
		Is(c, context.Cause(crew.stint(3).ctx), peerlock.ErrNotHeld)
		crew.settle(toBalance, hands...)
	})
}

func TestARollingDeployMovesEachShardAtMostTwice(t *testing.T) {
	for _, surge := range []bool{false, true} {
		t.Run(fmt.Sprint("surge=", surge), func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				f, crew := c.Fleet(), newCrew(c, 23)
				hands := crew.join(Nodes(f.Scale(4)...)...)
				crew.settle(toBalance, hands...)
				crew.moves()
				stop := func() {
					c.OK(hands[0].node.Shutdown(c.Ctx))
					Is(c, hands[0].Wait(), peerlock.ErrClosed)
					hands = hands[1:]
				}
				start := func() { hands = append(hands, crew.join(Nodes(f.Scale(1)...)...)...) }
				steps := []func(){stop, start}
				if surge {
					slices.Reverse(steps)
				}
				for _, step := range slices.Repeat(steps, 4) {
					step()
					crew.settle(toBalance, hands...)
				}
				_, most, gap := crew.moves()
				Equal(c, "the most moves of one shard", most, 2)
				Equal(c, "a shard was idle for long", gap > AtOnce, false)
			})
		})
	}
}

func TestADeadNodesShardsAreTakenAndNoOtherPauses(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		crew := newCrew(c, 12)
		hands := crew.join(n[0]) // so it is the planner
		crew.settle(toBalance, hands...)
		hands = append(hands, crew.join(n[1:]...)...)
		crew.settle(toBalance, hands...)
		lost := crew.stint(crew.owned(hands[0])[0])
		crew.moves()

		n[0].Isolate()
		crew.settle(TTL+time.Second, hands[1:]...)
		crew.expectMoves(4)
		Is(c, context.Cause(lost.ctx), peerlock.ErrLost)
		Is(c, context.Cause(peerlock.Held(lost.ctx)), peerlock.ErrLost)
		Equal(c, "losses", n[0].Status().Losses, 4)

		c.Net.Heal()
		n[0].AwaitReady()
		crew.settle(toBalance, hands...)
		crew.expectMoves(4)
	})
}

func TestShardsStayWhileMembersRestart(t *testing.T) {
	for _, size := range []int{1, 3} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			members, crew := c.Found(size), newCrew(c, 10)
			hands := crew.join(c.Client("x", members[0]), c.Client("y", members[0]), c.Client("z", members[0]))
			crew.settle(toBalance, hands...)
			crew.moves()
			for _, m := range members {
				m.Roll()
			}
			c.Pass(TTL)
			crew.settle(0, hands...)
			crew.expectMoves(0)
			hands[0].cancel()
			crew.settle(toBalance, hands[1:]...)
		})
	}
}

func TestOwnerAnswersFromMemoryAndIsToldOfChanges(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		crew := newCrew(c, 2)
		owner := func(asker *Node, shard int) peerlock.Leader {
			got, err := crew.on(asker).Owner(c.After(AtOnce), shard)
			c.OK(err)
			s := crew.stint(shard)
			want := peerlock.Leader{
				ID: s.by.node.ID, Term: s.token, Self: s.by.node == asker,
				Label: s.by.node.ID + "'s label", Done: got.Done,
			}
			if !s.by.node.Client {
				want.Addr = s.by.node.Addr
			}
			Equal(c, asker.ID+"'s answer", got, want)
			return got
		}
		err := ErrOf(crew.on(n[2]).Owner(c.After(AtOnce), 1))
		Is(c, err, context.DeadlineExceeded)
		Says(c, err, `"outbox"`, "shard 1")

		hands := crew.join(n[0])
		crew.settle(toBalance, hands...)
		stays, moves := owner(n[2], 0), owner(n[2], 1)
		owner(n[0], 0)
		hands = append(hands, crew.join(n[1])...)
		crew.settle(toBalance, hands...)
		c.Pass(time.Minute)
		Equal(c, "the term of the shard that stays is over", IsClosed(stays.Done), false)
		Equal(c, "the term of the shard that moves is over", IsClosed(moves.Done), true)

		n[2].Isolate()
		owner(n[2], 0)
		owner(n[2], 1)
		<-stays.Done // with its lease
		n[2].Stop()
		Is(c, ErrOf(crew.on(n[2]).Owner(c.Ctx, 0)), peerlock.ErrClosed)
	})
}

func TestAShardsFunctionThatReturnsIsStartedAgainAfterAPause(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, crew, starts := c.Found(1)[0], newCrew(c, 3), make(chan time.Time, 100)
		crew.work = func(ctx context.Context, shard int) error {
			switch shard {
			case 0:
				starts <- time.Now()
				return errors.New("the table is missing")
			case 1:
				return nil
			}
			<-ctx.Done()
			return nil
		}
		h := crew.join(n)[0]
		last := <-starts
		for _, quarters := range []int{1, 2, 4, 8, 16, 32, 32} {
			at, want := <-starts, time.Duration(quarters)*time.Second/4
			if pause := at.Sub(last); pause < want || pause > want+TTL/16 {
				c.Errorf("it paused for %v, want %v", pause, want)
			}
			last = at
		}
		c.AwaitLog(n, "the table is missing")
		c.AwaitLog(n, "returned before its context ended")
		c.Pass(AtOnce)
		Equal(c, "its state", n.Status().Shards[0],
			peerlock.ShardShare{Group: "outbox", ID: n.ID, Count: 3, Owned: 1, Unowned: 2})
		h.cancel()
		c.Within(AtOnce, func() { Is(c, h.Wait(), context.Canceled) })
	})
}

func TestAFunctionThatIgnoresItsContextHoldsUpOnlyItsShard(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n, crew, free := c.Found(3), newCrew(c, 6), make(chan struct{})
		var stuck atomic.Bool
		crew.work = func(ctx context.Context, shard int) error {
			<-ctx.Done()
			if shard == 0 && !stuck.Swap(true) {
				<-free
			}
			return nil
		}
		first := crew.join(n[0])[0]
		crew.settle(toBalance, first)
		token := crew.stint(0).token
		second := crew.join(n[1])[0]
		first.cancel()
		c.AwaitLog(n[0], "keeps the shard from moving")
		c.Pass(TTL / 8)
		Equal(c, "shards that have moved", len(crew.owned(second)), 5)
		groups, err := n[2].ShardGroups(c.Ctx)
		c.OK(err)
		want := []peerlock.ShardGroup{{Name: "outbox", Count: 6, Owned: 5, Unowned: 1, Shares: []peerlock.ShardShare{
			{Group: "outbox", ID: "n0", Count: 6, Stuck: 1, Problem: n[0].Status().Shards[0].Problem},
			{Group: "outbox", ID: "n1", Count: 6, Owned: 5, Unowned: 1},
		}}}
		if !reflect.DeepEqual(groups, want) || !strings.Contains(want[0].Shares[0].Problem, "still run") {
			c.Errorf("the groups are %+v", groups)
		}

		holders, err := n[2].Holders(c.Ctx, "outbox/0")
		c.OK(err)
		Equal(c, "holders", fmt.Sprint(len(holders), holders[0].Kind, holders[0].Token), fmt.Sprint(1, "shard", token))
		c.OK(n[2].Revoke(c.Ctx, "outbox/0", token))
		crew.settle(AtOnce, second)
		first.StillWaits()
		close(free)
		Is(c, first.Wait(), context.Canceled)
	})
}

func TestAShardWhoseFunctionHangsOnceItIsLostGoesToAnotherNode(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, crew := c.Found(3), newCrew(c, 4)
		var hung atomic.Bool
		crew.work = func(ctx context.Context, shard int) error {
			if shard == 0 && !hung.Swap(true) {
				ctx = c.Ctx
			}
			<-ctx.Done()
			return nil
		}
		hands := crew.join(n[0])
		crew.settle(toBalance, hands...)
		hands = append(hands, crew.join(n[1])...)
		crew.settle(toBalance, hands...)
		c.OK(n[2].Revoke(c.Ctx, "outbox/0", crew.stint(0).token))
		crew.settle(Lapse, hands...)
		moved := crew.stint(0)
		Equal(c, "its owner", moved.by.node.ID, n[1].ID)

		n[0].Isolate()
		crew.settle(Lapse, hands[1])
		c.Net.Heal()
		crew.settle(Lapse, hands...)
		c.OK(moved.ctx.Err())
	})
}

func TestNodesThatDisagreeOnTheCountNeverOwnAtOnce(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n, old, next, drained := c.Found(3), newCrew(c, 4), newCrew(c, 6), make(chan struct{})
		old.work = func(ctx context.Context, shard int) error {
			<-ctx.Done()
			if shard == 0 {
				<-drained
			}
			return nil
		}
		before := old.join(n[0])
		old.settle(toBalance, before...)
		after := next.join(n[1:]...)
		c.AwaitLog(n[0], "a node with the count 6 gets no shards")
		c.AwaitLog(n[1], "its count is 6, so it gets no shards until the nodes with the count 4 have stopped")
		Equal(c, "its status says why", strings.Contains(n[2].Status().Shards[0].Problem, "count is 6"), true)
		Is(c, ErrOf(next.on(n[1]).Owner(c.After(TTL), 0)), context.DeadlineExceeded)

		before[0].cancel()
		c.Pass(TTL)
		next.expectMoves(0) // any of its shards may have keys of the one that is draining
		close(drained)
		next.settle(toBalance, after...)
		Equal(c, "the token has risen", next.stint(0).token > old.stint(0).token, true)
		Equal(c, "its problem", n[2].Status().Shards[0].Problem, "")
	})
}

func TestGroupsAndCallsOfRunKeepApart(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, crew, other := c.Found(3), newCrew(c, 6), newCrew(c, 1)
		other.name = strings.Repeat("n", 1024)
		hands := crew.join(n[0], n[0], n[1])
		crew.settle(toBalance, hands...)
		other.settle(toBalance, other.join(n[1], n[2])...)
		c.OK(ErrOf(other.on(n[0]).Owner(c.Ctx, 0)))
		c.Touch("outbox/0", n...)
		n[0].StandFor("outbox/0", nil).Win()
		s := n[0].Status()
		Equal(c, "holds, waits and calls of Run", [3]int{s.Held, s.Waiting, len(s.Shards)}, [3]int{5, 0, 2})
		hands[0].cancel()
		crew.settle(toBalance, hands[1:]...)

		n[1].Stop()
		Is(c, hands[2].Wait(), peerlock.ErrClosed)
		crew.settle(toBalance, hands[1])
		Is(c, crew.join(n[1])[0].Wait(), peerlock.ErrClosed)
	})
}

func TestShardsRefuseWhatTheyCannotDo(t *testing.T) {
	Simulate(t, peerlock.RicartAgrawala, func(c *Cluster) {
		n := c.Found(1)[0]
		never := func(context.Context, int, int64) error { panic("it has started") }
		for _, count := range []int{-1, 0, 16385} {
			s := n.Shards("g", count)
			Says(c, s.Run(c.Ctx, never), "1 to 16384")
			Says(c, ErrOf(s.Owner(c.Ctx, s.Of("key"))), "1 to 16384")
		}
		Is(c, n.Shards("", 1).Run(c.Ctx, never), peerlock.ErrInvalidName)
		Is(c, n.Shards("g", 1).Run(c.After(0), never), context.DeadlineExceeded)
		Says(c, n.Shards("g", 1).Run(peerlock.Label(c.Ctx, strings.Repeat("l", 257)), never), "label")
		for _, shard := range []int{-1, 4} {
			Says(c, ErrOf(n.Shards("g", 4).Owner(c.Ctx, shard)), "0 to 3")
		}
		Says(c, c.Client("client", n).Shards("g", 1).Run(c.Ctx, never), "a client can't lock")
	})
}

// The wanted shards are what sha256sum gives. Users store them, so they must never change.
func TestAKeysShardIsFixed(t *testing.T) {
	var n *peerlock.Node
	Equal(t, "the empty key", n.Shards("g", 16384).Of(""), 0xe3b0c44298fc1c14%16384)
	Equal(t, "abc", n.Shards("other", 1000).Of("abc"), 0xba7816bf8f01cfea%1000)
}

var scale = flag.Bool("scale", false, "share 16,384 shards among 200 nodes")

func TestManyShardsSettleAndAddNoHeartbeats(t *testing.T) {
	count, size := 500, 10
	if *scale {
		count, size = 16384, 200
	}
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		members, crew := c.Found(3), newCrew(c, count)
		var clients []*Node
		for i := range size {
			clients = append(clients, c.Client(fmt.Sprint("c", i), members[0]))
		}
		bytesAtRest := func() (bytes uint64) {
			c.Pass(2 * TTL)
			for _, n := range slices.Concat(members, clients) {
				bytes -= n.Status().BytesSent
			}
			c.Pass(TTL)
			for _, n := range slices.Concat(members, clients) {
				bytes += n.Status().BytesSent
			}
			return bytes
		}
		before := bytesAtRest()
		crew.settle(10*time.Second, crew.join(clients...)...)
		after := bytesAtRest()
		c.Logf("at rest, the nodes send %d bytes in a TTL without shards, and %d with", before, after)
		Equal(c, "shards add to the traffic at rest", after > before+before/20, false)
	})
}
