package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Postgres returns a registry in a PostgreSQL database, through a driver such as pgx or
// lib/pq. Replicas that give the same cluster name form one cluster. A name is 1 to 128
// ASCII letters, digits and ._:/- characters, and case matters.
//
// All clusters share one table, which is made by the first write. Where the user may not
// create tables, make it beforehand:
//
//	CREATE TABLE IF NOT EXISTS peerlock_registry (
//		cluster text NOT NULL, name text NOT NULL, version text NOT NULL, value bytea NOT NULL,
//		PRIMARY KEY (cluster, name));
//	GRANT SELECT, INSERT, UPDATE ON peerlock_registry TO app;
//
// Every replica's search_path must lead to the same table. The server must be the
// primary: a standby is refused. A pooler in transaction mode needs no setting.
//
// Unless db allows only one connection, the nodes that use it keep one between them until
// the last has closed, so that your own queries can't hold them up. That one is replaced
// when it fails, and not by db's limits on a connection's age.
//
// If the server has synchronous standbys, a swap succeeds only once they have it, whatever
// synchronous_commit says. PostgreSQL calls a commit a success even if its wait for them
// was cancelled, so each swap is confirmed by a second commit. If you have a tool that
// might cancel both, grant pg_read_all_stats, and the standbys' progress is checked too.
// A failover to any other standby may lose commits, like a restore from a backup.
func Postgres(db *sql.DB, cluster string) Registry { return newTable(&postgres, db, cluster) }

// returningPosition gives the place in the log that a synchronous standby must pass to
// have a write, or the empty string if the server waits for none.
const returningPosition = ` RETURNING CASE current_setting('synchronous_standby_names')
	WHEN '' THEN '' ELSE pg_current_wal_insert_lsn()::text END`

var postgres = dialect{
	name: "PostgreSQL",
	create: `CREATE TABLE IF NOT EXISTS peerlock_registry (
		cluster text NOT NULL, name text NOT NULL, version text NOT NULL, value bytea NOT NULL,
		PRIMARY KEY (cluster, name))`,
	get: `SELECT version, value FROM peerlock_registry WHERE cluster = $1 AND name = $2`,
	insert: `INSERT INTO peerlock_registry (version, value, cluster, name) VALUES ($1, $2, $3, $4)
		ON CONFLICT DO NOTHING` + returningPosition,
	update: `UPDATE peerlock_registry SET version = $1, value = $2
		WHERE cluster = $3 AND name = $4 AND version = $5` + returningPosition,
	begin:    beginPostgres,
	write:    writePostgres,
	classify: classifyPostgres,
}

// beginPostgres starts a transaction, which keeps a pooler on one server connection and
// bounds the settings. The server ends it if this process freezes with a row locked.
// Drivers prepare nothing for an Exec that has no parameters.
func beginPostgres(ctx context.Context, conn *sql.Conn) (ending, error) {
	onPrimary, err := affectsRows(ctx, conn, `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL lock_timeout = '1s';
		SET LOCAL idle_in_transaction_session_timeout = '2s';
		SET LOCAL synchronous_commit = on;
		SELECT 1 WHERE NOT pg_is_in_recovery()`)
	if err == nil && !onPrimary {
		err = errReadOnly
	}
	return ending{commit: "COMMIT", rollback: "ROLLBACK"}, err
}

func writePostgres(ctx context.Context, t *table, key, query string, args []any) (changed bool, err error) {
	var position sql.NullString
	err = t.run(ctx, key, func(ctx context.Context, conn *sql.Conn) error {
		position = sql.NullString{} // An attempt that was rolled back may have set it.
		return queryRow(query, args, &position)(ctx, conn)
	})
	if err != nil {
		return false, err
	}
	if position.String == "" {
		return position.Valid, nil
	}

	// Only a warning tells that somebody cancelled the commit's wait for a standby, and
	// database/sql drops warnings. A later commit waits for the earlier one too. The state
	// of a standby is null to a user who may not see its progress.
	const confirm = `UPDATE peerlock_registry SET version = version WHERE cluster = $1 AND name = $2
		RETURNING EXISTS (SELECT 1 FROM pg_stat_replication
			WHERE state IS NULL OR sync_state IN ('sync', 'quorum') AND flush_lsn > $3::text::pg_lsn)`
	var replicated bool
	if err := t.run(ctx, key, queryRow(confirm, []any{t.cluster, key, position.String}, &replicated)); err != nil {
		return false, fmt.Errorf("waiting for a synchronous standby: %w", err)
	}
	if !replicated {
		return false, errors.New("no synchronous standby has the write: check the server's replication")
	}
	return true, nil
}

func classifyPostgres(err error) (failure, string) {
	var coded interface{ SQLState() string }
	if !errors.As(err, &coded) {
		return otherFailure, ""
	}
	switch coded.SQLState() {
	case "42P01":
		return noTable, ""
	case "40001", "40P01":
		return rolledBack, ""
	case "55P03":
		return rolledBack, endTheLocker + ", or that waits for a synchronous standby"
	case "42501":
		return refused, grantRights + " on the schema until that table exists"
	case "3F000":
		return refused, "set search_path to a schema that exists, and GRANT USAGE on it to this user"
	case "28000", "28P01":
		return otherFailure, checkLogin
	case "25006":
		return otherFailure, usePrimary
	case "42703":
		return refused, "peerlock_registry has other columns than registry.Postgres documents: rename that table"
	}
	return otherFailure, ""
}
