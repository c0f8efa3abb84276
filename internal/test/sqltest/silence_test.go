package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A silencer passes on what a client sends until its context ends, and then drops it.
type silencer struct {
	ctx context.Context
	to  io.Writer
}

func (s silencer) Write(p []byte) (int, error) {
	if s.ctx.Err() != nil {
		return len(p), nil
	}
	return s.to.Write(p)
}

// relay returns an address that leads to the server until ctx ends, and then to silence.
func relay(ctx context.Context, t *testing.T, server string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { client.Close() })
			if conn, err := net.Dial("tcp", server); err == nil {
				go func() { _, _ = io.Copy(client, conn) }()
				go func() { _, _ = io.Copy(silencer{ctx, conn}, client); conn.Close() }()
			}
		}
	}()
	return listener.Addr().String()
}

func TestCallsToASilentServerEndWithTheirContext(t *testing.T) {
	each(t, direct, func(t *testing.T, d database) {
		reachable, cut := context.WithCancel(t.Context())
		defer cut()
		server := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(d.dsn())
		db, err := sql.Open(d.driver, strings.Replace(d.dsn(), server, relay(reachable, t, server), 1))
		must(t, err)
		t.Cleanup(func() { db.Close() })
		r := d.registryOn(db, "billing")
		version := swap(t, r, "", "first")
		cut()

		// The first call has a connection, and the second must make one.
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			result := make(chan error, 1)
			go func() {
				defer cancel()
				_, err := r.Swap(ctx, "k", version, nil)
				result <- err
			}()
			select {
			case err := <-result:
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			case <-time.After(30 * time.Second):
				t.Fatal("the call outlived its context")
			}
		}
	})
}
