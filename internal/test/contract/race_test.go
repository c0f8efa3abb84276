package contract

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// Under -race, the detector must see that one holder comes before the next, as it does
// in a user's test. The nodes share nothing but loopback TCP: the mutex of a harness, a logger
// or even a common context would supply an order of its own, and hide a missing one.
func TestALockOrdersMemoryForTheRaceDetector(t *testing.T) {
	const rounds = 100
	nodes := threeOnLoopback(t)

	counter := 0
	var callers errgroup.Group
	for _, n := range nodes {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		callers.Go(func() (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				err = n.Do(ctx, "counter", func(context.Context, int64) error { counter++; return nil })
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil || counter != len(nodes)*rounds {
		t.Errorf("counted to %d of %d: %v", counter, len(nodes)*rounds, err)
	}
}

// threeOnLoopback starts three members on the default transport.
func threeOnLoopback(t *testing.T) (nodes []*peerlock.Node) {
	var peers []string
	for i, addr := range testproc.Addrs(t, 3) {
		peers = append(peers, fmt.Sprintf("n%d=%s", i, addr))
	}
	for i := range peers {
		nodes = append(nodes, open(t, peerlock.WithID(fmt.Sprint("n", i)), peerlock.WithPeers(peers...),
			peerlock.WithTransport(config.Fresh{Transport: transport.TCP{}}),
			peerlock.WithStore(store.NewMemory()), peerlock.WithLogger(slog.New(slog.DiscardHandler))))
	}
	return nodes
}
