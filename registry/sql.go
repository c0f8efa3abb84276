package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
)

// A table is a registry in an SQL database.
type table struct {
	*dialect
	pool    *pool
	cluster string
}

// A dialect is what differs between databases.
type dialect struct {
	name   string
	create string
	get    string // (cluster, key) gives the version and the value, or no row
	insert string // (version, value, cluster, key)
	update string // (version, value, cluster, key, old version)

	// begin checks that a connection leads to a primary, and makes it ready for one statement.
	// The server will not let that wait for a lock for more than a second.
	begin func(context.Context, *sql.Conn) (ending, error)
	// write runs insert or update, and reports whether a row has changed for good.
	write func(ctx context.Context, t *table, key, query string, args []any) (changed bool, err error)
	// classify sorts a driver's error. The fix may be empty.
	classify func(error) (kind failure, fix string)
}

// An ending is the SQL that undoes a dialect's begin, after a statement that has succeeded or failed.
type ending struct{ commit, rollback string }

// A failure is a kind of error that a table acts on.
type failure int

const (
	otherFailure failure = iota // the connection may be to blame
	noTable
	duplicateKey
	refused    // for want of a right, a schema or a column, as it would be on any connection
	rolledBack // by a deadlock, a serialization failure or a long wait for a lock
)

func (d *dialect) kindOf(err error) failure {
	if err == nil {
		return otherFailure
	}
	kind, _ := d.classify(err)
	return kind
}

// These fixes serve both dialects.
const (
	usePrimary   = "connect to the primary, since a standby's answers may be stale"
	checkLogin   = "check the user and password in the connection string"
	grantRights  = "GRANT SELECT, INSERT, UPDATE ON peerlock_registry to this user, and CREATE"
	endTheLocker = "look for a transaction that keeps peerlock_registry locked"
)

var errReadOnly = errors.New("the server is read-only: " + usePrimary)

var validCluster = regexp.MustCompile(`^[A-Za-z0-9._:/-]{1,128}$`)

func newTable(d *dialect, db *sql.DB, cluster string) Registry {
	switch {
	case db == nil:
		return invalid{fmt.Errorf("registry: %s: the *sql.DB is nil: pass the result of sql.Open", d.name)}
	case !validCluster.MatchString(cluster):
		// The name is not shown, in case it is a connection string.
		const rule = `use 1 to 128 ASCII letters, digits and ._:/- with no spaces, such as "billing"`
		return invalid{fmt.Errorf("registry: %s: bad cluster name: %s", d.name, rule)}
	}
	return &table{d, newPool(db, d), cluster}
}

func (t *table) Get(ctx context.Context, key string) ([]byte, string, error) {
	var version string
	var value []byte
	switch err := t.run(ctx, key, queryRow(t.get, []any{t.cluster, key}, &version, &value)); {
	case t.kindOf(err) == noTable: // a reader leaves the database as it is
		return nil, "", nil
	case err != nil:
		return nil, "", t.explain(ctx, err)
	}
	return value, version, nil
}

func (t *table) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	// The statement may outlive this call, and drivers send nil as NULL.
	value = append([]byte{}, value...)
	next := newVersion()
	query, args := t.insert, []any{next, value, t.cluster, key}
	if version != "" {
		query, args = t.update, append(args, version)
	}
	changed, err := t.writeOrCreate(ctx, key, query, args)
	if err != nil {
		return "", t.explain(ctx, err)
	}
	if changed {
		return next, nil
	}

	// That no row changed does not yet prove a conflict.
	switch _, current, err := t.Get(ctx, key); {
	case err != nil:
		return "", err
	case current == next:
		// Seeing a write does not show that it will last, so this is no success.
		return "", t.explain(ctx, errors.New("a write was sent twice, and its first answer was lost"))
	case current == version:
		const fix = "remove any trigger or row policy from that table"
		return "", t.explain(ctx, errors.New("a write to peerlock_registry had no effect: "+fix))
	}
	return "", ErrConflict
}

// queryRow returns a statement that scans the query's row, if there is one.
//
// It prepares the query and closes it again. A driver's own cache of prepared statements
// would outlast the transaction, and break behind a pooler.
func queryRow(query string, args []any, results ...any) statement {
	return func(ctx context.Context, conn *sql.Conn) error {
		prepared, err := conn.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		defer prepared.Close()
		err = prepared.QueryRowContext(ctx, args...).Scan(results...)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	}
}

// affectsRows runs a query, and reports whether it has changed or found a row.
func affectsRows(ctx context.Context, conn *sql.Conn, query string, args ...any) (bool, error) {
	result, err := conn.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// run runs a statement about a key, again if the server has rolled it back. After an error
// the statement may still be running, so the caller must not read what it writes.
func (t *table) run(ctx context.Context, key string, s statement) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	lostRace := func(err error) bool { return t.kindOf(err) == rolledBack }
	return retry(ctx, lostRace, func() error { return t.pool.run(ctx, s) })
}

// writeOrCreate makes the table only if a write finds it missing, so that a user who
// may not create tables can use one that exists.
func (t *table) writeOrCreate(ctx context.Context, key, query string, args []any) (changed bool, err error) {
	changed, err = t.write(ctx, t, key, query, args)
	if t.kindOf(err) != noTable {
		return changed, err
	}
	// Even with IF NOT EXISTS, this can fail because another replica succeeds.
	createErr := t.run(ctx, key, func(ctx context.Context, conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, t.create)
		return err
	})
	changed, err = t.write(ctx, t, key, query, args)
	if createErr != nil && t.kindOf(err) == noTable {
		return false, fmt.Errorf("making the table peerlock_registry: %w", createErr)
	}
	return changed, err
}

// quotesDSN matches the errors of drivers that can't parse a connection string. They
// quote it, or pieces of it, and can't tell which piece is the password.
var quotesDSN = regexp.MustCompile(`(?i)://|password\s*=|cannot parse|connection info`)

var errWithheld = errors.New("the driver's error is withheld, since it may quote a password: " +
	"check the connection string's syntax and escaping; db.Ping shows the error")

func (t *table) explain(ctx context.Context, err error) error {
	if _, fix := t.classify(err); fix != "" {
		err = fmt.Errorf("%w: %s", err, fix)
	} else if quotesDSN.MatchString(err.Error()) {
		err = errWithheld
	}
	// Some drivers report an ended context in words of their own.
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		err = fmt.Errorf("%w: %w", ended, err)
	}
	return fmt.Errorf("registry: %s: %w", t.name, err)
}
