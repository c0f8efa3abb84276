package sqltest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
)

// A route is a way to reach a server.
type route struct{ name, variable, driver, options string }

var (
	pgx     = route{"pgx", "TEST_POSTGRES", "pgx", ""}
	pq      = route{"pq", "TEST_POSTGRES", "postgres", ""}
	mariaDB = route{"MariaDB", "TEST_MARIADB", "mysql", ""}
	mySQL   = route{"MySQL", "TEST_MYSQL", "mysql", ""}

	pgxPooled = route{"pgx-PgBouncer", "TEST_PGBOUNCER", "pgx", ""}

	direct = []route{pgx, pq, mariaDB, mySQL}
	all    = append([]route{
		pgxPooled,
		{"pq-PgBouncer", "TEST_PGBOUNCER", "postgres", ""},
		{"pgx-simple-PgBouncer", "TEST_PGBOUNCER", "pgx", "default_query_exec_mode=simple_protocol"},
		{"pq-binary-PgBouncer", "TEST_PGBOUNCER", "postgres", "binary_parameters=yes"},
		{"MariaDB-interpolated", "TEST_MARIADB", "mysql", "interpolateParams=true&clientFoundRows=true&charset=latin1"},
		{"MySQL-interpolated", "TEST_MYSQL", "mysql", "interpolateParams=true&clientFoundRows=true"},
	}, direct...)
)

// A database is new and empty for one test. Copies with other fields connect otherwise.
type database struct {
	route
	t              *testing.T
	schema         string
	user, password string // the administrator's, if empty
	via            string // an address in place of the server's own
	admin          *sql.DB
}

func each(t *testing.T, routes []route, test func(*testing.T, database)) {
	for _, r := range routes {
		t.Run(r.name, func(t *testing.T) {
			d := database{route: r, t: t}
			d.admin = d.open()
			name := "t" + strings.ToLower(rand.Text())
			d.exec("CREATE DATABASE " + name)
			d.schema = name
			d.admin = d.open()
			test(t, d)
		})
	}
}

func (d database) isMySQL() bool { return d.driver == "mysql" }

// addr returns the server's own address.
func (d database) addr() string {
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(testserver.Getenv(d.t, d.variable))
}

// relayed connects through a new relay.
func (d database) relayed() (database, *testserver.Relay) {
	relay := testserver.NewRelay(d.t, d.addr())
	d.via = relay.Addr
	return d, relay
}

func (d database) dsn() string {
	base := testserver.Getenv(d.t, d.variable)
	if d.via != "" {
		base = strings.Replace(base, d.addr(), d.via, 1)
	}
	if d.isMySQL() {
		c, err := mysql.ParseDSN(base + "?" + d.options)
		must(d.t, err)
		c.DBName = d.schema
		if d.user != "" {
			c.User, c.Passwd = d.user, d.password
		}
		return c.FormatDSN()
	}
	u, err := url.Parse(base + "&" + d.options)
	must(d.t, err)
	if d.schema != "" {
		u.Path = d.schema
	}
	if d.user != "" {
		u.User = url.UserPassword(d.user, d.password)
	}
	return strings.TrimSuffix(u.String(), "&")
}

// open returns a pool of one connection.
func (d database) open() *sql.DB { return d.openPool(1) }

// openPool returns a pool that closes no idle connection. A size of 0 is no limit.
func (d database) openPool(size int) *sql.DB {
	db, err := sql.Open(d.driver, d.dsn())
	must(d.t, err)
	db.SetMaxIdleConns(100)
	db.SetMaxOpenConns(size)
	d.t.Cleanup(func() { db.Close() })
	return db
}

func (d database) registryOn(db *sql.DB, cluster string) registry.Registry {
	if d.isMySQL() {
		return registry.MySQL(db, cluster)
	}
	return registry.Postgres(db, cluster)
}

// registry is what one more replica would have.
func (d database) registry() registry.Registry { return d.registryOn(d.open(), "billing") }

func (d database) exec(statement string) {
	d.t.Helper()
	_, err := d.admin.Exec(statement)
	must(d.t, err)
}

// awaitReplicated waits until a query works on a standby.
func (d database) awaitReplicated(query string) {
	db := d.open()
	testproc.Eventually(d.t, "the standby to run "+query, func() bool {
		_, err := db.Exec(query)
		return err == nil
	})
}

// scan returns a query's one value.
func scan[T any](t *testing.T, db *sql.DB, query string) (value T) {
	t.Helper()
	must(t, db.QueryRow(query).Scan(&value))
	return value
}

// isolated makes that level the default for new connections.
func (d database) isolated(level string) database {
	switch d.variable {
	case "TEST_MYSQL":
		d.options += "&transaction_isolation='" + strings.ReplaceAll(level, " ", "-") + "'"
	case "TEST_MARIADB":
		d.options += "&tx_isolation='" + strings.ReplaceAll(level, " ", "-") + "'"
	default:
		// A pooler would go on using its old connections, so this is another database.
		d.schema += "i"
		d.exec("CREATE DATABASE " + d.schema)
		d.exec("ALTER DATABASE " + d.schema + " SET default_transaction_isolation = '" + level + "'")
		d.admin = d.open()
	}
	return d
}

// newUser connects as a user who has no right to any table.
func (d database) newUser() database {
	d.user, d.password = d.schema, "hunter2"
	if d.isMySQL() {
		d.exec("CREATE USER " + d.user + " IDENTIFIED BY 'hunter2'")
		d.exec("GRANT EXECUTE ON " + d.schema + ".* TO " + d.user)
	} else {
		d.exec("CREATE USER " + d.user + " PASSWORD 'hunter2'")
		d.exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	}
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
