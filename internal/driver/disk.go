package driver

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/config"
	"github.com/peerlock/peerlock/internal/journal"
	"github.com/peerlock/peerlock/store"
)

// recordFormat is the version of what the records mean. The store has its own, for
// how they are kept.
const recordFormat = 1

// An identity is a store's first record.
type identity struct {
	Format int
	ID     string
	Disk   uint64 // random, so that a blank disk can't pass for the one it replaces
}

// openStore opens a member's store, and gives a blank one its identity.
func openStore(c *config.Config) (s store.Store, disk uint64, stored []journal.Record, err error) {
	if s = c.Store; s == nil {
		if s, err = store.OpenBolt(c.DataDir); err != nil {
			return nil, 0, nil, err
		}
	}
	records, err := s.Load()
	if errors.Is(err, store.ErrInUse) {
		return nil, 0, nil, err // it is another node's to close
	}
	if err == nil {
		disk, err = identify(s, records, c)
	}
	if err != nil {
		return nil, 0, nil, errors.Join(err, s.Close())
	}
	for _, r := range records {
		stored = append(stored, journal.Record(r))
	}
	return s, disk, stored, nil
}

func identify(s store.Store, records []store.Record, c *config.Config) (disk uint64, err error) {
	id := identity{recordFormat, c.ID, newIdentity()}
	if len(records) == 0 {
		value, err := codec.Marshal(&id)
		if err != nil {
			return 0, err
		}
		return id.Disk, s.Commit([]store.Record{{Key: journal.IdentityKey, Value: value}})
	}
	switch {
	case records[0].Key != journal.IdentityKey || codec.Unmarshal(records[0].Value, &id) != nil || id.Disk == 0:
		return 0, fmt.Errorf("%w: %s has no identity; empty it, and the other members will swap this one in", store.ErrDamaged, c.StoreName())
	case id.Format > recordFormat:
		return 0, fmt.Errorf("%w: %s has records of format %d, and this release reads up to %d; upgrade it", store.ErrNewerVersion, c.StoreName(), id.Format, recordFormat)
	case id.ID != c.ID:
		return 0, fmt.Errorf("%s belongs to the member %q, not %q; give that ID to WithID, or give each member its own", c.StoreName(), id.ID, c.ID)
	}
	return id.Disk, nil
}

// writeStore commits until the machine has closed, and then closes the store.
// All that gathers during one commit goes into the next.
func (d *Driver) writeStore() error {
	for running := true; running; {
		select {
		case <-d.commits:
		case <-d.finished:
			running = false
		}
		var batch []journal.Record
		d.Step(func() { batch = d.Machine.TakeCommit() })
		for batch != nil {
			batch = d.commit(batch)
		}
	}
	return d.store.Close()
}

// commit stores one batch, and returns the next.
func (d *Driver) commit(batch []journal.Record) (next []journal.Record) {
	changes := make([]store.Record, len(batch))
	for i, r := range batch {
		changes[i] = store.Record(r)
	}
	start := d.Clock.Now()
	err := d.store.Commit(changes)
	d.Step(func() {
		if err != nil {
			// What the disk now holds is unknown, so nothing more is written to it.
			d.DiskErr = fmt.Errorf("peerlock: this member has stopped voting, because a write to its disk failed; mend the disk and restart it: %w", err)
			d.report(slog.LevelError, d.DiskErr.Error())
			d.Machine.Group.DiskFailed()
			d.Notify()
			return
		}
		d.hooks.Committed(d.Clock.Now() - start)
		d.Machine.Committed()
		d.Settle()
		next = d.Machine.TakeCommit()
	})
	return next
}
