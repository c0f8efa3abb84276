package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/rpc"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
)

// These are shorter than the defaults, to keep the story short.
const (
	ttl   = 3 * time.Second
	lease = 4 * time.Second
)

// counters are the names that all replicas contend for. Only the leader adds to leaderCounter, and only a
// shard's owner to that shard's.
var counters = []string{"counter/a", "counter/b", "counter/c"}

const (
	leaderCounter = "leader"
	shards        = 12
)

func shardCounter(shard int) string { return fmt.Sprint("shard/", shard) }

// A replica is one process of the service.
type replica struct {
	node  *peerlock.Node
	books *rpc.Client // stands for the service's database
}

// serveReplica works until the parent asks it to leave.
func serveReplica(dir string) error {
	node, err := peerlock.New(
		peerlock.WithRegistry(openRegistry(dir)), // on several machines, registry.Postgres(db, "name")
		peerlock.WithListen("127.0.0.1:0"),
		peerlock.WithTTL(ttl),
		peerlock.WithRegistryLease(lease),
	)
	if err != nil {
		return err
	}
	defer node.Close()

	r := replica{node, rpc.NewClient(pipes{os.Stdin, os.Stdout})}
	g, ctx := errgroup.WithContext(context.Background())
	// These three end with ErrClosed once the node shuts down, and the work in hand is done.
	work := func(run func() error) {
		g.Go(func() error {
			if err := run(); !errors.Is(err, peerlock.ErrClosed) {
				return err
			}
			return nil
		})
	}
	work(func() error { return r.contend(ctx) })
	work(func() error { return node.Lead(ctx, r.lead) })
	work(func() error { return node.Shards("accounts", shards).Run(ctx, r.own) })
	g.Go(func() error {
		select {
		case <-r.books.Go("Desk.Serve", node.Status().ID, nil, nil).Done: // a service would wait for SIGTERM
		case <-ctx.Done():
		}
		return node.Shutdown(ctx)
	})
	return g.Wait()
}

// contend adds to one counter after another, each under its lock.
func (r replica) contend(ctx context.Context) error {
	for {
		name := counters[rand.IntN(len(counters))]
		err := r.node.Do(ctx, name, func(ctx context.Context, token int64) error { return r.add(ctx, name, token) })
		if errors.Is(err, peerlock.ErrLost) {
			err = r.books.Call("Desk.Lost", name, nil)
		}
		if err != nil {
			return err
		}
	}
}

// lead is the work that only the leader does. Its term is its fencing token.
func (r replica) lead(ctx context.Context, term int64) error {
	return r.keepAdding(ctx, leaderCounter, term)
}

// own is the work that only a shard's owner does.
func (r replica) own(ctx context.Context, shard int, token int64) error {
	err := r.keepAdding(ctx, shardCounter(shard), token)
	// The context ends too when the shard is only to move. Held tells the two apart.
	if errors.Is(context.Cause(peerlock.Held(ctx)), peerlock.ErrLost) {
		return r.books.Call("Desk.Lost", shardCounter(shard), nil)
	}
	return err
}

func (r replica) keepAdding(ctx context.Context, name string, token int64) error {
	for {
		if err := r.add(ctx, name, token); err != nil {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
	}
}

// add reads a counter, takes its time, and writes it back one higher.
func (r replica) add(ctx context.Context, name string, token int64) error {
	e := Entry{Name: name, Token: token}
	if err := r.books.Call("Desk.Read", e, &e.Value); err != nil {
		return err
	}
	time.Sleep(10 * time.Millisecond)
	e.Value++
	var accepted bool
	if err := r.books.Call("Desk.Write", e, &accepted); err != nil {
		return err
	}
	if !accepted && peerlock.Held(ctx).Err() == nil {
		log.Fatalf("the token %d of %s is stale while it is still held", token, name)
	}
	return nil
}
