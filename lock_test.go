package peerlock_test

// This file is the contract: the ten promises, for every algorithm and election.
// cases_test.go goes on with what is known to go wrong in other lock libraries, and
// the cluster*_test.go files are the harness, which audits every lock and term for
// a second holder or a falling token.

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/peerlock/peerlock"
)

// A backend is an algorithm, and the ways in which it may differ from the rest.
type backend struct {
	peerlock.Algorithm
	clientsLock bool
	needsNoOne  bool // a silent member delays no name
}

// One more row puts an algorithm or an election under every test.
var (
	backends = []backend{
		{Algorithm: peerlock.Lin, clientsLock: true, needsNoOne: true},
		{Algorithm: peerlock.Centralized, clientsLock: true},
		{Algorithm: peerlock.RicartAgrawala},
		{Algorithm: peerlock.TokenRing},
	}
	elections = []peerlock.Election{peerlock.Bully, peerlock.Ring, peerlock.RingMax, peerlock.ChangRoberts}

	lin = backends[0]
)

var promises = []struct {
	name string
	test func(*cluster)
}{
	{"OneHolder", oneHolder},
	{"Fencing", fencing},
	{"HolderHearsFirst", holderHearsFirst},
	{"HolderKeepsItsLock", holderKeepsItsLock},
	{"Progress", progress},
	{"NoGhosts", noGhosts},
	{"TryLockTellsTheTruth", tryLockTellsTheTruth},
	{"OneLeader", oneLeader},
	{"CleanExit", cleanExit},
	{"Names", names},
}

func TestPromises(t *testing.T) {
	for _, p := range promises {
		for _, e := range elections {
			t.Run(p.name+"/"+e.String(), func(t *testing.T) { eachBackend(t, p.test, peerlock.WithElection(e)) })
		}
	}
}

func TestPromisesOverTCP(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	slots := make(chan struct{}, 4)
	for _, p := range promises {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(p.name, func(t *testing.T) { eachBackendOverTCP(t, p.test) })
		})
	}
	all.Wait()
}

func oneHolder(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	is(c, errOf(n[0].take(c.after(atOnce), write, "x")), context.DeadlineExceeded) // not re-entrant
	work := c.load("x", n[0], n[0], n[1], n[2])
	work.add(read, n[1], n[2])

	n[0].isolate()
	work.serves(n[1], n[2])
	is(c, held.Err(), peerlock.ErrLost)
	c.net.heal()
	work.serves(n...)

	n[1].start()
	work.serves(n...)
	n[2].wipe().start()
	work.serves(n...)
}

func fencing(c *cluster) {
	n := c.found(3)
	c.touch("x", n[2], n[0], n[0], n[1])
	reader, first := n[2].hold(read, "x"), n[0].lead(nil).win()

	for _, member := range n {
		member.Crash()
	}
	c.startAll(n)
	writer, second := n[1].hold(write, "x"), n[0].lead(nil).win()
	if reader.Token() <= 0 || writer.Token() <= reader.Token() || first.number <= 0 || second.number <= first.number {
		c.Errorf("a restart took the token from %d to %d, and the term from %d to %d", reader.Token(), writer.Token(), first.number, second.number)
	}
}

func holderHearsFirst(c *cluster) {
	n := c.found(3)
	wait, cancel := context.WithCancel(c.ctx)
	held, err := n[0].take(wait, write, "x")
	c.ok(err)
	done := held.Context().Done() // unlike Err, it reads no clock
	cancel()
	next := n[1].queue(write, "x")
	equal(c, "the lock ended with the call's context", isClosed(done), false)

	n[0].isolate()
	next.get()
	equal(c, "the holder had heard", isClosed(done), true)
	is(c, context.Cause(held.Context()), peerlock.ErrLost)
	is(c, held.Unlock(), peerlock.ErrLost)
	equal(c, "losses", n[0].Status().Losses, 1)
}

func holderKeepsItsLock(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	n[1].Crash()
	c.pass(lapse)
	n[2].refused("x")
	n[1].start().ready()
	n[2].roll()
	n = c.grow(n, "n3")
	c.ok(n[3].RemoveMember(c.ctx, n[1].id))
	n[3].refused("x")
	c.ok(held.Unlock())
}

func progress(c *cluster) {
	n := c.found(3)
	n[0].hold(write, "x")
	first := n[1].queue(write, "x")
	c.fallsSilent(n) // waiters don't poll

	n[0].Crash()
	c.within(lapse, func() { c.ok(first.get().Unlock()) })
	c.load("x", n[1], n[1], n[1], n[2]).serves(n[1], n[2])
}

