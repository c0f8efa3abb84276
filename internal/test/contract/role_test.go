package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// roleLeaders checks that each node names the leader and the term, and returns their answers.
func roleLeaders(c *Cluster, role string, leader *Node, term Term, nodes ...*Node) (answers []peerlock.Leader) {
	c.Helper()
	c.Pass(AtOnce)
	want := peerlock.Leader{ID: leader.ID, Term: term.Number, Label: leader.ID + "'s label"}
	if !leader.Client {
		want.Addr = leader.Addr
	}
	for _, n := range nodes {
		got, err := n.Role(role).Leader(c.After(AtOnce))
		c.OK(err)
		want.Self, want.Done = n == leader, got.Done
		Equal(c, n.ID+"'s answer", got, want)
		answers = append(answers, got)
	}
	return answers
}

func expectOver(c *Cluster, over bool, terms []peerlock.Leader) {
	c.Helper()
	for _, l := range terms {
		Equal(c, "the term is over", IsClosed(l.Done), over)
	}
}

func TestARoleStaysWithItsLeaderAndWatchersAreTold(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		err := ErrOf(n[2].Role("r").Leader(c.After(AtOnce)))
		Is(c, err, context.DeadlineExceeded)
		Says(c, err, `role "r"`)

		windUp := make(chan struct{})
		first := n[0].StandFor("r", func() { <-windUp })
		term := first.Win()
		second := n[1].StandFor("r", nil)
		n[2].StandFor("other", nil).Win()
		c.Touch("r", n...)
		seen := roleLeaders(c, "r", n[0], term, n...)
		c.FallsSilent(n)
		expectOver(c, false, seen)

		first.Withdraw()
		c.Pass(AtOnce)
		expectOver(c, true, seen)
		next := Spawn(c, func() (peerlock.Leader, error) { return n[2].Role("r").Leader(c.Ctx) })
		c.AwaitLog(n[0], "still running")
		next.StillWaits()
		Equal(c, "terms beside the last one's function", len(second.Terms), 0)
		close(windUp)
		Is(c, first.Wait(), context.Canceled)
		c.Within(AtOnce, func() { Equal(c, "the next leader", next.Get().ID, n[1].ID) })
		seen = roleLeaders(c, "r", n[1], second.Win(), n...)

		n[1].Stop()
		Is(c, second.Wait(), peerlock.ErrClosed)
		c.Pass(TTL / 4)
		expectOver(c, true, seen)
		Is(c, ErrOf(n[1].Role("r").Leader(c.Ctx)), peerlock.ErrClosed)
	})
}

func TestARoleLeaderThatLosesItsTermStandsAgain(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		watchers := append(n[1:], c.Client("client", n[1]))
		first := n[0].StandFor("r", nil)
		term := first.Win()
		second := n[1].StandFor("r", nil)
		seen := roleLeaders(c, "r", n[0], term, append(watchers, n[0])...)

		n[0].Isolate()
		c.Within(Lapse, func() { term = second.Win() })
		c.Pass(AtOnce)
		expectOver(c, true, seen)
		seen = roleLeaders(c, "r", n[1], term, watchers...)
		c.Net.Heal()
		roleLeaders(c, "r", n[1], term, n[0].AwaitReady())

		c.Pass(AtOnce)
		c.OK(n[2].Revoke(c.Ctx, "r", term.Number))
		Is(c, context.Cause(term.Ctx), peerlock.ErrLost)
		roleLeaders(c, "r", n[0], first.Win(), watchers...)
		expectOver(c, true, seen)
	})
}

func TestRoleLeadResignsWhenItsFunctionEnds(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, failed := c.Found(3)[0], errors.New("the work failed")
		var seen peerlock.Leader
		Is(c, n.Role("r").Lead(c.Ctx, func(ctx context.Context, term int64) (err error) {
			seen, err = n.Role("r").Leader(ctx)
			Equal(c, "its own term", seen.Self && seen.Term == term, true)
			return errors.Join(err, failed)
		}), failed)
		expectOver(c, true, []peerlock.Leader{seen})
		Equal(c, "the panic", panicOf(func() {
			_ = n.Role("r").Lead(c.Ctx, func(context.Context, int64) error { panic("oops") })
		}), "oops")
		Is(c, ErrOf(n.Role("r").Leader(c.After(TTL))), context.DeadlineExceeded)
		Equal(c, "locks held", n.Status().Held, 0)

		Is(c, n.Role("").Lead(c.Ctx, nil), peerlock.ErrInvalidName)
		Is(c, ErrOf(n.Role("").Leader(c.Ctx)), peerlock.ErrInvalidName)
		long := peerlock.Label(c.Ctx, strings.Repeat("x", 257))
		Says(c, n.Role("r").Lead(long, nil), "label")
		Says(c, n.Lead(long, nil), "label")
	})
}

