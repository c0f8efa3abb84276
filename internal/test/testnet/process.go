// Package testnet runs a node inside the test's process, and crashes it as SIGKILL
// would. It is the part that packages peerlocktest and testcluster share. Users' tests
// link it, so it imports only the standard library and peerlock.
package testnet

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// A Process is one run of a node.
type Process struct {
	*peerlock.Node
	// Crash stops the node as SIGKILL would: it sends and stores nothing more, and
	// its address and store are free for the next run. Its locks and calls have
	// ended with ErrClosed. Crash waits for no holder, and may be called again.
	Crash func()
}

// Start runs a node until it is crashed or the test ends. The store is nil for a
// client. Unless opts say otherwise, the node logs to the test's output.
func Start(t testing.TB, tr transport.Transport, s store.Store, opts ...peerlock.Option) (*Process, error) {
	network := newCrashableTransport(tr)
	if fresh, ok := tr.(config.Fresh); ok {
		fresh.Transport = network
		tr = fresh
	} else {
		tr = network
	}
	opts = slices.Concat(
		[]peerlock.Option{peerlock.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil)))},
		opts,
		[]peerlock.Option{peerlock.WithTransport(tr)},
	)
	disk := newCrashableStore(s)
	if s != nil {
		opts = append(opts, peerlock.WithStore(disk))
	}
	node, err := peerlock.New(opts...)
	if err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	p := &Process{node, sync.OnceFunc(func() {
		network.crash()
		disk.crash(func() {
			// The last member of a cluster waits for its holders, so Close can't be
			// waited for here. It is enough that Close has stopped the protocol.
			go func() {
				defer close(closed)
				_ = node.Close() // a crashed process reports nothing
			}()
			awaitStop(node)
		})
	})}
	t.Cleanup(func() {
		p.Crash()
		<-closed
	})
	return p, nil
}

func awaitStop(node *peerlock.Node) {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	for !errors.Is(node.Ready(noWait), peerlock.ErrClosed) {
		runtime.Gosched()
	}
}
