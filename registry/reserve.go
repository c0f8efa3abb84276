package registry

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/host/lifetime"
)

// closedHandleGrace is how long a reserve outlasts its *sql.DB. A program that closes the
// handle just before its node can then still leave the cluster cleanly.
const closedHandleGrace = 5 * time.Second

// A reserve keeps one connection out of a pool between calls, so that the program's own
// queries can't leave a node without one. It lasts until the last node that uses it closes.
type reserve struct {
	db   *sql.DB
	free chan *sql.Conn // has the connection while no call does

	// The mutex of reserves guards these.
	nodes    map[*lifetime.Lifetime]bool
	closedAt time.Time // when db was first found closed
}

// reserves has one for each pool. If each registry had its own, a few could use a pool up.
var reserves = struct {
	sync.Mutex
	of map[*sql.DB]*reserve
}{of: map[*sql.DB]*reserve{}}

// reserveFor returns the pool's reserve. A call that comes from no node gets one that keeps
// nothing, since nobody would give the connection back.
func reserveFor(ctx context.Context, db *sql.DB) *reserve {
	reserves.Lock()
	defer reserves.Unlock()
	r := reserves.of[db]
	if r == nil {
		r = &reserve{db: db, free: make(chan *sql.Conn, 1), nodes: map[*lifetime.Lifetime]bool{}}
	}
	node := lifetime.Of(ctx)
	if node == nil || r.nodes[node] {
		return r
	}
	if alive := node.OnEnd(func() { r.leave(node) }); alive {
		r.nodes[node] = true
		reserves.of[db] = r
	}
	return r
}

// leave gives the connection back to the pool, if the node was the last.
func (r *reserve) leave(node *lifetime.Lifetime) {
	reserves.Lock()
	delete(r.nodes, node)
	last := len(r.nodes) == 0
	if last {
		delete(reserves.of, r.db)
	}
	reserves.Unlock()
	if !last {
		return
	}
	select {
	case conn := <-r.free:
		conn.Close()
	default:
	}
}

// take returns the kept connection if that is free. Otherwise it waits both for that one
// and for the pool.
func (r *reserve) take(ctx context.Context) (*sql.Conn, error) {
	select {
	case conn := <-r.free:
		return conn, nil
	default:
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	freed := make(chan *sql.Conn, 1)
	go func() {
		defer close(freed)
		select {
		case conn := <-r.free:
			freed <- conn
			cancel()
		case <-ctx.Done():
		}
	}()
	pooled, err := r.db.Conn(ctx)
	cancel()
	kept := <-freed
	if kept == nil {
		return pooled, err
	}
	if err == nil {
		pooled.Close()
	}
	return kept, nil
}

// put keeps a sound connection, or gives it back to the pool.
func (r *reserve) put(conn *sql.Conn) {
	if !r.keep(conn) {
		conn.Close()
	}
}

func (r *reserve) keep(conn *sql.Conn) bool {
	onlyOne := r.db.Stats().MaxOpenConnections == 1
	closed := isClosed(r.db)
	reserves.Lock()
	defer reserves.Unlock()
	if closed && r.closedAt.IsZero() {
		r.closedAt = time.Now()
	}
	graceIsOver := closed && time.Since(r.closedAt) > closedHandleGrace
	if len(r.nodes) == 0 || onlyOne || graceIsOver {
		return false
	}
	select {
	case r.free <- conn:
		return true
	default:
		return false
	}
}

// isClosed asks with a context that has ended, so that an open pool does nothing.
func isClosed(db *sql.DB) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return !errors.Is(db.PingContext(ended), context.Canceled)
}