func TestSilentNodesDelayNoWatcher(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		idle, watcher, leader := c.Client("idle", n[0]), c.Client("watcher", n[0]), c.Client("leader", n[0])
		first := n[1].StandFor("r", nil)
		term := first.Win()
		second := leader.StandFor("r", nil)
		c.Pass(AtOnce)
		idle.Isolate()
		n[0].Isolate()
		seen := roleLeaders(c, "r", n[1], term, watcher, n[2])
		first.Withdraw()
		c.Within(2*AtOnce, func() { roleLeaders(c, "r", leader, second.Win(), watcher, n[2]) })
		expectOver(c, true, seen)
	})
}

func TestATermOutlastsARollingRestartOfTheMembers(t *testing.T) {
	eachBackendWithClients(t, func(c *Cluster) {
		n := c.Found(3)
		leader, watcher := c.Client("leader", n[0]), c.Client("watcher", n[0])
		term := leader.StandFor("r", nil).Win()
		seen := roleLeaders(c, "r", leader, term, watcher)
		for _, member := range n {
			member.Roll()
			roleLeaders(c, "r", leader, term, member)
		}
		expectOver(c, false, seen)
	})
}

func TestAThousandRolesSendOnlyHeartbeats(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		var found []Future[peerlock.Leader]
		for i := range 1000 {
			name := fmt.Sprint("shard", i)
			c.Tasks.Go(func() {
				_ = n[0].Role(name).Lead(c.Ctx, func(ctx context.Context, _ int64) error { <-ctx.Done(); return nil })
			})
			found = append(found, Spawn(c, func() (peerlock.Leader, error) { return n[1].Role(name).Leader(c.Ctx) }))
		}
		for _, l := range found {
			Equal(c, "the leader", l.Get().ID, "n0")
		}
		c.FallsSilent(n)
	})
}

func TestTheLeadersLabelLastsForItsTerm(t *testing.T) {
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		for _, leader := range []*Node{n[2], n[0]} { // a member or replica n2 leads already, with no label
			c.Pass(TTL)
			before, err := n[1].Leader(c.Ctx)
			c.OK(err)
			Equal(c, "the label outside Lead", before.Label, "")
			c.OK(leader.Lead(peerlock.Label(c.Ctx, "http://"+leader.ID), func(ctx context.Context, term int64) error {
				c.Agree(leader, n...)
				for _, watcher := range n {
					got, err := watcher.Leader(ctx)
					c.OK(err)
					Equal(c, "the label", fmt.Sprint(got.Label, got.Term), fmt.Sprint("http://"+leader.ID, term))
				}
				expectOver(c, true, []peerlock.Leader{before})
				return nil
			}))
		}
	})
}

func TestALeaderEncodesAsJSON(t *testing.T) {
	want := peerlock.Leader{ID: "a", Addr: "a:1", Term: 1<<60 + 1, Self: true, Label: "x"}
	live := want
	live.Done = make(chan struct{})
	data, err := json.Marshal(live)
	Must(t, err)
	Equal(t, "the JSON", string(data), `{"ID":"a","Addr":"a:1","Term":"1152921504606846977","Self":true,"Label":"x"}`)
	var got peerlock.Leader
	Must(t, json.Unmarshal(data, &got))
	Equal(t, "decoded", got, want)
}

func TestASecondLeadIsPointedToRole(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(1)[0]
		first := n.Stand(nil)
		first.Win()
		first.Withdraw()
		term := n.Stand(nil).Win()
		c.Pass(time.Second)
		warned := strings.Contains(c.Logs.String(), "Role")
		Equal(c, "a warning to one that follows a cancelled call", warned, false)

		err := n.Lead(c.After(TTL), nil)
		Is(c, err, context.DeadlineExceeded)
		Says(c, err, "Node.Role")
		c.AwaitLog(n, "Node.Role")
		err = n.Lead(term.Ctx, nil)
		Is(c, err, peerlock.ErrDeadlock)
		Says(c, err, "Node.Role")
		c.OK(term.Ctx.Err())
	})
}
