package chaos

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testserver"
)

func registryLease() time.Duration { return 3 * ttl }

func TestRegistry(t *testing.T) {
	testserver.Getenv(t, "TEST_POSTGRES_BIN")
	eachAlgorithm(t, []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized}, func(c *cluster, rng *rand.Rand) {
		c.database = newDatabase(c)
		faults := slices.Concat(processFaults(c, rng), registryFaults(c, rng), networkFaults(c, rng))
		c.play(rng, faults, 2*registryLease())
	})
}

func registryFaults(c *cluster, rng *rand.Rand) []fault {
	db := c.database
	// split cuts some nodes off from the others, where the network allows that, and returns them.
	split := func(order []int) []int {
		n := 1 + rng.IntN(nodes-1)
		if c.net != nil {
			c.check(c.net.drop(100, between(order[:n], order[n:])))
		}
		return order[:n]
	}
	return []fault{
		{kind: "scale-in", inject: func(order []int) { c.end(syscall.SIGTERM, some(rng, order)...) }},
		{kind: "roll", inject: func(order []int) {
			for _, i := range order {
				c.end(syscall.SIGTERM, i)
				c.start(i)
				c.sleep(upTo(rng, ttl))
			}
		}},
		// The replicas die first, since one that is starved of answers may run on beside a new cluster.
		{kind: "registry-emptied", inject: func(order []int) {
			c.kill(membersIn(order)...)
			db.primary.SQL("DROP TABLE IF EXISTS peerlock_registry")
		}},
		{kind: "registry-down", inject: func(order []int) { db.set(order, testserver.Fault{Refusing: true}) }},
		{kind: "registry-slow", inject: func(order []int) { db.set(order, testserver.Fault{Delay: ttl / 10}) }},
		{kind: "registry-silent", inject: func(order []int) {
			db.set(some(rng, order), testserver.Fault{Silent: true})
		}},
		{kind: "answers-lost", inject: func(order []int) {
			db.set(some(rng, order), testserver.Fault{LosesAnswers: true})
		}},
		// The others must go on without them while they still run.
		{kind: "cut-off", inject: func(order []int) { db.set(split(order), testserver.Fault{Silent: true}) }},
	}
}
