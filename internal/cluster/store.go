package cluster

import (
	"fmt"
	"math"

	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/store"
)

// The warnings about this member's store that it can give by itself. Package screen has the others.
const (
	StoreDeleted  = "this member's data directory was deleted or replaced, so it starts afresh and will be swapped in"
	StoreReplaced = "this member's disk was replaced by another in the meantime, so it starts afresh"
)

// load opens the store, if this node may run on it.
func (c *Cluster) load(records []store.Record) (err error) {
	c.storage, c.saved, err = storage.Open(storage.Config{
		ID: c.cfg.ID, Process: c.cfg.Process, TTL: c.cfg.TTL,
	}, records)
	if err != nil {
		return err
	}
	c.cfg.Store = c.storage.ID()
	v := &c.saved.View
	if v.Number > 0 && !v.IsVoter(c.cfg.Store) {
		return ErrRemoved
	}
	if _, err := c.cfg.Settings.Merge(v.Settings); err != nil {
		return fmt.Errorf("the options don't match the stored cluster, whose settings are fixed: %w", err)
	}
	return nil
}

// NextCommit returns changes to store, or nil if there are none or a commit is in flight. The
// answer is [Cluster.Stored] or [Cluster.CommitFailed].
func (c *Cluster) NextCommit() []store.Record { return c.storage.Take(c.now) }

// Stored reports that the last commit is on disk. A node that has closed sends nothing more.
func (c *Cluster) Stored(closed bool) {
	c.storage.Committed(c.now, closed)
	if !closed {
		c.views.paxos.SendSaved()
	}
}

// CommitFailed reports that the store has failed. No commit follows until Reopened.
func (c *Cluster) CommitFailed() {
	c.storage.Failed()
	c.storeFailing = true
}

// Reopened reports what a store that had failed holds now. If that is all that was
// committed, the member goes on with it, and otherwise it starts afresh. It stops rather
// than erase what is somebody else's.
func (c *Cluster) Reopened(records []store.Record) {
	intact, err := c.storage.Reopened(records)
	if err != nil {
		c.stop(fmt.Errorf("its data directory was replaced, and %w", err))
	} else if !intact {
		c.cfg.Warn(StoreDeleted)
		c.discardStore()
	}
}

// discardStore is the one cure for a store that can't be trusted. The member erases it and
// takes a new store ID, and is then like any whose disk was lost.
func (c *Cluster) discardStore() {
	c.session.End(c.now)
	c.storage.Discard()
	c.service.DiscardRecords()
	c.screen.SetServed(false)
	c.cfg.Store = c.storage.ID()
	c.peers.Heard(c.cfg.Process, c.cfg.ID, math.MaxInt64, true)
	c.mail.own = nil
	c.views.resume(storage.Acceptor{})
	c.views.adopt(c.View())
}
