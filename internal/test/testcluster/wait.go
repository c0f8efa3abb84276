package testcluster

import (
	"context"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
)

// Pass lets time go by, to show that something lasts. Over TCP it does nothing, so a
// test that runs there must wait on a condition for whatever it needs to have happened.
func (c *Cluster) Pass(d time.Duration) {
	if c.fakeTime {
		time.Sleep(d)
		synctest.Wait()
	}
}

// Eventually waits until cond holds, or the test's time is up.
func (c *Cluster) Eventually(what string, cond func() bool) {
	c.Helper()
	for pause := time.Millisecond; !cond(); pause = min(2*pause, TTL/40) {
		if c.Ctx.Err() != nil {
			c.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Within runs f, and checks how long it took if the time is fake.
func (c *Cluster) Within(limit time.Duration, f func()) {
	c.Helper()
	start := time.Now()
	f()
	if took := time.Since(start); c.fakeTime && took > limit {
		c.Errorf("took %v, want at most %v", took, limit)
	}
}

// After returns a context that ends after d.
func (c *Cluster) After(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(c.Ctx, d)
	c.Cleanup(cancel)
	return ctx
}

// AwaitLog waits until the node has logged text.
func (c *Cluster) AwaitLog(n *Node, text string) {
	c.Helper()
	c.Eventually(n.ID+" logs "+text, func() bool {
		return slices.ContainsFunc(c.Logs.Lines(), func(line string) bool {
			return strings.Contains(line, text) && strings.Contains(line, "peerlock="+n.ID)
		})
	})
}

// HasMembers waits until each of the members lists them all as voters, and no others.
func (c *Cluster) HasMembers(members ...*Node) {
	c.Helper()
	for _, n := range members {
		c.Eventually(n.ID+" knows the members", func() bool {
			got := n.Status().Members
			return len(got) == len(members) && !slices.ContainsFunc(members, func(m *Node) bool {
				return !slices.Contains(got, peerlock.Member{ID: m.ID, Addr: m.Addr, Voting: true, Up: true})
			})
		})
	}
}
