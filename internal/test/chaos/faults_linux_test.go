package chaos

import (
	"context"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A fault strikes the first of the nodes in order, or the first few.
type fault struct {
	kind    string
	prepare func() // if set, brings the cluster to the state that the fault needs
	inject  func(order []int)
	alone   bool // no node may be killed or stopped beside it
}

func few(rng *rand.Rand) int { return 1 + rng.IntN(3) }

func membersIn(order []int) []int { return slices.DeleteFunc(slices.Clone(order), isClient) }

// some returns the first nodes: one at least, and perhaps all.
func some(rng *rand.Rand, order []int) []int { return order[:1+rng.IntN(len(order))] }

// processFaults has kill and stop first, where injectFaults looks for them.
func processFaults(c *cluster, rng *rand.Rand) []fault {
	return []fault{
		{kind: "kill", inject: func(order []int) { c.kill(order[:few(rng)]...) }},
		{kind: "stop", inject: func(order []int) {
			for _, i := range order[:few(rng)] {
				c.signal(i, syscall.SIGSTOP)
			}
		}},
		{kind: "starve", inject: func(order []int) { c.starve(some(rng, order), upTo(rng, ttl/2)) }},
		{kind: "kill-all", alone: true, inject: func([]int) { c.killAll() }},
	}
}

// networkFaults returns none on loopback.
func networkFaults(c *cluster, rng *rand.Rand) []fault {
	if c.net == nil {
		return nil
	}
	return []fault{
		{kind: "partition", inject: func(order []int) {
			n := few(rng)
			c.check(c.net.drop(100, between(order[:n], order[n:])))
		}},
		{kind: "one-way", inject: func(order []int) {
			n := 1 + rng.IntN(nodes-1)
			c.check(c.net.drop(100, links(order[:n], order[n:])))
		}},
		// The fourth node still reaches both sides.
		{kind: "partial", inject: func(order []int) { c.check(c.net.drop(100, between(order[:few(rng)], order[4:]))) }},
		{kind: "loss", inject: func(order []int) { c.check(c.net.drop(5+rng.IntN(35), links(order, order))) }},
		// The lowest rates can't even carry the heartbeats.
		{kind: "slow-link", inject: func(order []int) { c.check(c.net.limit(16<<rng.IntN(6), some(rng, order))) }},
		// A frame takes up to a quarter of a TTL. The jitter lets some overtake others.
		{kind: "latency", inject: func(order []int) {
			far, latency := some(rng, order), ttl/5>>rng.IntN(4)
			c.check(c.net.delay(func(from int) time.Duration {
				if !slices.Contains(far, from) {
					return 0
				}
				return latency + rand.N(latency/4)
			}))
		}},
	}
}

// starve lets nodes run for only a few milliseconds after each pause, as a container does that has used up its
// share of the processor. It lasts until heal.
func (c *cluster) starve(victims []int, pause time.Duration) {
	var starved []*os.Process
	for _, i := range victims {
		if p := c.procs[i]; p != nil {
			starved = append(starved, p.Cmd.Process)
		}
	}
	signalAll := func(sig syscall.Signal) {
		for _, p := range starved {
			_ = p.Signal(sig) // another fault may have killed it
		}
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var throttle sync.WaitGroup
	throttle.Go(func() {
		for ctx.Err() == nil {
			signalAll(syscall.SIGSTOP)
			time.Sleep(pause)
			signalAll(syscall.SIGCONT)
			time.Sleep(time.Millisecond + rand.N(4*time.Millisecond))
		}
	})
	c.undo = append(c.undo, cancel, throttle.Wait)
}

func links(from, to []int) (all []link) {
	for _, i := range from {
		for _, j := range to {
			if i != j {
				all = append(all, link{i, j})
			}
		}
	}
	return all
}

func between(a, b []int) []link { return append(links(a, b), links(b, a)...) }

// injectFaults injects every kind of fault in a random order, again and again, and
// counts them in injected. Some faults outlast a lease, and some strike during the recovery
// from the last. It leaves the cluster healed.
func injectFaults(c *cluster, rng *rand.Rand, kinds []fault, longest time.Duration, injected map[string]int) {
	file := c.log("faults")
	defer file.Close()
	journal := log.New(file, "", log.LstdFlags)
	inject := func(f fault, order []int) {
		journal.Println(int64(now()), f.kind, order)
		f.inject(order)
		injected[f.kind]++
	}
	for end := now() + *duration; ; {
		for _, k := range rng.Perm(len(kinds)) {
			if now() >= end && len(injected) == len(kinds) {
				return
			}
			if kinds[k].prepare != nil {
				kinds[k].prepare()
			}
			c.sleep(upTo(rng, 3*ttl))
			order := rng.Perm(nodes)
			if rng.IntN(4) > 0 {
				c.aim(order)
			}
			inject(kinds[k], order)
			if rng.IntN(3) == 0 && !kinds[k].alone {
				// Other nodes are killed or stopped as well, which may leave no majority.
				slices.Reverse(order)
				inject(kinds[rng.IntN(2)], order)
			}
			c.sleep(upTo(rng, longest))
			c.heal()
			journal.Println(int64(now()), "healed")
		}
	}
}
