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
func registryGrace() time.Duration { return 3 * ttl }

func TestRegistry(t *testing.T) {
	testserver.Getenv(t, "TEST_POSTGRES_BIN")
	eachAlgorithm(t, []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized}, func(c *cluster, rng *rand.Rand) {
		c.database = newDatabase(c)
		faults := slices.Concat(processFaults(c, rng), registryFaults(c, rng), backupFaults(c, rng),
			networkFaults(c, rng))
		// Some faults last long enough for a new generation to be founded.
		c.play(rng, faults, 3*(registryLease()+registryGrace())/2)
	})
}

// backupFaults restore the database, in place or beside itself.
func backupFaults(c *cluster, rng *rand.Rand) []fault {
	db := c.database
	// restartOnCopy is safe while a majority of the cluster can tell its replicas that they are on a copy.
	restartOnCopy := func(movers ...int) {
		c.end(syscall.SIGTERM, movers...)
		db.connect(movers, db.spare)
		for _, i := range movers {
			c.start(i)
		}
	}
	prepareCopy := func() {
		c.awaitReady()
		c.awaitProgress()
	}
	return []fault{
		// The backup is seconds old, or from before all the faults since the last of this kind.
		{kind: "registry-restored", prepare: func() {
			if db.backup == "" || rng.IntN(2) == 0 {
				db.backup = db.primary.Dump()
			}
		}, inject: func([]int) { db.primary.Restore(db.backup) }},
		// As with staging on a dump. They then come back to the real one.
		{kind: "registry-copied", prepare: prepareCopy, alone: true, inject: func(order []int) {
			movers := order[:1+rng.IntN(2)]
			db.copyToSpare()
			restartOnCopy(movers...)
			c.undo = append(c.undo, func() { db.connect(movers, db.primary) })
		}},
		// A rolling deploy changes the URL, and pays no heed to readiness.
		{kind: "registry-moved", prepare: prepareCopy, alone: true, inject: func(order []int) {
			first := membersIn(order)[0]
			db.copyToSpare()
			restartOnCopy(first)
			db.awaitSeenThrough()
			for _, i := range slices.DeleteFunc(slices.Clone(order), func(i int) bool { return i == first }) {
				c.sleep(ttl + upTo(rng, ttl))
				restartOnCopy(i)
			}
			db.primary, db.spare = db.spare, db.primary
		}},
	}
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
		// The standby lacks the last writes, and there is no primary for a while.
		{kind: "lagging-failover", prepare: func() { db.addStandby(false) }, inject: func(order []int) {
			db.cutOffStandby()
			c.sleep(upTo(rng, registryLease()))
			db.primary.Destroy()
			c.sleep(upTo(rng, registryLease()))
			db.promote(order)
		}},
		// The old primary runs on for the other nodes, and shows writes that it can't acknowledge.
		{kind: "synchronous-failover", prepare: func() { db.addStandby(true) }, inject: func(order []int) {
			db.cutOffStandby()
			db.promote(split(order))
		}},
		// The others must go on without them while they still run.
		{kind: "cut-off", inject: func(order []int) { db.set(split(order), testserver.Fault{Silent: true}) }},
	}
}
