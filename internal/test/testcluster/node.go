package testcluster

import (
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/store"
)

// A Node is a machine with an address and a disk, and its latest process.
type Node struct {
	*testnet.Process
	c              *Cluster
	ID, Host, Addr string
	Client         bool
	peers          []string
	opts           []peerlock.Option
	Disk           *Disk
	current        atomic.Pointer[peerlock.Node] // the latest process, for goroutines that outlive a restart
}

// NewNode returns a machine with a blank disk, which has not been started.
func (c *Cluster) NewNode(id string) *Node {
	return (&Node{c: c, ID: id}).Move(id).Wipe()
}

// Move gives the node's next run another address.
func (n *Node) Move(host string) *Node {
	n.Host, n.Addr = host, host+":"+port
	return n
}

// Wipe gives the node's next run a blank disk.
func (n *Node) Wipe() *Node {
	n.Disk = new(Disk)
	if n.c.fakeTime {
		n.Disk.Store = store.NewMemory()
	} else {
		n.Disk.Dir = n.c.TempDir()
	}
	return n
}

// List sets the peer list of the node's next run.
func (n *Node) List(members ...*Node) *Node {
	n.peers = nil
	for _, m := range members {
		n.peers = append(n.peers, m.ID+"="+m.Addr)
	}
	return n
}

// With adds options to the node's later runs.
func (n *Node) With(opts ...peerlock.Option) *Node {
	n.opts = append(n.opts, opts...)
	return n
}

// Start runs a new process, after crashing the last if it still runs.
func (n *Node) Start() *Node {
	n.c.Helper()
	n.c.OK(n.TryStart())
	return n
}

// TryStart is Start, but returns the error of New.
func (n *Node) TryStart() (err error) {
	c := n.c
	if n.Process != nil {
		n.Crash()
	}
	var s store.Store
	role := peerlock.AsClient()
	if !n.Client {
		if n.Disk.Dir != "" {
			if n.Disk.Store, err = store.OpenBolt(n.Disk.Dir); err != nil {
				return err
			}
		}
		s, role = n.Disk, peerlock.WithAlgorithm(c.Algorithm)
	}
	own := []peerlock.Option{role, peerlock.WithID(n.ID), peerlock.WithPeers(n.peers...), c.withLogger()}
	host := c.Net.Host(n.Host)
	if !c.fakeTime {
		host = config.Fresh{Transport: host} // or it would wait out a steady TTL
	}
	n.Process, err = testnet.Start(c.T, host, s, slices.Concat(own, c.Opts, c.steady[n.ID], n.opts)...)
	if err == nil {
		n.current.Store(n.Node)
	}
	return err
}

// Stop closes the node, which must succeed.
func (n *Node) Stop() {
	n.c.Helper()
	n.c.OK(n.Close())
}

// Roll closes the node, starts it again and waits until it is ready.
func (n *Node) Roll() {
	n.c.Helper()
	n.Stop()
	n.Start().AwaitReady()
}

// AwaitReady waits until the node is ready.
func (n *Node) AwaitReady() *Node {
	n.c.Helper()
	if err := n.Ready(n.c.Ctx); err != nil {
		n.c.Fatalf("%s: %v", n.ID, err)
	}
	return n
}

// NotReady checks that the node stays unready, and says why.
func (n *Node) NotReady(phrases ...string) {
	n.c.Helper()
	err := n.Ready(n.c.After(2 * TTL))
	Is(n.c, err, peerlock.ErrNoQuorum)
	Says(n.c, err, phrases...)
	if s := n.Status(); s.Ready || s.Problem == "" {
		n.c.Errorf("%s has the status %+v", n.ID, s)
	}
}

// Isolate drops all that the node sends or is sent, until the network heals.
func (n *Node) Isolate() { n.c.Net.isolate(n.Host) }

// A Disk is a store that can be slow or full.
type Disk struct {
	store.Store
	Dir   string       // for bbolt; empty if the store is in memory
	Delay atomic.Int64 // added to each commit, in nanoseconds
	Full  atomic.Bool
}

// Commit stores changes after the delay, unless the disk is full.
func (d *Disk) Commit(changes []store.Record) error {
	time.Sleep(time.Duration(d.Delay.Load()))
	if d.Full.Load() {
		return syscall.ENOSPC
	}
	return d.Store.Commit(changes)
}

// Check looks whether the store is still there.
func (d *Disk) Check() error { return testnet.Check(d.Store) }

// OnDisk puts the node's store in dir, even in fake time.
func (n *Node) OnDisk(dir string) *Node {
	n.Disk.Dir = dir
	return n
}
