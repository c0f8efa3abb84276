package peerlock_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func TestHolders(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		askers := append(n, c.client("client", n[0]))
		var want []peerlock.Holder
		for i, m := range []mode{write, read, read} {
			name := "abb"[i : i+1]
			want = append(want, peerlock.Holder{Name: name, ID: n[i].id, Token: n[i].hold(m, name).Token(), Since: time.Now(), Shared: m.shared})
			c.pass(time.Second)
		}
		n[2].queue(write, "a") // a waiter is no holder
		check := func(asker *node, name string, want []peerlock.Holder) {
			c.Helper()
			got, err := asker.Holders(c.ctx, name)
			c.ok(err)
			if !slices.EqualFunc(got, want, func(a, b peerlock.Holder) bool {
				skew := a.Since.Sub(b.Since).Abs()
				a.Since = b.Since
				return a == b && skew < atOnce
			}) {
				c.Errorf("%s lists %q as %v, want %v", asker.id, name, got, want)
			}
		}
		for _, asker := range askers {
			check(asker, "", want)
			check(asker, "a", want[:1])
			check(asker, "b", want[1:])
			check(asker, "free", nil)
		}
		is(c, errOf(n[0].Holders(c.ctx, strings.Repeat("n", 1025))), peerlock.ErrInvalidName)

		n[2].isolate()
		c.within(lapse, func() { check(n[0], "", want[:2]) })
	})
}

func TestEvict(t *testing.T) {
	eachBackend(t, func(c *cluster) {
		n := c.found(3)
		operator := c.client("operator", n[0])
		stuck, bystander := n[0], n[1].hold(write, "y")
		if c.backend.clientsLock {
			stuck = c.client("client", n[0])
		}
		for _, asker := range []*node{operator, n[2], stuck} {
			held := stuck.hold(write, "x") // so it has rejoined
			c.within(lapse, func() { c.ok(asker.Evict(c.ctx, " "+stuck.id+"\n")) })
			is(c, held.Err(), peerlock.ErrLost)
			c.within(atOnce, func() { c.touch("x", n[2]) })
		}
		c.ok(bystander.Err())
		says(c, operator.Evict(c.ctx, "nobody"), `"nobody"`, "no node has that ID")
		says(c, operator.Evict(c.ctx, ""), "the ID")
	})
}
