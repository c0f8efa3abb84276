package sim

import (
	"flag"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/ring"
)

func init() {
	flag.Float64Var(&shardChance, "shards", shardChance, "the part of the seeds that have shards")
}

func TestSeedsWithShards(t *testing.T) {
	defer func(usual float64) { shardChance = usual }(shardChance)
	shardChance = 1
	for seed := range uint64(96) {
		if err := Explore(seed, nil).Err(); err != nil {
			t.Fatalf("with -shards 1, seed %d: %v", seed, err)
		}
	}
}

// crewOf has each node in turn join a group, so that the first is its planner and the second the deputy.
func (s script) crewOf(count int, nodes ...*Node) (c *Crew, workers []*Worker) {
	c = s.NewCrew()
	for _, n := range nodes {
		workers = append(workers, c.Join(n, count))
		s.await("the shares are even", c.Balanced)
	}
	s.Run(s.TTL)
	return c, workers
}

func TestAPlannedMoveTakesAFewRoundTrips(t *testing.T) {
	for leaver := range 3 {
		s, _ := newScript(t, "lin", 3)
		c, workers := s.crewOf(12, s.client(), s.client(), s.client())
		s.Delay = 10 * time.Millisecond
		start, before := s.Now(), c.Starts
		workers[leaver].Leave()
		s.await("the others have its shards", c.Balanced)
		trips := float64(s.Now()-start) / float64(2*s.Delay)
		t.Logf("when worker %d leaves, its shards idle for %.1f round trips", leaver, trips)
		s.expect("that takes under four round trips", trips < 4)
		s.expect("only its shards move", c.Starts-before == 4)
	}
}

// TestManyShards has every node call Run at the same instant. Time is simulated: a message takes 0.25 ms, a
// commit 0.5 to 1 ms, and computing takes none.
func TestManyShards(t *testing.T) {
	count, size := 500, 10
	if *scale {
		count, size = 16384, 200
	}
	s, _ := newScriptFor(t, Config{
		Members: 3, TTL: 5 * time.Second, Wire: true, Settings: view.Settings{VirtualNodes: ring.DefaultVirtualNodes},
	})
	s.Delay = 250 * time.Microsecond
	c, clients := s.NewCrew(), make([]*Node, size+1)
	for i := range clients {
		clients[i] = s.NewClient()
	}
	s.Settle()
	sent := func() (bytes int) {
		for _, n := range s.Nodes {
			bytes += n.BytesSent
		}
		return bytes
	}
	atRest := func() int {
		s.Run(2 * s.TTL)
		before := sent()
		s.Run(s.TTL)
		return (sent() - before) / int(s.TTL/time.Second)
	}
	measure := func(what string, limit time.Duration, change func()) {
		start, starts, bytes := s.Now(), c.Starts, sent()
		change()
		for s.Run(time.Millisecond); !c.Balanced() && s.Err() == nil; s.Run(time.Millisecond) {
			s.expect(what+" settles in time", s.Now()-start < limit)
		}
		t.Logf("%s: %v, %d starts, %d KB", what, s.Now()-start, c.Starts-starts, (sent()-bytes)/1000)
	}
	without := atRest()
	measure("the start", 10*time.Second, func() {
		for _, n := range clients[:size] {
			c.Join(n, count)
		}
	})
	with := atRest()
	t.Logf("at rest: %d bytes a second without shards, %d with", without, with)
	s.expect("shards add nothing at rest", with < without+without/20)
	measure("a join", 2*time.Second, func() { c.Join(clients[size], count) })
	measure("a leave", 2*time.Second, clients[0].Close)
	measure("a crash", s.TTL+time.Second, clients[1].Crash)
}

func TestAWorkerThatLosesItsLeaseEntersTheInterlockAgain(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	x, y := s.client(), s.client()
	c, old := s.crewOf(2, x)
	c.WindUp = func() time.Duration { return 4 * s.TTL } // so that it always has a function
	next := c.Join(y, 3)
	x.Pause(2 * s.TTL)
	s.await("the other count takes over", func() bool { return next.Owned() == 3 })
	s.Run(2 * s.TTL)
	next.Leave()
	s.expect("the first count takes over again", s.Until(6*s.TTL, func() bool { return old[0].Owned() == 2 }))
}
