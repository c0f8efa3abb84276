package chaos

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
)

var (
	duration = flag.Duration("duration", 0, "how long to go on injecting faults; every kind is injected at least once")
	seed     = flag.Uint64("seed", 1, "picks the election, the faults and the workload")
	backend  = flag.String("backend", "", "lin, centralized, ricart-agrawala or token-ring (default all)")
	keep     = flag.Bool("keep", false, "keep the history and logs even if the run passes")
)

var ttl = 600 * time.Millisecond

func init() { flag.DurationVar(&ttl, "ttl", ttl, "the TTL, by which all faults and holds are timed") }

func TestChaos(t *testing.T) {
	algorithms := []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized, peerlock.RicartAgrawala, peerlock.TokenRing}
	eachAlgorithm(t, algorithms, func(c *cluster, rng *rand.Rand) {
		c.play(rng, slices.Concat(processFaults(c, rng), memberFaults(c, rng), networkFaults(c, rng)), 5*ttl/2)
	})
}

// eachAlgorithm gives run a cluster for each, or for the one that the flag names.
func eachAlgorithm(t *testing.T, algorithms []peerlock.Algorithm, run func(*cluster, *rand.Rand)) {
	t.Parallel()
	elections := []peerlock.Election{peerlock.Bully, peerlock.Ring, peerlock.RingMax, peerlock.ChangRoberts}
	if *backend != "" {
		algorithms = algorithms[:1]
		if err := algorithms[0].UnmarshalText([]byte(*backend)); err != nil {
			t.Fatal(err)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	for _, algorithm := range algorithms {
		t.Run(algorithm.String(), func(t *testing.T) {
			t.Parallel()
			rng := seeded(*seed, uint64(algorithm))
			election := elections[(*seed+uint64(algorithm))%uint64(len(elections))]
			t.Logf("seed %d, election %v, TTL %v", *seed, election, ttl)
			run(newCluster(ctx, t, nodeConfig{Algorithm: algorithm, Election: election, Seed: rng.Uint64()}), rng)
		})
	}
}

// play injects faults that last up to longest, and checks the outcome.
func (c *cluster) play(rng *rand.Rand, kinds []fault, longest time.Duration) {
	injected := map[string]int{}
	// Safety is checked even if progress fails.
	defer func() {
		c.killAll()
		began := time.Now()
		overlap, illegal := checkOverlap(c.history), checkLinearizable(c.history, testproc.Patience)
		c.check(errors.Join(context.Cause(c.ctx), overlap, illegal))
		c.t.Logf("in %v, checked %s", time.Since(began).Round(time.Millisecond), describe(c.history))
		c.t.Log(tableRow(c.config.Algorithm, injected, c.history))
	}()

	c.heal()
	c.awaitReady()
	injectFaults(c, rng, kinds, longest, injected)
	healed := time.Now()
	c.regroup()
	c.awaitProgress()
	c.t.Logf("faults: %v; then every node held every name within %v",
		injected, time.Since(healed).Round(time.Millisecond))
}
