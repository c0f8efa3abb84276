package sqltest

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/peerlocktest"
)

// migrations returns the first few of three. The second is not safe to repeat, and stops halfway
// for as long as somebody has the advisory lock 1.
func migrations(count int) fstest.MapFS {
	files := make(fstest.MapFS)
	for i, statements := range []string{
		"CREATE TABLE accounts (balance bigint); INSERT INTO accounts VALUES (5);",
		"UPDATE accounts SET balance = balance * 100;\nSELECT pg_advisory_xact_lock(1);",
		"ALTER TABLE accounts RENAME balance TO cents;",
	}[:count] {
		files[string(rune('1'+i))+"_step.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + statements + "\n")}
	}
	return files
}

func TestGooseMigratesOnceThoughItsHolderIsCutOffHalfway(t *testing.T) {
	ttl := peerlock.WithTTL(2 * time.Second)
	t.Run("peers", func(t *testing.T) {
		each(t, []route{pgx}, func(t *testing.T, d database) {
			cutOffHalfway(t, d, peerlocktest.NewCluster(t, 3, ttl))
		})
	})
	t.Run("registry", func(t *testing.T) {
		each(t, []route{pgx}, func(t *testing.T, d database) {
			records := peerlock.WithRegistry(d.registryOn(d.openPool(0), "billing"))
			cutOffHalfway(t, d, peerlocktest.NewFleet(t, 3, ttl, records))
		})
	})
}

func cutOffHalfway(t *testing.T, d database, c *peerlocktest.Cluster) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	awaitSession := func(condition string) {
		testproc.Eventually(t, "a session with "+condition, func() bool {
			return scan[bool](t, d.admin,
				"SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND "+condition)
		})
	}
	must(t, migrate(ctx, c.Node(2), d.open(), migrations(1)))

	d.exec("SELECT pg_advisory_lock(1)")
	relayed, relay := d.relayed()
	db, first := relayed.open(), make(chan error, 1)
	go func() { first <- migrate(ctx, c.Node(0), db, migrations(3)) }()
	awaitSession("wait_event = 'advisory'")
	must(t, migrate(ctx, c.Node(2), d.open(), migrations(1))) // an old release does not wait

	relay.Set(testserver.Fault{Silent: true})
	d.exec("SELECT pg_advisory_unlock(1)")
	awaitSession("state = 'idle in transaction'")
	c.Isolate(0)
	must(t, migrate(ctx, c.Node(1), d.open(), migrations(3)))

	relay.Set(testserver.Fault{})
	c.Heal()
	if err := <-first; !errors.Is(err, peerlock.ErrLost) {
		t.Errorf("the first holder got %v", err)
	}
	must(t, migrate(ctx, c.Node(0), db, migrations(3)))
	cents := scan[int](t, d.admin, "SELECT cents FROM accounts")
	applied := scan[string](t, d.admin, "SELECT string_agg(version_id::text, ' ' ORDER BY id) FROM goose_db_version")
	if cents != 500 || applied != "0 1 2 3" {
		t.Errorf("%d cents, after the migrations %s", cents, applied)
	}
}

func TestTheManualHasTheGooseRecipe(t *testing.T) {
	source, err := os.ReadFile("goose_recipe_test.go")
	must(t, err)
	manual, err := os.ReadFile("../../../docs/jobs.md")
	must(t, err)
	_, recipe, _ := strings.Cut(string(source), "\n)\n\n")
	if !strings.Contains(string(manual), "```go\n"+recipe+"```") {
		t.Error("docs/jobs.md differs from goose_recipe_test.go")
	}
}
