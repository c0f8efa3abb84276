package sqltest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/peerlock/peerlock/registry"
)

// A route is a way to reach a server.
type route struct{ name, variable, driver, options string }

var (
	pgx     = route{"pgx", "TEST_POSTGRES", "pgx", ""}
	pq      = route{"pq", "TEST_POSTGRES", "postgres", ""}
	mariaDB = route{"MariaDB", "TEST_MARIADB", "mysql", ""}
	mySQL   = route{"MySQL", "TEST_MYSQL", "mysql", ""}

	direct = []route{pgx, pq, mariaDB, mySQL}
	all    = append([]route{
		{"pgx-PgBouncer", "TEST_PGBOUNCER", "pgx", "default_query_exec_mode=exec"},
		{"pgx-simple-PgBouncer", "TEST_PGBOUNCER", "pgx", "default_query_exec_mode=simple_protocol"},
		{"pq-PgBouncer", "TEST_PGBOUNCER", "postgres", "binary_parameters=yes"},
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

func (d database) dsn() string {
	base := Server(d.t, d.variable)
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
func (d database) open() *sql.DB {
	db, err := sql.Open(d.driver, d.dsn())
	must(d.t, err)
	db.SetMaxOpenConns(1)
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
