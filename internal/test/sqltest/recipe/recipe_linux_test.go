package recipes_test

// The other file here is a link to the recipe, so this runs the code that users copy.

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"regexp"
	"testing"
	"testing/synctest"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/peerlocktest"
)

func TestRecipeFencedSQL(t *testing.T) {
	dsn := testserver.Getenv(t, "TEST_POSTGRES")
	source, err := os.ReadFile("sql_linux_test.go")
	if err != nil {
		t.Fatal(err)
	}
	create := regexp.MustCompile(`CREATE TABLE .*`).Find(source)
	for _, a := range testcluster.Algorithms {
		t.Run(a.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The table lasts as long as the one connection.
				db, err := sql.Open("pgx", dsn+"&search_path=pg_temp")
				if err != nil {
					t.Fatal(err)
				}
				defer db.Close()
				db.SetMaxOpenConns(1)
				if _, err := db.Exec(string(create) + `; INSERT INTO accounts VALUES ('alice', 100)`); err != nil {
					t.Fatal(err)
				}
				lateWriteIsRefused(t, db, peerlocktest.NewCluster(t, 3, peerlock.WithAlgorithm(a)))
			})
		})
	}
}

func lateWriteIsRefused(t *testing.T, db *sql.DB, c *peerlocktest.Cluster) {
	var first int64
	// It ignores the lock's context, as a statement already on its way does.
	update := func(node int, compute func(int64) int64) error {
		return c.Node(node).Do(t.Context(), "account/alice", func(_ context.Context, token int64) error {
			if first == 0 {
				first = token
			}
			return updateBalance(t.Context(), db, "alice", token, compute)
		})
	}
	late := update(0, func(balance int64) int64 {
		c.Isolate(0)
		if err := update(1, func(balance int64) int64 { return balance + 10 }); err != nil {
			t.Error(err)
		}
		return balance + 1
	})
	again := updateBalance(t.Context(), db, "alice", first, func(int64) int64 { return 0 })
	var balance int64
	if err := db.QueryRow(`SELECT balance FROM accounts`).Scan(&balance); err != nil {
		t.Fatal(err)
	}
	if !errors.Is(late, errFencedOff) || !errors.Is(again, errFencedOff) || balance != 110 {
		t.Errorf("the late write returned %v and a late read %v, and they left %d", late, again, balance)
	}
}
