package chaos

import (
	cryptorand "crypto/rand"
	"database/sql"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func registryLease() time.Duration { return 3 * ttl }

func TestRegistry(t *testing.T) {
	postgres := os.Getenv("TEST_POSTGRES")
	if postgres == "" {
		stop := t.Skip
		if os.Getenv("TEST_SERVERS_REQUIRED") != "" {
			stop = t.Fatal
		}
		stop("TEST_POSTGRES is not set: run this test under .ci/servers")
	}
	eachAlgorithm(t, []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized}, func(c *cluster, rng *rand.Rand) {
		c.config.Cluster = cryptorand.Text()
		for _, h := range c.hosts {
			r, err := newRelay(c.t, h, postgres)
			c.check(err)
			c.relays = append(c.relays, r)
		}
		db, err := sql.Open("pgx", postgres)
		c.check(err)
		defer db.Close()
		c.play(rng, slices.Concat(processFaults(c, rng), registryFaults(c, rng, db), networkFaults(c, rng)), 2*registryLease())
	})
}

func registryFaults(c *cluster, rng *rand.Rand, db *sql.DB) []fault {
	set := func(replicas []int, s relayState) {
		for _, i := range replicas {
			c.relays[i].set(s)
		}
	}
	all := []fault{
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
			_, err := db.ExecContext(c.ctx, "DELETE FROM peerlock_registry WHERE cluster = $1", c.config.Cluster)
			c.check(err)
		}},
		{kind: "registry-down", inject: func(order []int) { set(order, refusing) }},
		{kind: "registry-slow", inject: func(order []int) { set(order, slow) }},
		{kind: "registry-silent", inject: func(order []int) { set(some(rng, order), silent) }},
		{kind: "answers-lost", inject: func(order []int) { set(some(rng, order), losingAnswers) }},
	}
	if c.net == nil {
		return all
	}
	// The others must take their slots while they still run.
	return append(all, fault{kind: "cut-off", inject: func(order []int) {
		n := 1 + rng.IntN(nodes-1)
		c.check(c.net.drop(100, between(order[:n], order[n:])))
		set(order[:n], silent)
	}})
}
