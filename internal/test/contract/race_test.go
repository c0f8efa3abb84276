package contract

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// Under -race, the detector must see that one holder comes before the next, as it does
// in a user's test. The nodes share nothing but loopback TCP: the mutex of a harness, a logger
// or even a common context would supply an order of its own, and hide a missing one.
func TestALockOrdersMemoryForTheRaceDetector(t *testing.T) {
	const rounds = 100
	nodes, err := threeOnLoopback(t)
	for tries := 1; err != nil && tries < 5; tries++ { // another process may have taken a port
		nodes, err = threeOnLoopback(t)
	}
	if err != nil {
		t.Fatal(err)
	}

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

// threeOnLoopback starts three members on the default transport, at ports that were
// free a moment before.
func threeOnLoopback(t *testing.T) (nodes []*peerlock.Node, err error) {
	var peers []string
	var ports []net.Listener
	for i := range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		ports, peers = append(ports, l), append(peers, fmt.Sprintf("n%d=%s", i, l.Addr()))
	}
	for i, l := range ports {
		_ = l.Close()
		n, err := peerlock.New(peerlock.WithID(fmt.Sprint("n", i)), peerlock.WithPeers(peers...),
			peerlock.WithTransport(config.Fresh{Transport: transport.TCP{}}),
			peerlock.WithStore(store.NewMemory()), peerlock.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = n.Close() })
		nodes = append(nodes, n)
	}
	return nodes, nil
}
