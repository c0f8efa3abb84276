package sqltest

import (
	"context"
	"database/sql"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/peerlock/peerlock"
)

// migrate returns nil once the schema has all these migrations, from this replica or another.
func migrate(ctx context.Context, node *peerlock.Node, db *sql.DB, migrations fs.FS) error {
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations, goose.WithSessionLocker(fence{}))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	_, err = node.Once(ctx, "schema", sources[len(sources)-1].Version, func(ctx context.Context, _ int64) error {
		_, err := provider.Up(ctx)
		return err
	})
	return err
}

// A fence ends the database session of an earlier holder that was cut off. That may still commit,
// and keeps its locks until PostgreSQL notices that it is gone, which can take hours.
type fence struct{}

const fenceKey = 7400 // any advisory lock that nothing else uses

func (fence) SessionLock(ctx context.Context, conn *sql.Conn) error {
	for {
		var locked bool
		err := conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock($1)`, fenceKey).Scan(&locked)
		if err != nil || locked {
			return err
		}
		_, err = conn.ExecContext(ctx, `SELECT pg_terminate_backend(pid, 1000) FROM pg_locks
			WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (0, $1, 1)
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, fenceKey)
		if err != nil {
			return err
		}
	}
}

func (fence) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // goose's own never ends
	defer cancel()
	_, err := conn.ExecContext(ctx, `SELECT pg_advisory_unlock($1)`, fenceKey)
	return err
}
