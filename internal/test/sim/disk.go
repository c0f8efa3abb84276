package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/store"
)

type disk struct {
	identity     peer.StoreID // as its latest process had it
	records      map[uint64][]byte
	stalledUntil time.Duration
	failing      bool
}

func (d *disk) load() (records []store.Record) {
	for _, key := range slices.Sorted(maps.Keys(d.records)) {
		records = append(records, store.Record{Key: key, Value: d.records[key]})
	}
	return records
}

func (n *Node) blank() {
	n.disk = disk{identity: peer.StoreID(n.w.rand.Uint64() | 1), records: make(map[uint64][]byte)}
}

// Wipe crashes the node and replaces its disk.
func (n *Node) Wipe() {
	n.Crash()
	n.w.logf("%s loses its disk", n.ID)
	n.blank()
	n.w.noteLoss()
}

// StallDisk holds up commits that start within d.
func (n *Node) StallDisk(d time.Duration) {
	n.w.logf("%s's disk stalls for %v", n.ID, d)
	n.disk.stalledUntil = n.w.now + d
}

// FailDisk makes this process's commits fail, as on a full or broken disk, until MendDisk.
func (n *Node) FailDisk() {
	n.w.logf("%s's disk fails", n.ID)
	n.disk.failing = true
}

// MendDisk undoes FailDisk.
func (n *Node) MendDisk() { n.disk.failing = false }

// DeleteDirectory empties the store under a running process, which finds out when it
// next commits or checks.
func (n *Node) DeleteDirectory() {
	if p := n.proc; p != nil && !n.Client {
		n.w.logf("%s's data directory is deleted", n.ID)
		n.disk.records, p.deleted, p.deletedStore = make(map[uint64][]byte), true, p.StoreID()
		n.w.noteLoss()
		p.check()
	}
}

// check finds a deleted directory, unless a commit does so first.
func (p *process) check() {
	p.later(time.Second, func() {
		if p.deleted && p.committing {
			p.check()
		} else if p.deleted {
			p.failStore()
		}
	})
}

// lostRecords reports whether the directory has been deleted under the store in use.
func (p *process) lostRecords() bool { return p.deletedStore == p.StoreID() }

// failStore reopens the store a second later, as the driver does.
func (p *process) failStore() {
	p.CommitFailed()
	p.deleted = false
	p.later(time.Second, func() { p.Reopened(p.node.disk.load()) })
}

// A Snapshot is a disk's contents at one moment.
type Snapshot struct{ records map[uint64][]byte }

// Snapshot copies the node's disk.
func (n *Node) Snapshot() Snapshot { return Snapshot{maps.Clone(n.disk.records)} }

// Restore crashes the node and puts a snapshot back.
func (n *Node) Restore(s Snapshot) {
	n.Crash()
	n.w.logf("%s's disk is restored", n.ID)
	n.disk.records = maps.Clone(s.records)
	n.w.historyLost, n.w.awaitsFounding = true, false
}

// Copy returns another machine, not yet started, with this one's ID and a copy of its disk.
func (n *Node) Copy() *Node {
	twin := n.w.NewMember()
	twin.ID, twin.Peers = n.ID, slices.DeleteFunc(slices.Clone(n.w.Nodes), func(m *Node) bool {
		return m == twin || n.w.view.Member(m.ID) == nil
	})
	twin.Restore(n.Snapshot())
	n.copied, twin.copied = true, true
	n.w.AllowSplit()
	return twin
}
