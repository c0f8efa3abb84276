package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
)

// MySQL returns a registry in a MySQL or MariaDB database, through the driver
// go-sql-driver/mysql. Cluster names, and the connection that nodes keep, are as for [Postgres].
//
// All clusters share one table, which is made by the first write. Where the user may not
// create tables, make it beforehand:
//
//	CREATE TABLE IF NOT EXISTS peerlock_registry (
//		cluster varbinary(128) NOT NULL, name varbinary(63) NOT NULL,
//		version varbinary(64) NOT NULL, value longblob NOT NULL,
//		PRIMARY KEY (cluster, name)) ENGINE = InnoDB;
//	GRANT SELECT, INSERT, UPDATE ON peerlock_registry TO app;
//
// All replicas must use the one primary. A server with read_only set is refused, but a
// replica without it, or one of several primaries, can't be told apart. A crash or
// failover that loses commits is like a restore from a backup.
//
// Any isolation level and binlog_format will do. Autocommit must be on.
func MySQL(db *sql.DB, cluster string) Registry { return newTable(&mysql, db, cluster) }

// Each statement commits by itself, so a replica that freezes or is cut off holds no row lock.
var mysql = dialect{
	name: "MySQL",
	// The columns are binary because text would be compared without regard to case.
	create: `CREATE TABLE IF NOT EXISTS peerlock_registry (
		cluster varbinary(128) NOT NULL, name varbinary(63) NOT NULL,
		version varbinary(64) NOT NULL, value longblob NOT NULL,
		PRIMARY KEY (cluster, name)) ENGINE = InnoDB`,
	// A locking read sees the latest commit and nothing else, even under READ UNCOMMITTED.
	get:      `SELECT version, value FROM peerlock_registry WHERE cluster = ? AND name = ? LOCK IN SHARE MODE`,
	insert:   `INSERT INTO peerlock_registry (version, value, cluster, name) VALUES (?, ?, ?, ?)`,
	update:   `UPDATE peerlock_registry SET version = ?, value = ? WHERE cluster = ? AND name = ? AND version = ?`,
	begin:    beginMySQL,
	write:    writeMySQL,
	classify: classifyMySQL,
}

var errAutocommit = errors.New("autocommit is off, so no write would last: add autocommit=1 to the connection string")

// beginMySQL shortens the session's waits for locks, since the server goes on waiting after
// its client has gone. The ending puts them back, for the connection's next user.
func beginMySQL(ctx context.Context, conn *sql.Conn) (ending, error) {
	// The server would let an administrator write in spite of read_only. The cast allows for
	// servers on which that is a word.
	const check = `SELECT CAST(@@read_only AS BINARY) NOT IN ('0', 'OFF') OR @@innodb_read_only,
		@@autocommit, @@innodb_lock_wait_timeout, @@lock_wait_timeout`
	var readOnly, autocommit bool
	var rowWait, tableWait int64
	switch err := conn.QueryRowContext(ctx, check).Scan(&readOnly, &autocommit, &rowWait, &tableWait); {
	case err != nil:
		return ending{}, err
	case readOnly:
		return ending{}, errReadOnly
	case !autocommit:
		return ending{}, errAutocommit
	}
	const setWaits = `SET SESSION innodb_lock_wait_timeout = %d, SESSION lock_wait_timeout = %d`
	_, err := conn.ExecContext(ctx, fmt.Sprintf(setWaits, 1, 1))
	restore := fmt.Sprintf(setWaits, rowWait, tableWait)
	return ending{commit: restore, rollback: restore}, err
}

func writeMySQL(ctx context.Context, t *table, key, query string, args []any) (bool, error) {
	var changed bool
	err := t.run(ctx, key, func(ctx context.Context, conn *sql.Conn) (err error) {
		changed, err = affectsRows(ctx, conn, query, args...)
		return err
	})
	if t.kindOf(err) == duplicateKey {
		return false, nil
	}
	return err == nil && changed, err
}

// The driver's errors have no method that gives their number.
var mysqlNumber = regexp.MustCompile(`\bError (\d{4})\b`)

func classifyMySQL(err error) (failure, string) {
	match := mysqlNumber.FindStringSubmatch(err.Error())
	if match == nil {
		return otherFailure, ""
	}
	switch match[1] {
	case "1146":
		return noTable, ""
	case "1062":
		return duplicateKey, ""
	case "1213", "1020", "1412":
		return rolledBack, ""
	case "1205":
		return rolledBack, endTheLocker
	case "1044", "1142", "1143":
		return refused, grantRights + " until that table exists"
	case "1045":
		return otherFailure, checkLogin
	case "1046", "1049":
		return refused, "name a database that exists in the connection string"
	case "1290", "1792", "1836":
		return otherFailure, usePrimary
	case "1054":
		return refused, "peerlock_registry has other columns than registry.MySQL documents: rename that table"
	}
	return otherFailure, ""
}
