package peerlock_test

// This file is the contract: the ten promises, for every algorithm, and for every election
// where a node leads.
//
// cases_test.go goes on with what is known to go wrong in other lock libraries, and
// internal/test/contract with the rest of the API. The harness, internal/test/testcluster,
// audits every lock and term for a second holder or a falling token.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestMain(m *testing.M) { Main(m) }

// backends has a row for each algorithm, with the one way in which its promises differ.
var backends = map[peerlock.Algorithm]struct {
	needsNoOne bool // a silent member delays no name
}{
	peerlock.Lin:            {needsNoOne: true},
	peerlock.Centralized:    {},
	peerlock.RicartAgrawala: {},
	peerlock.TokenRing:      {},
}

// The harness runs every algorithm that the library has, so none is left out.
func TestEveryAlgorithmHasARow(t *testing.T) {
	if rows := slices.Sorted(maps.Keys(backends)); !slices.Equal(rows, Algorithms) {
		t.Errorf("the table has %v, and the harness runs %v", rows, Algorithms)
	}
}

var promises = []struct {
	name  string
	test  func(*Cluster)
	leads bool // the election matters
}{
	{name: "OneHolder", test: oneHolder},
	{name: "Fencing", test: fencing, leads: true},
	{name: "HolderHearsFirst", test: holderHearsFirst},
	{name: "HolderKeepsItsLock", test: holderKeepsItsLock},
	{name: "Progress", test: progress},
	{name: "NoGhosts", test: noGhosts},
	{name: "TryLockTellsTheTruth", test: tryLockTellsTheTruth},
	{name: "OneLeader", test: oneLeader, leads: true},
	{name: "CleanExit", test: cleanExit},
	{name: "Names", test: names},
}

func TestPromises(t *testing.T) {
	for _, p := range promises {
		if !p.leads {
			t.Run(p.name, func(t *testing.T) { EachBackend(t, p.test) })
			continue
		}
		for _, e := range Elections {
			t.Run(p.name+"/"+e.String(), func(t *testing.T) { EachBackend(t, p.test, peerlock.WithElection(e)) })
		}
	}
}

func TestPromisesOverTCP(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i, p := range promises {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(p.name, func(t *testing.T) { EachBackendOverTCP(t, i, p.test) })
		})
	}
	all.Wait()
}

func oneHolder(c *Cluster) {
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	Is(c, ErrOf(n[0].Take(c.After(AtOnce), Write, "x")), context.DeadlineExceeded) // not re-entrant
	work := c.Load("x", n[0], n[0], n[1], n[2])
	work.Add(Read, n[1], n[2])

	n[0].Isolate()
	work.Serves(n[1], n[2])
	Is(c, held.Err(), peerlock.ErrLost)
	c.Net.Heal()
	work.Serves(n...)

	n[1].Start()
	work.Serves(n...)
	n[2].Wipe().Start()
	work.Serves(n...)
}

func fencing(c *Cluster) {
	n := c.Found(3)
	c.Touch("x", n[2], n[0], n[0], n[1])
	reader, first := n[2].Hold(Read, "x"), n[0].Stand(nil).Win()

	for _, member := range n {
		member.Crash()
	}
	c.StartAll(n)
	writer, second := n[1].Hold(Write, "x"), n[0].Stand(nil).Win()
	rises := func(what string, before, after int64) {
		if before <= 0 || after <= before {
			c.Errorf("a restart took the %s from %d to %d", what, before, after)
		}
	}
	rises("token", reader.Token(), writer.Token())
	rises("term", first.Number, second.Number)
}

func holderHearsFirst(c *Cluster) {
	c.Steady("n1", "n2")
	n := c.Found(3)
	wait, cancel := context.WithCancel(c.Ctx)
	held, err := n[0].Take(wait, Write, "x")
	c.OK(err)
	done := held.Context().Done() // unlike Err, it reads no clock
	cancel()
	next := n[1].Queue(Write, "x")
	Equal(c, "the lock ended with the call's context", IsClosed(done), false)

	n[0].Isolate()
	next.Get()
	Equal(c, "the holder had heard", IsClosed(done), true)
	Is(c, context.Cause(held.Context()), peerlock.ErrLost)
	Is(c, held.Unlock(), peerlock.ErrLost)
	Equal(c, "losses", n[0].Status().Losses, 1)
}

func holderKeepsItsLock(c *Cluster) {
	c.Steady("n0", "n2", "n3")
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	n[1].Hold(Write, "y")
	n[1].Crash()
	c.Pass(Lapse)
	c.Touch("y", n[2]) // so its lease is over
	n[2].Refused("x")
	n[1].Start().AwaitReady()
	n[2].Roll()
	n = c.Grow(n, "n3")
	c.OK(n[3].RemoveMember(c.Ctx, n[1].ID))
	n[3].Refused("x")
	c.OK(held.Unlock())
}

func progress(c *Cluster) {
	c.Steady("n1", "n2")
	n := c.Found(3)
	n[0].Hold(Write, "x")
	first := n[1].Queue(Write, "x")
	c.FallsSilent(n) // waiters don't poll

	n[0].Crash()
	c.Within(Lapse, func() { c.OK(first.Get().Unlock()) })
	c.Load("x", n[1], n[1], n[1], n[2]).Serves(n[1], n[2])
}

