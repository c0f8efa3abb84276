package peerlock_test

import (
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/testnet"
	"github.com/peerlock/peerlock/store"
)

// A node is a machine with an address and a disk, and its latest process.
type node struct {
	*testnet.Process
	c              *cluster
	id, host, addr string
	client         bool
	peers          []string
	opts           []peerlock.Option
	disk           *disk
	current        atomic.Pointer[peerlock.Node] // for goroutines that outlive a process
}

func (c *cluster) newNode(id string) *node {
	return (&node{c: c, id: id}).move(id).wipe()
}

// move gives the node's next run another address.
func (n *node) move(host string) *node {
	n.host, n.addr = host, host+":7400"
	return n
}

// wipe gives the node's next run a blank disk.
func (n *node) wipe() *node {
	if n.disk = new(disk); n.c.fakeTime {
		n.disk.Store = store.NewMemory()
	} else {
		n.disk.dir = n.c.TempDir()
	}
	return n
}

// list sets the peer list of the node's next run.
func (n *node) list(members ...*node) *node {
	n.peers = nil
	for _, m := range members {
		n.peers = append(n.peers, m.id+"="+m.addr)
	}
	return n
}

// with adds options to the node's later runs.
func (n *node) with(opts ...peerlock.Option) *node {
	n.opts = append(n.opts, opts...)
	return n
}

// start runs a new process, after crashing the last if it still runs.
func (n *node) start() *node {
	n.c.Helper()
	n.c.ok(n.tryStart())
	return n
}

func (n *node) tryStart() (err error) {
	c := n.c
	if n.Process != nil {
		n.Crash()
	}
	var s store.Store
	role := peerlock.AsClient()
	if !n.client {
		if n.disk.dir != "" {
			if n.disk.Store, err = store.OpenBolt(n.disk.dir); err != nil {
				return err
			}
		}
		s, role = n.disk, peerlock.WithAlgorithm(c.backend.Algorithm)
	}
	log := slog.New(slog.NewTextHandler(io.MultiWriter(c.Output(), &c.log), nil))
	own := []peerlock.Option{role, peerlock.WithID(n.id), peerlock.WithPeers(n.peers...), peerlock.WithLogger(log)}
	if n.Process, err = testnet.Start(c.T, c.net.host(n.host), s, slices.Concat(own, c.opts, n.opts)...); err == nil {
		n.current.Store(n.Node)
	}
	return err
}

// roll restarts the node as a deployment would.
func (n *node) roll() {
	n.c.Helper()
	n.c.ok(n.Close())
	n.start().ready()
}

func (n *node) ready() *node {
	n.c.Helper()
	if err := n.Ready(n.c.ctx); err != nil {
		n.c.Fatalf("%s: %v", n.id, err)
	}
	return n
}

// notReady checks that the node stays unready, and says why.
func (n *node) notReady(phrases ...string) {
	n.c.Helper()
	err := n.Ready(n.c.after(2 * ttl))
	is(n.c, err, peerlock.ErrNoQuorum)
	says(n.c, err, phrases...)
	if s := n.Status(); s.Ready || s.Problem == "" {
		n.c.Errorf("%s has the status %+v", n.id, s)
	}
}

func (n *node) isolate() { n.c.net.isolate(n.host) }

// A disk is a store that can be slow or full.
type disk struct {
	store.Store
	dir   string       // over TCP
	delay atomic.Int64 // of each commit
	full  atomic.Bool
}

func (d *disk) Commit(changes []store.Record) error {
	time.Sleep(time.Duration(d.delay.Load()))
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return d.Store.Commit(changes)
}
