package peerlock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/clock"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/journal"
	"github.com/peerlock/peerlock/internal/mesh"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/store"
)

// A Node is one process's place in a cluster. It is safe for concurrent use.
type Node struct {
	id        string
	client    bool
	ttl       time.Duration
	plaintext bool // allowed only because every address is on loopback

	clock    *clock.Clock
	mesh     *mesh.Mesh
	store    store.Store  // nil on a client
	deadline atomic.Int64 // of the lease, for reading without the mutex

	sends    chan struct{} // asks for a step that transmits
	commits  chan struct{} // wakes the goroutine that writes the store
	finished chan struct{} // closed when the machine has closed
	done     chan struct{} // closed when all is released
	closeErr error

	waking  atomic.Int32 // callers that have been granted a lock and have yet to run
	gate    sync.Mutex
	mu      sync.Mutex // held for each step of the machine, and guards what follows
	machine *core.Machine
	halted  bool
	timer   *time.Timer
	wakeAt  group.Time
	encoder wire.Encoder
	changed chan struct{} // non-nil while someone awaits a change
	ready   bool
	diskErr error
	stats   Stats
	leadership
	monitor
}

// New checks the options, opens the store and starts to listen. It never waits
// for peers: calls do that, and [Node.Ready] does only that.
func New(opts ...Option) (*Node, error) {
	n, err := start(opts)
	if err != nil {
		return nil, fmt.Errorf("peerlock: %w", err)
	}
	return n, nil
}

func start(opts []Option) (*Node, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	n := &Node{
		id: c.id, client: c.client, ttl: c.ttl, plaintext: c.loopbackOnly,
		sends: make(chan struct{}, 1), commits: make(chan struct{}, 1), finished: make(chan struct{}), done: make(chan struct{}),
		monitor: newMonitor(c.logger.With("peerlock", c.id)),
	}
	cfg := group.Config{ID: c.id, Run: newIdentity(), TTL: c.ttl, Seeds: c.peers, Settings: c.settings, Range: group.DefaultRange}

	// The port comes first, so that a failure there leaves the disk untouched.
	n.mesh, err = mesh.New(mesh.Config{
		Transport: c.transport, Listen: c.listen, Run: cfg.Run, ID: c.id, Handler: (*host)(n),
		Timeout: min(max(c.ttl/2, 250*time.Millisecond), 5*time.Second), MinSetup: 2 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("can't listen on %s; stop whatever uses it, or choose another address with WithPeers or WithListen: %w", c.listen, err)
	}
	var stored []journal.Record
	if !c.client {
		if n.store, cfg.Disk, stored, err = openStore(c); err != nil {
			return nil, errors.Join(err, n.mesh.Close())
		}
	}
	// The clock starts after the store is ours, and so after the last process
	// that made promises from it.
	n.clock, cfg.Unix = clock.New(), time.Duration(time.Now().UnixNano())
	if n.machine, err = core.New(cfg, (*host)(n), stored); err != nil {
		return nil, errors.Join(fmt.Errorf("can't start from %s: %w", c.storeName(), err), n.mesh.Close(), n.store.Close())
	}
	n.stats.VotesLoaded = n.machine.Votes()
	if members := len(n.machine.Group.View().Members); !c.client && (members == 2 || members == 0 && len(c.peers) == 2) {
		n.log.Warn("a cluster of two members tolerates no failure; add a third, for example with `peerlock serve`")
	}
	n.timer = time.NewTimer(0)
	n.mesh.Start()
	go n.run()
	return n, nil
}

// newIdentity returns a random number that is not 0 and has room to count up from.
func newIdentity() uint64 { return 1 + rand.Uint64N(1<<62) }

// Ready waits until the node has a lease and, as a member, votes. If ctx ends
// first, the error matches [ErrNoQuorum] and says what is missing.
func (n *Node) Ready(ctx context.Context) (err error) {
	waitErr := n.await(ctx, func() bool {
		err = n.diskErr
		return n.ready || err != nil
	})
	return errors.Join(waitErr, err)
}

// closeTimeout bounds the wait for a stalled disk or log handler.
const closeTimeout = 5 * time.Second

// Close ends every lock and call with [ErrClosed], waits at most a TTL for the
// holders to unlock, and leaves, so that other nodes go on at once. Without a
// majority it does not wait. A member that is closed is still a member, and is
// expected back.
func (n *Node) Close() error {
	n.step(func() { n.machine.Close(ErrClosed) })
	<-n.finished
	select {
	case <-n.done:
		return n.closeErr
	case <-time.After(closeTimeout):
		return errors.New("peerlock: the node has stopped, but a write to its store or log is hanging; the store is closed when that returns")
	}
}

// await waits until cond, which runs within a step, reports true.
func (n *Node) await(ctx context.Context, cond func() bool) (err error) {
	for {
		var changed chan struct{}
		ended := ctx.Err() // not within the step: a lock's context may take one
		n.step(func() {
			n.settle() // so that cond sees what the time alone has changed
			switch err = n.machine.Stopped(); {
			case err != nil || cond():
			case ended != nil:
				err = n.whyWaiting(ended)
			default:
				if n.changed == nil {
					n.changed = make(chan struct{})
				}
				changed = n.changed
			}
		})
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// notify wakes all who await.
func (n *Node) notify() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// whyWaiting returns the error for a call whose context has ended, within a step.
func (n *Node) whyWaiting(ended error) error {
	if problem := n.machine.Group.Problem(); problem != "" {
		return fmt.Errorf("%w: %s: %w", ErrNoQuorum, problem, ended)
	}
	return ended
}
