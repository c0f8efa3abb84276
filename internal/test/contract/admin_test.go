package contract

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestHolders(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		askers := append(n, c.Client("client", n[0]))
		var want []peerlock.Holder
		for i, m := range []Mode{Write, Read, Read} {
			name := "abb"[i : i+1]
			token := n[i].Hold(m, name).Token()
			want = append(want, peerlock.Holder{
				Name: name, ID: n[i].ID, Token: token, Since: time.Now(), Shared: m.Shared,
			})
			c.Pass(time.Second)
		}
		n[2].Queue(Write, "a") // a waiter is no holder
		check := func(asker *Node, name string, want []peerlock.Holder) {
			c.Helper()
			got, err := asker.Holders(c.Ctx, name)
			c.OK(err)
			if !slices.EqualFunc(got, want, func(a, b peerlock.Holder) bool {
				skew := a.Since.Sub(b.Since).Abs()
				a.Since = b.Since
				return a == b && skew < AtOnce
			}) {
				c.Errorf("%s lists %q as %v, want %v", asker.ID, name, got, want)
			}
		}
		for _, asker := range askers {
			check(asker, "", want)
			check(asker, "a", want[:1])
			check(asker, "b", want[1:])
			check(asker, "free", nil)
		}
		Is(c, ErrOf(n[0].Holders(c.Ctx, strings.Repeat("n", 1025))), peerlock.ErrInvalidName)

		n[2].Isolate()
		c.Within(Lapse, func() { check(n[0], "", want[:2]) })
	})
}

func TestEvict(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		operator := c.Client("operator", n[0])
		bystander, stuck := n[1].Hold(Write, "y"), c.ClientOr(n[0])
		for _, asker := range []*Node{operator, n[2], stuck} {
			held := stuck.Hold(Write, "x") // so it has rejoined
			c.Within(Lapse, func() { c.OK(asker.Evict(c.Ctx, " "+stuck.ID+"\n")) })
			Is(c, held.Err(), peerlock.ErrLost)
			c.Within(AtOnce, func() { c.Touch("x", n[2]) })
		}
		Is(c, n[1].Evict(c.After(0), n[1].ID), context.DeadlineExceeded)
		c.Pass(TTL)
		c.OK(bystander.Err())
		Says(c, operator.Evict(c.Ctx, "nobody"), `"nobody"`, "no node has that ID")
		Says(c, operator.Evict(c.Ctx, ""), "the ID")
	})
}

func TestALongListOfHoldersTakesFewMessages(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, names := c.Found(3), sortedNames(2000)
		must(c)(n[0].LockAll(c.Ctx, names...))
		c.FallsSilent(n)
		before := Messages(n)
		holders, err := n[1].Holders(c.Ctx, "")
		c.OK(err)
		Equal(c, "holders", len(holders), len(names))
		for i, h := range holders {
			Equal(c, "holder", h.Name+" "+h.ID, names[i]+" "+n[0].ID)
		}
		if sent := Messages(n) - before; sent > uint64(len(names)/20) {
			c.Errorf("it took %d messages", sent)
		}
	})
}
