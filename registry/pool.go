package registry

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStatements bounds the statements that a registry has under way. Those that it has
	// abandoned count until their driver lets go of them. A member's jobs may take four, and
	// while those hang it must still renew, read its record again and read the secret.
	maxStatements = 8

	// sweepTime is how long an idle connection has to answer a check.
	sweepTime = time.Second
)

// A pool runs statements on the sound connections of a *sql.DB, and discards the others.
// Left to itself, database/sql would go on offering one that is silent or leads to a standby.
type pool struct {
	db       *sql.DB
	dialect  *dialect
	underWay chan struct{} // has an element for each statement
	suspect  atomic.Bool   // a connection has been discarded since the last sweep
}

func newPool(db *sql.DB, d *dialect) *pool {
	return &pool{db: db, dialect: d, underWay: make(chan struct{}, maxStatements)}
}

// A statement does one thing on a connection that its dialect has made ready.
type statement func(context.Context, *sql.Conn) error

// run runs and commits a statement, or abandons it when the context ends. Not every driver
// would: lib/pq goes on waiting for a server that has fallen silent.
func (p *pool) run(ctx context.Context, s statement) error {
	select {
	case p.underWay <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-p.underWay }()
		failedCheck, err := p.try(ctx, s)
		if failedCheck && ctx.Err() == nil {
			// The statement was never sent, so it is safe to try another connection.
			_, err = p.try(ctx, s)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return err
		}
		// Drivers cancel a statement whose context ends, and PostgreSQL reports a cancelled
		// commit as a success. So a success counts only while the context lasts.
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// try runs a statement on one connection. It reports whether that failed its check.
func (p *pool) try(ctx context.Context, s statement) (failedCheck bool, err error) {
	r := reserveFor(ctx, p.db)
	if due := p.suspect.Swap(false); due {
		p.sweep(ctx)
	}
	conn, err := r.take(ctx)
	if err != nil {
		// pgx checks an idle connection as it is taken, and waits there if that is silent.
		p.suspect.Store(true)
		return false, fmt.Errorf("getting a connection: %w", err)
	}
	started := false
	sound, err := p.use(ctx, conn, func(ctx context.Context, conn *sql.Conn) error {
		started = true
		return s(ctx, conn)
	})
	if sound {
		r.put(conn)
	} else {
		p.suspect.Store(true)
		discard(conn)
	}
	return !started, err
}

// use runs a statement between its dialect's beginning and end. It reports whether the
// connection is sound, and as it was before.
func (p *pool) use(ctx context.Context, conn *sql.Conn, s statement) (sound bool, err error) {
	stop := context.AfterFunc(ctx, interrupter(conn))
	defer func() { sound = stop() && sound }()

	end, err := p.dialect.begin(ctx, conn)
	if err != nil {
		return false, err
	}
	err = s(ctx, conn)
	if err == nil {
		_, err = conn.ExecContext(ctx, end.commit)
		return err == nil, err
	}
	_, rollbackErr := conn.ExecContext(ctx, end.rollback)
	return rollbackErr == nil && p.dialect.kindOf(err) != otherFailure, err
}

// sweep checks all the idle connections at once, and discards the bad ones. What broke one
// connection has often broken them all, and each would otherwise cost a call.
func (p *pool) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sweepTime)
	var checked, returned sync.WaitGroup
	for range p.db.Stats().Idle {
		checked.Add(1)
		returned.Go(func() {
			conn := p.takeSound(ctx)
			checked.Done()
			if conn != nil {
				<-ctx.Done() // Given back sooner, it would be checked in place of another.
				conn.Close()
			}
		})
	}
	checked.Wait()
	cancel()
	returned.Wait()
}

// takeSound takes a connection from the pool, and returns it if it passes its check.
func (p *pool) takeSound(ctx context.Context) *sql.Conn {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil
	}
	nothing := func(context.Context, *sql.Conn) error { return nil }
	if sound, _ := p.use(ctx, conn, nothing); !sound {
		discard(conn)
		return nil
	}
	return conn
}

// discard closes a connection for good, which frees its place in the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// interrupter returns a function that ends the connection's wait for an answer. Only lib/pq
// needs one: it would hold its place in the pool until TCP gave up. Its connections may be
// closed while they are in use, which is not true of other drivers'.
func interrupter(conn *sql.Conn) func() {
	interrupt := func() {}
	_ = conn.Raw(func(raw any) error {
		if c, ok := raw.(driver.Conn); ok && fmt.Sprintf("%T", raw) == "*pq.conn" {
			interrupt = func() { c.Close() }
		}
		return nil
	})
	return interrupt
}
