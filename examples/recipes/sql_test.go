package recipes_test

import (
	"context"
	"database/sql"
	"errors"
	"log"

	"github.com/peerlock/peerlock"
)

// CREATE TABLE accounts (id text PRIMARY KEY, balance bigint NOT NULL, fence bigint NOT NULL DEFAULT 0)
const (
	claimAccount = `UPDATE accounts SET fence = $2 WHERE id = $1 AND fence <= $2 RETURNING balance`
	writeAccount = `UPDATE accounts SET balance = $3 WHERE id = $1 AND fence = $2 RETURNING balance`
)

var errFencedOff = errors.New("a later holder has the account, or it does not exist")

// updateBalance replaces a balance with what compute makes of it. However long
// the process is paused, it never overwrites the work of a later holder.
func updateBalance(
	ctx context.Context, db *sql.DB, account string, token int64, compute func(balance int64) int64,
) error {
	// The read raises the fence, so that no earlier holder can write after it.
	var balance int64
	err := db.QueryRowContext(ctx, claimAccount, account, token).Scan(&balance)
	if err == nil {
		err = db.QueryRowContext(ctx, writeAccount, account, token, compute(balance)).Scan(&balance)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return errFencedOff
	}
	return err
}

// An SQL update that the database refuses if the lock has passed to another.
func Example_fencedSQL() {
	var node *peerlock.Node // from peerlock.New
	var db *sql.DB          // PostgreSQL, from sql.Open

	err := node.Do(context.Background(), "account/alice", func(ctx context.Context, token int64) error {
		return updateBalance(ctx, db, "alice", token, func(balance int64) int64 { return balance + balance/100 })
	})
	if err != nil {
		log.Print(err)
	}
}
