package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/host/lifetime"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
)

// briefly is the context of a call that is not expected to finish.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// asNode returns the context of a node's calls, and the function that closes that node.
func asNode(t *testing.T) (ctx context.Context, closeNode func()) {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	ctx, closeNode = lifetime.Begin(ctx)
	t.Cleanup(cancel)
	t.Cleanup(closeNode)
	return ctx, closeNode
}

// renew reads the record and writes it again.
func renew(ctx context.Context, r registry.Registry) error {
	_, version, err := r.Get(ctx, "k")
	if err == nil {
		_, err = r.Swap(ctx, "k", version, nil)
	}
	return err
}

// occupy takes connections, as the program's own long queries would, until release is called.
func occupy(t *testing.T, db *sql.DB, count int) (release func()) {
	var conns []*sql.Conn
	release = func() {
		for _, conn := range conns {
			conn.Close()
		}
	}
	t.Cleanup(release)
	for range count {
		conn, err := db.Conn(t.Context())
		must(t, err)
		conns = append(conns, conn)
	}
	return release
}

func wantTimeout(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
}

func wantInUse(t *testing.T, db *sql.DB, want int) {
	t.Helper()
	if got := db.Stats().InUse; got != want {
		t.Fatalf("%d connections are in use, want %d", got, want)
	}
}

func TestNodesKeepOneConnectionUntilTheLastCloses(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		db := d.openPool(5)
		must(t, renew(t.Context(), d.registryOn(db, "billing")))
		wantInUse(t, db, 0) // No node would give it back.

		first, closeFirst := asNode(t)
		second, closeSecond := asNode(t)
		must(t, renew(first, d.registryOn(db, "billing")))
		must(t, renew(second, d.registryOn(db, "shipping")))
		wantInUse(t, db, 1)

		release := occupy(t, db, 4)
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() {
				if err := renew(first, d.registryOn(db, fmt.Sprint("cluster-", i))); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		release()

		closeFirst()
		wantInUse(t, db, 1)
		closeSecond()
		wantInUse(t, db, 0)
		must(t, renew(second, d.registryOn(db, "shipping")))
		wantInUse(t, db, 0)
	})
}

func TestAPoolsOnlyConnectionIsNotKept(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		db := d.openPool(1)
		node, _ := asNode(t)
		must(t, renew(node, d.registryOn(db, "billing")))
		wantInUse(t, db, 0)
	})
}

func TestTheKeptConnectionOutlastsItsHandleOnlyBriefly(t *testing.T) {
	t.Parallel()
	each(t, []route{pq}, func(t *testing.T, d database) {
		d, relay := d.relayed()
		db := d.openPool(5)
		r := d.registryOn(db, "billing")
		node, _ := asNode(t)
		must(t, renew(node, r))
		must(t, db.Close())
		must(t, renew(node, r))

		testproc.Eventually(t, "the connection to close", func() bool {
			time.Sleep(100 * time.Millisecond)
			return renew(node, r) != nil && relay.Open() == 0
		})
		wantError(t, renew(node, r), "database is closed")
	})
}

func TestAConnectionIsGivenBackAsItWas(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		query := `SELECT concat_ws(' ', pg_backend_pid(), current_setting('lock_timeout'),
			current_setting('idle_in_transaction_session_timeout'), current_setting('synchronous_commit'))`
		d.options = "synchronous_commit=local"
		if d.isMySQL() {
			query = `SELECT CONCAT_WS(' ', CONNECTION_ID(), @@innodb_lock_wait_timeout, @@lock_wait_timeout)`
			d.options = "innodb_lock_wait_timeout=7&lock_wait_timeout=8"
		}
		db := d.open()
		before := scan[string](t, db, query)
		r := d.registryOn(db, "billing")
		swap(t, r, "", "first")
		if _, err := r.Swap(t.Context(), "k", "", nil); !errors.Is(err, registry.ErrConflict) {
			t.Errorf("got %v, want a conflict", err)
		}
		if after := scan[string](t, db, query); after != before {
			t.Errorf("the session was %q, and is %q", before, after)
		}
	})
}

func TestAClosedConnectionCostsNoCall(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d, relay := d.relayed()
		db := d.openPool(5)
		r := d.registryOn(db, "billing")
		node, _ := asNode(t)
		must(t, renew(node, r))
		occupy(t, db, 4)()
		relay.Reset()
		must(t, renew(node, r))
	})
}

func TestSilentConnectionsCostOneCall(t *testing.T) {
	for _, size := range []int{1, 20} {
		t.Run(fmt.Sprint("pool of ", size), func(t *testing.T) {
			each(t, direct, func(t *testing.T, d database) {
				d, relay := d.relayed()
				db := d.openPool(size)
				r := d.registryOn(db, "billing")
				node, _ := asNode(t)
				must(t, renew(node, r))
				occupy(t, db, size-db.Stats().InUse)()
				relay.Mute()

				wantTimeout(t, renew(briefly(t), r))
				testproc.Eventually(t, "its connection to be discarded", func() bool { return db.Stats().InUse == 0 })
				must(t, renew(node, r))
			})
		})
	}
}

