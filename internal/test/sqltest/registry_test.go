package sqltest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/registry/registrytest"
)

func swap(t *testing.T, r registry.Registry, version, value string) string {
	t.Helper()
	next, err := r.Swap(t.Context(), "k", version, []byte(value))
	must(t, err)
	return next
}

func expect(t *testing.T, r registry.Registry, version, value string) {
	t.Helper()
	if got, current, err := r.Get(t.Context(), "k"); err != nil || current != version || string(got) != value {
		t.Fatalf("got %q, %q, %v, want %q, %q", got, current, err, value, version)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	failed := err != nil && !errors.Is(err, registry.ErrConflict)
	if !failed || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v, want %q and no password", err, want)
	}
}

// refuses checks that a read, a creation and an update all fail with these words.
func refuses(t *testing.T, r registry.Registry, version, want string) {
	t.Helper()
	_, _, err := r.Get(t.Context(), "k")
	wantError(t, err, want)
	_, err = r.Swap(t.Context(), "new", "", nil)
	wantError(t, err, want)
	_, err = r.Swap(t.Context(), "k", version, nil)
	wantError(t, err, want)
}

func conforms(t *testing.T, d database) {
	must(t, registrytest.Check(t.Context(), d.registry, func() error {
		_, err := d.admin.Exec("DROP TABLE peerlock_registry")
		return err
	}))
}

func TestConformance(t *testing.T) { each(t, all, conforms) }

func TestConformanceAtEachIsolationLevel(t *testing.T) {
	for _, level := range []string{"READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"} {
		t.Run(level, func(t *testing.T) {
			each(t, []route{pgx, mariaDB, mySQL}, func(t *testing.T, d database) { conforms(t, d.isolated(level)) })
		})
	}
}

func TestManyReplicasStartAtOnce(t *testing.T) {
	each(t, append([]route{pgxPooled}, direct...), func(t *testing.T, d database) {
		var connected, done sync.WaitGroup
		var winners atomic.Int32
		connected.Add(200)
		for i := range 200 {
			db := d.open()
			done.Go(func() {
				err := db.Ping()
				connected.Done()
				connected.Wait()
				r := d.registryOn(db, "billing")
				if err == nil && i%2 == 0 {
					_, _, err = r.Get(t.Context(), "k")
				}
				if err == nil {
					_, err = r.Swap(t.Context(), "k", "", nil)
				}
				if err == nil {
					winners.Add(1)
				} else if !errors.Is(err, registry.ErrConflict) {
					t.Error(err)
				}
			})
		}
		if done.Wait(); winners.Load() != 1 {
			t.Errorf("%d replicas made the record", winners.Load())
		}
	})
}

func TestClustersAreApart(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		versions := map[string]string{}
		long := strings.Repeat("b", 127)
		for _, cluster := range []string{"billing", "Billing", "billing/eu", long + "1", long + "2"} {
			versions[cluster] = swap(t, d.registryOn(d.admin, cluster), "", cluster)
		}
		for cluster, version := range versions {
			expect(t, d.registryOn(d.admin, cluster), version, cluster)
		}
		refuses(t, d.registryOn(d.admin, "billing "), "v", "no spaces")
	})
}

// documented returns the statements in the documentation of the database's constructor.
func documented(d database) (create, grant string) {
	file := "../../../registry/postgres.go"
	if d.isMySQL() {
		file = "../../../registry/mysql.go"
	}
	source, err := os.ReadFile(file)
	must(d.t, err)
	block := strings.Join(regexp.MustCompile(`(?m)^//\t.*`).FindAllString(string(source), -1), "")
	statements := strings.Split(strings.ReplaceAll(block, "//", ""), ";")
	return statements[0], strings.Replace(statements[1], "TO app", "TO "+d.user, 1)
}

func TestAReadMakesNoTable(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		expect(t, d.registry(), "", "")
		if _, err := d.admin.Exec("SELECT * FROM peerlock_registry"); err == nil {
			t.Error("the table exists")
		}
	})
}

func TestTheDocumentedRightsAreEnoughAndNeeded(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d = d.newUser()
		const fix = "GRANT SELECT, INSERT, UPDATE ON peerlock_registry to this user, and CREATE"
		r := d.registry()
		_, err := r.Swap(t.Context(), "k", "", nil)
		wantError(t, err, fix)
		create, grant := documented(d)
		d.exec(create)
		refuses(t, r, "v", fix)
		d.exec(grant)
		must(t, registrytest.Check(t.Context(), d.registry, func() error {
			_, err := d.admin.Exec("DELETE FROM peerlock_registry")
			return err
		}))

		version := swap(t, r, "", "first")
		d.exec("REVOKE UPDATE ON peerlock_registry FROM " + d.user)
		_, err = d.registry().Swap(t.Context(), "k", version, nil)
		wantError(t, err, fix)

		d.password = "hunter3"
		refuses(t, d.registry(), version, "check the user and password")
	})
}

