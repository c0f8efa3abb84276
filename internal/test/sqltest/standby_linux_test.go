package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
)

func connect(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// cancelCommits cancels those that wait for a standby, as an administrator might, and counts them.
func cancelCommits(t *testing.T, admin *sql.DB) int {
	const query = "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	return scan[int](t, admin, query)
}

func TestASwapThatNoSynchronousStandbyHasFails(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	standby := primary.Standby()
	primary.SetSynchronous(true)
	primary.SQL("CREATE USER app PASSWORD '" + primary.Password + "'; GRANT CREATE ON SCHEMA public TO app")
	admin := connect(t, "pgx", primary.URL(primary.Addr))
	app := strings.Replace(primary.URL(primary.Addr), "//postgres:", "//app:", 1)

	// cutOff runs a swap while the standby hears nothing, and does something meanwhile.
	cutOff := func(t *testing.T, db *sql.DB, meanwhile func(giveUp func(), ended <-chan struct{})) {
		r := registry.Postgres(db, "billing")
		must(t, renew(t.Context(), r))
		standby.Upstream.Set(testserver.Fault{Silent: true})
		defer standby.Upstream.Set(testserver.Fault{})

		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		var err error
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			err = renew(ctx, r)
		}()
		meanwhile(giveUp, ended)
		<-ended
		if err == nil || errors.Is(err, registry.ErrConflict) {
			t.Errorf("the swap returned %v", err)
		}
	}
	waits := "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	awaitCommit := func(t *testing.T) {
		testproc.Eventually(t, "a commit to wait", func() bool { return scan[bool](t, admin, waits) })
	}

	for _, driver := range []string{"pgx", "postgres"} {
		t.Run(driver+"/its caller gives up, under synchronous_commit=off", func(t *testing.T) {
			cutOff(t, connect(t, driver, app+"&synchronous_commit=off"), func(giveUp func(), _ <-chan struct{}) {
				awaitCommit(t)
				giveUp()
			})
		})
		t.Run(driver+"/an administrator cancels it", func(t *testing.T) {
			cutOff(t, connect(t, driver, app), func(giveUp func(), ended <-chan struct{}) {
				testproc.Eventually(t, "a commit to cancel", func() bool { return cancelCommits(t, admin) > 0 })
				select {
				case <-ended:
				case <-time.After(500 * time.Millisecond):
					giveUp()
				}
			})
		})
	}

	primary.SQL("GRANT pg_read_all_stats TO app")
	for _, driver := range []string{"pgx", "postgres"} {
		t.Run(driver+"/every commit is cancelled", func(t *testing.T) {
			cutOff(t, connect(t, driver, app), func(_ func(), ended <-chan struct{}) {
				testproc.Eventually(t, "the swap to end", func() bool {
					cancelCommits(t, admin)
					select {
					case <-ended:
						return true
					default:
						return false
					}
				})
			})
		})
	}
}