func TestCallsToASilentServerEndWithTheirContextAndLeaveLittle(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d, relay := d.relayed()
		db := d.openPool(0)
		r := d.registryOn(db, "billing")
		version := swap(t, r, "", "first")
		relay.Set(testserver.Fault{Silent: true})
		for range 12 {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			_, err := r.Swap(ctx, "k", version, nil)
			cancel()
			wantTimeout(t, err)
		}
		if open := db.Stats().OpenConnections; open > 8 {
			t.Errorf("%d connections wait for the server", open)
		}
		relay.Set(testserver.Fault{})
		expect(t, r, version, "first")
	})
}

// A member's jobs make up to four calls at once.
func TestCallsThatHangLeaveRoomForRenewals(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d, relay := d.relayed()
		db := d.openPool(0)
		r := d.registryOn(db, "billing")
		relay.Set(testserver.Fault{Silent: true})
		ctx, cancel := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		defer calls.Wait()
		defer cancel()
		for range 7 {
			calls.Go(func() { _, _, _ = r.Get(ctx, "k") })
		}
		testproc.Eventually(t, "all seven calls to have a connection", func() bool { return db.Stats().InUse == 7 })
	})
}

func TestConnectionsToAStandbyAreDiscarded(t *testing.T) {
	each(t, []route{pgx, pq}, func(t *testing.T, d database) {
		standby := d
		standby.variable = "TEST_POSTGRES_STANDBY"
		standby.awaitReplicated("SELECT 1")
		primary := d.addr()
		d, relay := d.relayed()
		db := d.openPool(5)
		r := d.registryOn(db, "billing")

		relay.Redirect(standby.addr())
		occupy(t, db, 5)()
		relay.Redirect(primary)
		node, _ := asNode(t)
		must(t, renew(node, r))
		if scan[bool](t, db, "SELECT pg_is_in_recovery()") {
			t.Error("the pool still has a connection to the standby")
		}
	})
}

// MySQL does not notice that a client has gone while it waits for a lock, and by default it
// waits for 50 s for a row and a year for a table.
func TestTheServerDoesNotWaitForLocksAfterACallHasEnded(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		waiting := "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'"
		if d.isMySQL() {
			waiting = "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND command <> 'Sleep'"
			d.exec("SET GLOBAL innodb_lock_wait_timeout = 1000") // so that only the registry's own limit is in time
			defer d.exec("SET GLOBAL innodb_lock_wait_timeout = DEFAULT")
		}
		r := d.registryOn(d.openPool(0), "billing")
		version := swap(t, r, "", "first")
		tx, err := d.open().Begin()
		must(t, err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.Exec("SELECT * FROM peerlock_registry FOR UPDATE")
		must(t, err)

		for range 3 {
			_, err := r.Swap(briefly(t), "k", version, nil)
			wantTimeout(t, err)
		}
		testproc.Eventually(t, "all but this query to end", func() bool { return scan[int](t, d.admin, waiting) == 1 })
		must(t, tx.Rollback())
		swap(t, r, version, "second")
	})
}

func TestAWriterThatFreezesDoesNotKeepItsRowLocked(t *testing.T) {
	t.Parallel()
	each(t, []route{pgx}, func(t *testing.T, d database) {
		r := d.registry()
		version := swap(t, r, "", "first")
		frozen, relay := d.relayed()

		// The write waits behind another, and gets the row once its answer can't arrive.
		tx, err := d.open().Begin()
		must(t, err)
		_, err = tx.Exec("SELECT * FROM peerlock_registry FOR UPDATE")
		must(t, err)
		writer := frozen.registry()
		go func() { _, _ = writer.Swap(t.Context(), "k", version, nil) }()
		testproc.Eventually(t, "the write to wait", func() bool {
			return scan[bool](t, d.admin, `SELECT count(*) > 0 FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event_type = 'Lock'`)
		})
		relay.Mute()
		must(t, tx.Rollback())
		swap(t, r, version, "second")
	})
}

func TestWritesAreSafeForStatementBasedReplication(t *testing.T) {
	each(t, []route{mySQL}, func(t *testing.T, d database) {
		d.options = "binlog_format=STATEMENT"
		db := d.open()
		const warnings = `SELECT sum_error_raised FROM performance_schema.events_errors_summary_global_by_error
			WHERE error_name = 'ER_BINLOG_UNSAFE_STATEMENT'`
		before := scan[int](t, d.admin, warnings)
		r := d.registryOn(db, "billing")
		swap(t, r, swap(t, r, "", "first"), "second")
		_, err := db.Exec("UPDATE peerlock_registry SET value = @@read_only")
		must(t, err)
		if unsafe := scan[int](t, d.admin, warnings) - before; unsafe != 1 {
			t.Errorf("%d writes were unsafe, want only this test's own", unsafe)
		}
	})
}