func noGhosts(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	c.within(atOnce, func() { is(c, errOf(n[1].take(c.after(atOnce), write, "x")), context.DeadlineExceeded) })
	c.ok(held.Unlock())
	c.within(atOnce, func() { held = n[2].hold(write, "x") })

	// This request is made, but its withdrawal gets nowhere.
	wait, cancel := context.WithCancel(c.ctx)
	ghost := spawn(c, func() (*peerlock.Lock, error) { return n[1].take(wait, write, "x") })
	c.pass(atOnce)
	n[1].isolate()
	c.ok(held.Unlock())
	c.within(lapse, func() { c.touch("x", n[0]) })
	c.eventually("it knows that it is cut off", func() bool { return !n[1].Status().Ready })
	cancel()
	is(c, ghost.wait(), context.Canceled, peerlock.ErrNoQuorum)
	if s := n[1].Status(); s.Held+s.Waiting != 0 {
		c.Errorf("%d calls are held and %d wait", s.Held, s.Waiting)
	}

	c.net.heal()
	c.touch("x", n[1])
}

func tryLockTellsTheTruth(c *cluster) {
	n := c.found(3)
	for range 5 {
		var tries []waiter
		for _, member := range slices.Concat(n, n) {
			tries = append(tries, spawn(c, func() (*peerlock.Lock, error) { return member.take(c.ctx, try, "x") }))
		}
		c.within(atOnce, func() {
			tries = slices.DeleteFunc(tries, func(w waiter) bool { return errors.Is(w.wait(), peerlock.ErrLocked) })
		})
		if len(tries) != 1 {
			c.Fatalf("%d calls were not refused, want 1", len(tries))
		}
		// The next round starts while this release is still on its way.
		c.ok(tries[0].get().Unlock())
	}

	n[0].hold(write, "x")
	n[0].isolate()
	cutOff := spawn(c, func() (*peerlock.Lock, error) { return n[0].take(c.ctx, try, "y") })
	successor := spawn(c, func() (*peerlock.Lock, error) { return n[1].take(c.ctx, try, "x") })
	c.within(lapse, func() {
		c.within(ttl, func() {
			// An algorithm that needs no message for this name may grant it under the lease.
			if err := cutOff.wait(); err != nil {
				is(c, err, peerlock.ErrNoQuorum)
			}
		})
		successor.get()
	})
	c.within(ttl, func() { is(c, errOf(n[0].take(c.ctx, try, "y")), peerlock.ErrNoQuorum) })
}

func oneLeader(c *cluster) {
	n := c.startAll(c.plan("app-2", "app-9", "app-10"))
	c.agree(n[2], n...)

	low := n[0].lead(nil) // which outranks those that don't stand
	low.win()
	middle := n[1].lead(nil)
	middle.win()
	high := n[2].lead(nil)
	first := high.win()
	equal(c, "the term", c.agree(n[2], n...), first.number)

	n[2].isolate()
	c.within(lapse, func() { middle.win() })
	is(c, context.Cause(first.ctx), peerlock.ErrLost)
	c.net.heal()
	high.win()
}

func cleanExit(c *cluster) {
	n := c.found(3)
	held := n[0].hold(write, "x")
	local, remote := n[0].queue(write, "x"), n[1].queue(write, "x")
	closing := spawn(c, func() (struct{}, error) { return struct{}{}, n[0].Close() })
	<-held.Context().Done()
	is(c, held.Err(), peerlock.ErrClosed)
	is(c, local.wait(), peerlock.ErrClosed)
	c.pass(ttl / 8)
	remote.stillWaits() // for the holder to wind up
	c.within(atOnce, func() {
		is(c, held.Unlock(), peerlock.ErrClosed)
		closing.get()
		remote.get()
	})

	n[0].start().ready()                         // so its store was released
	c.within(ttl, func() { c.ok(n[1].Close()) }) // with a holder that never unlocks
	c.within(atOnce, func() { n[2].hold(write, "x") })

	n[0].Crash()
	c.within(atOnce, func() { c.ok(n[2].Close()) })
	c.net.names.Range(func(addr, _ any) bool {
		c.Errorf("%s is still open", addr)
		return true
	})
}

func names(c *cluster) {
	n := c.found(3)
	long := strings.Repeat("n", 1024)
	for _, m := range []mode{write, read, try} {
		for _, name := range []string{"", long + "n"} {
			is(c, errOf(n[0].take(c.ctx, m, name)), peerlock.ErrInvalidName)
		}
	}

	distinct := []string{"a", "A", "a ", "a/", "a/b", "a\x00", "\x00", "\xff\xfe", "\u00e9", "e\u0301", long, long[1:] + "m"}
	var held []*peerlock.Lock
	for i, name := range distinct {
		held = append(held, n[i%3].hold(try, name))
	}
	for i, name := range distinct {
		n[(i+1)%3].refused(name)
		c.ok(held[i].Unlock())
	}
	c.fallsSilent(n)
	for _, member := range n {
		equal(c, "votes at "+member.id, member.Status().Votes, 0)
	}
}
