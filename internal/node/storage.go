package node

import (
	"fmt"
	"math"

	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/store"
)

// load opens the store, if this node may run on it.
func (n *Node) load(records []store.Record) (saved *storage.Saved, err error) {
	if n.storage, saved, err = storage.Open(storage.Config{ID: n.cfg.ID, Process: n.cfg.Process, TTL: n.cfg.TTL}, records); err != nil {
		return nil, err
	}
	if n.cfg.Store = n.storage.ID(); saved.View.Number > 0 && !saved.View.IsVoter(n.cfg.Store) {
		return nil, ErrRemoved
	}
	if _, err := n.cfg.Settings.Merge(saved.View.Settings); err != nil {
		return nil, fmt.Errorf("the options don't match the stored cluster, whose settings are fixed: %w", err)
	}
	n.ledger, err = ledger.Load(n.storage.Journal(), records)
	return saved, err
}

// Committed reports that the host has stored the last changes.
func (n *Node) Committed() {
	if n.storage.Committed(n.now, n.shutdown.finished); !n.shutdown.finished {
		n.paxos.SendSaved()
		n.Service.Handover.Stored()
	}
}

// CommitFailed reports that the store has failed. No commit follows until Reopened.
func (n *Node) CommitFailed() {
	n.storage.Failed()
	n.heartbeat.storeFailing = true
}

// Reopened reports what a store that had failed holds now. If that is all that was
// committed, the member goes on with it, and otherwise it starts afresh. It stops rather
// than erase what is somebody else's.
func (n *Node) Reopened(records []store.Record) {
	if intact, err := n.storage.Reopened(records); err != nil {
		n.stop(fmt.Errorf("its data directory was replaced, and %w", err))
	} else if !intact {
		n.cfg.Warn("this member's data directory was deleted or replaced, so it starts afresh and will be swapped in")
		n.discardStore()
	}
}

// discardStore is the one cure for a store that can't be trusted. The member erases it and
// takes a new store ID, and is then like any whose disk was lost.
func (n *Node) discardStore() {
	n.session.End(n.now)
	n.storage.Discard()
	n.ledger.Reset()
	n.screen.SetServed(false)
	n.cfg.Store = n.storage.ID()
	n.peers.Heard(n.cfg.Process, n.cfg.ID, math.MaxInt64, true)
	n.founder, n.paxos, n.mail.own = membership.NewFounder(n.now), n.newPaxos(storage.Acceptor{}), nil
	n.adopt(n.View())
}