func TestABadConnectionStringIsNotQuoted(t *testing.T) {
	each(t, []route{pgx, pq}, func(t *testing.T, d database) {
		u, err := url.Parse(d.dsn())
		must(t, err)
		for _, dsn := range []string{
			"postgres://app:hunter%zz@" + u.Host,
			"host=127.0.0.1 port=" + u.Port() + " password=a hunter2",
		} {
			db, err := sql.Open(d.driver, dsn)
			if err != nil {
				continue // The registry never sees this one.
			}
			refuses(t, d.registryOn(db, "billing"), "v", "check the connection string")
			db.Close()
		}
	})
}

func TestAStandbyIsRefused(t *testing.T) {
	each(t, []route{pgx, pq}, func(t *testing.T, d database) {
		standby := d
		standby.variable = "TEST_POSTGRES_STANDBY"
		standby.awaitReplicated("SELECT 1")
		refuses(t, standby.registry(), "v", "connect to the primary")
		version := swap(t, d.registry(), "", "first")
		standby.awaitReplicated("SELECT * FROM peerlock_registry")
		refuses(t, standby.registry(), version, "connect to the primary")
	})
}

func TestAReadOnlyServerIsRefused(t *testing.T) {
	each(t, []route{mariaDB, mySQL}, func(t *testing.T, d database) {
		admin, user := d.registry(), d.newUser()
		version := swap(t, admin, "", "first")
		_, grant := documented(user)
		d.exec(grant)
		d.exec("SET GLOBAL read_only = ON")
		defer d.exec("SET GLOBAL read_only = OFF")
		refuses(t, admin, version, "connect to the primary")
		refuses(t, user.registry(), version, "connect to the primary")
		d.exec("SET GLOBAL read_only = OFF")
		expect(t, admin, version, "first")
	})
}

func TestAutocommitMustBeOn(t *testing.T) {
	each(t, []route{mariaDB, mySQL}, func(t *testing.T, d database) {
		r := d.registry()
		version := swap(t, r, "", "first")
		d.options = "autocommit=0"
		refuses(t, d.registry(), version, "add autocommit=1")
		swap(t, r, version, "The refused connection has left no lock.")
	})
}

func TestAnotherTableOfThatNameIsExplained(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d.exec("CREATE TABLE peerlock_registry (id int)")
		db := d.open()
		refuses(t, d.registryOn(db, "billing"), "v", "rename that table")
		// The connection is not to blame, so retries must not churn the program's pool.
		testproc.Eventually(t, "the connection to be given back", func() bool { return db.Stats().Idle == 1 })
	})
}

func TestAnUncommittedWriteIsNotRead(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		d = d.isolated("READ UNCOMMITTED")
		r := d.registry()
		version := swap(t, r, "", "first")
		tx, err := d.admin.Begin()
		must(t, err)
		defer func() { must(t, tx.Rollback()) }()
		_, err = tx.Exec("UPDATE peerlock_registry SET version = 'dirty'")
		must(t, err)

		// A call that waits for the row must end with its context.
		if _, got, err := r.Get(briefly(t), "k"); got != version && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Get returned %q, %v", got, err)
		}
		if _, err := r.Swap(briefly(t), "k", version, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Swap returned %v", err)
		}
	})
}

func TestARestoredBackupBringsNoVersionBack(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		r := d.registry()
		first := swap(t, r, "", "first")
		d.exec("CREATE TABLE saved AS SELECT * FROM peerlock_registry")
		lost := swap(t, r, first, "second")
		d.exec("DELETE FROM peerlock_registry")
		d.exec("INSERT INTO peerlock_registry SELECT * FROM saved")
		swap(t, r, first, "second")
		if _, err := r.Swap(t.Context(), "k", lost, nil); !errors.Is(err, registry.ErrConflict) {
			t.Errorf("a swap from the lost version returned %v", err)
		}
	})
}

// A repeater is a real connection that runs each write twice, as a proxy might when the
// first answer is lost.
type repeater struct {
	driver.Conn
	driver.QueryerContext
}

type repeaters struct {
	inner driver.Driver
	dsn   string
}

func (r repeaters) Driver() driver.Driver { return r.inner }

func (r repeaters) Connect(context.Context) (driver.Conn, error) {
	conn, err := r.inner.Open(r.dsn)
	if err != nil {
		return nil, err
	}
	return repeater{conn, conn.(driver.QueryerContext)}, nil
}

func (r repeater) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	_, _ = r.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
	return r.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
}

func TestARepeatedWriteIsNoConflict(t *testing.T) {
	each(t, []route{{"MySQL", "TEST_MYSQL", "mysql", "interpolateParams=true"}}, func(t *testing.T, d database) {
		db := sql.OpenDB(repeaters{d.admin.Driver(), d.dsn()})
		defer db.Close()
		r := d.registryOn(db, "billing")
		for range 2 { // a creation, and then an update
			wantError(t, renew(t.Context(), r), "sent twice")
		}
	})
}
