package testnet

import "github.com/peerlock/peerlock/store"

// A disk is a Store that can be taken from its node.
type disk struct {
	store.Store
	busy     chan struct{} // a mutex that doesn't stop testing/synctest's clock
	released bool
}

func newDisk(s store.Store) *disk {
	return &disk{Store: s, busy: make(chan struct{}, 1), released: s == nil}
}

// use runs f unless the store has been released.
func (d *disk) use(f func() error) error {
	d.busy <- struct{}{}
	defer func() { <-d.busy }()
	if d.released {
		return nil
	}
	return f()
}

func (d *disk) Commit(changes []store.Record) error {
	return d.use(func() error { return d.Store.Commit(changes) })
}

func (d *disk) Close() error { return d.use(d.release) }

func (d *disk) release() error {
	d.released = true
	return d.Store.Close()
}

// unplug releases the store, and drops all later commits. They seem to succeed,
// so they are held back until stop has ended the node, which then can't act on them.
func (d *disk) unplug(stop func()) {
	d.busy <- struct{}{}
	defer func() { <-d.busy }()
	stop()
	if !d.released {
		_ = d.release() // the next run finds out what state it is in
	}
}