func noGhosts(c *Cluster) {
	c.Steady("n0", "n2")
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	c.Within(AtOnce, func() { Is(c, ErrOf(n[1].Take(c.After(AtOnce), Write, "x")), context.DeadlineExceeded) })
	c.OK(held.Unlock())
	c.Within(AtOnce, func() { held = n[2].Hold(Write, "x") })

	// This request is made, but its withdrawal gets nowhere.
	wait, cancel := context.WithCancel(c.Ctx)
	ghost := n[1].QueueUntil(wait, Write, "x")
	c.Pass(AtOnce)
	n[1].Isolate()
	c.OK(held.Unlock())
	c.Within(Lapse, func() { c.Touch("x", n[0]) })
	c.Eventually("it knows that it is cut off", func() bool { return !n[1].Status().Ready })
	cancel()
	Is(c, ghost.Wait(), context.Canceled, peerlock.ErrNoQuorum)
	if s := n[1].Status(); s.Held+s.Waiting != 0 {
		c.Errorf("%d calls are held and %d wait", s.Held, s.Waiting)
	}

	c.Net.Heal()
	c.Touch("x", n[1])
}

func tryLockTellsTheTruth(c *Cluster) {
	c.Steady("n1", "n2")
	n := c.Found(3)
	for range 5 {
		var tries []Waiter
		for _, member := range slices.Concat(n, n) {
			tries = append(tries, Spawn(c, func() (*peerlock.Lock, error) { return member.Take(c.Ctx, Try, "x") }))
		}
		c.Within(AtOnce, func() {
			tries = slices.DeleteFunc(tries, func(w Waiter) bool { return errors.Is(w.Wait(), peerlock.ErrLocked) })
		})
		if len(tries) != 1 {
			c.Fatalf("%d calls were not refused, want 1", len(tries))
		}
		// The next round starts while this release is still on its way.
		c.OK(tries[0].Get().Unlock())
	}

	n[0].Hold(Write, "x")
	n[0].Isolate()
	cutOff := Spawn(c, func() (*peerlock.Lock, error) { return n[0].Take(c.Ctx, Try, "y") })
	successor := Spawn(c, func() (*peerlock.Lock, error) { return n[1].Take(c.Ctx, Try, "x") })
	c.Within(Lapse, func() {
		c.Within(TTL, func() {
			// An algorithm that needs no message for this name may grant it under the lease.
			if err := cutOff.Wait(); err != nil {
				Is(c, err, peerlock.ErrNoQuorum)
			}
		})
		successor.Get()
	})
	c.Within(TTL, func() { Is(c, ErrOf(n[0].Take(c.Ctx, Try, "y")), peerlock.ErrNoQuorum) })
}

func oneLeader(c *Cluster) {
	c.Steady("app-2", "app-9")
	n := c.StartAll(c.Plan("app-2", "app-9", "app-10"))
	c.Agree(n[2], n...)

	low := n[0].Stand(nil) // which outranks those that don't stand
	incumbent := low.Win()
	high := n[2].Stand(nil)
	c.Pass(TTL)
	Equal(c, "the term", c.Agree(n[0], n...), incumbent.Number)
	low.Withdraw()
	first := high.Win()
	Equal(c, "the term", c.Agree(n[2], n...), first.Number)

	middle := n[1].Stand(nil)
	n[2].Isolate()
	c.Within(Lapse, func() { middle.Win() })
	Is(c, context.Cause(first.Ctx), peerlock.ErrLost)
	c.Net.Heal()
	middle.Withdraw()
	high.Win()
}

func cleanExit(c *Cluster) {
	c.Steady("n0")
	n := c.Found(3)
	held := n[0].Hold(Write, "x")
	local, remote := n[0].Queue(Write, "x"), n[1].Queue(Write, "x")
	closing := Spawn(c, func() (struct{}, error) { return struct{}{}, n[0].Close() })
	<-held.Context().Done()
	Is(c, held.Err(), peerlock.ErrClosed)
	Is(c, local.Wait(), peerlock.ErrClosed)
	c.Pass(TTL / 8)
	n[2].Refused("x")
	remote.StillWaits() // for the holder to wind up
	c.Within(AtOnce, func() {
		Is(c, held.Unlock(), peerlock.ErrClosed)
		closing.Get()
		remote.Get()
	})

	n[0].Start().AwaitReady()                    // so its store was released
	c.Within(TTL, func() { c.OK(n[1].Close()) }) // with a holder that never unlocks
	c.Within(AtOnce, func() { n[2].Hold(Write, "x") })

	n[0].Crash()
	c.Within(AtOnce, func() { c.OK(n[2].Close()) })
	for addr := range c.Net.Listeners() {
		c.Errorf("%s is still open", addr)
	}
}

func names(c *Cluster) {
	c.Steady("n0", "n1", "n2")
	n := c.Found(3)
	long := strings.Repeat("n", 1024)
	for _, m := range []Mode{Write, Read, Try} {
		for _, name := range []string{"", long + "n"} {
			Is(c, ErrOf(n[0].Take(c.Ctx, m, name)), peerlock.ErrInvalidName)
		}
	}

	distinct := []string{
		"a", "A", "a ", "a/", "a/b", "a\x00", "\x00", "\xff\xfe", "\u00e9", "e\u0301", long, long[1:] + "m",
	}
	var held []*peerlock.Lock
	for i, name := range distinct {
		held = append(held, n[i%3].Hold(Try, name))
	}
	for i, name := range distinct {
		n[(i+1)%3].Refused(name)
		c.OK(held[i].Unlock())
	}
	c.FallsSilent(n)
	for _, member := range n {
		c.Within(0, func() {
			c.Eventually(member.ID+" has no votes", func() bool { return member.Status().Votes == 0 })
		})
	}
}
