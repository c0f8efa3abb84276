package driver

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/store"
)

// storeCheck is the time between two looks at a store that is idle or has failed.
const storeCheck = time.Second

// A disk writes a member's commits to its store, and reopens the store after a failure.
type disk struct {
	driver  *Driver
	store   store.Store         // nil on a client
	commits chan []store.Record // from steps to [disk.write]
	err     error               // why the member has stopped voting; used only within steps
}

// open opens the store, and returns its records.
func (k *disk) open(c *config.Config) (_ []store.Record, err error) {
	if k.store = c.Store; k.store == nil {
		if k.store, err = store.OpenBolt(c.DataDir); err != nil {
			return nil, err
		}
	}
	return load(k.store)
}

// load leaves the store closed if it fails, unless it is another node's to close.
func load(s store.Store) (records []store.Record, err error) {
	err = guard(func() (err error) {
		records, err = s.Load()
		return err
	})
	if err != nil && !errors.Is(err, store.ErrInUse) {
		err = errors.Join(err, guard(s.Close))
	}
	return records, err
}

// guard turns a store's panic into its failure. Stores are users' code, and few expect to
// be used again after Close.
func guard(call func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the store panicked: %v", r)
		}
	}()
	return call()
}

// write commits until the machine has closed and has nothing left to store, and
// then closes the store.
func (k *disk) write() error {
	ticker := time.NewTicker(storeCheck)
	defer ticker.Stop()
	for {
		var err error
		select {
		case changes := <-k.commits:
			err = k.commit(changes)
		case <-ticker.C:
			if s, ok := k.store.(interface{ Check() error }); ok {
				err = guard(s.Check)
			}
		case <-k.driver.finished:
			for len(k.commits) > 0 && err == nil {
				err = k.commit(<-k.commits)
			}
			return errors.Join(err, guard(k.store.Close))
		}
		if err != nil && !k.reopen(err, ticker.C) {
			return nil
		}
	}
}

func (k *disk) commit(changes []store.Record) error {
	d := k.driver
	start := d.clock.Now()
	if err := guard(func() error { return k.store.Commit(changes) }); err != nil {
		return err
	}
	d.step(func() {
		if k.err != nil {
			k.err = nil
			d.monitor.Log(slog.LevelInfo, "this member is voting again")
			d.changed.raise()
		}
		d.monitor.Stats.Commits.Add(d.clock.Now() - start)
		d.node.Committed()
	})
	return nil
}

// reopen closes a store that has failed, since what it holds is unknown, and loads it
// again at each tick until that works. It reports false if the machine closes first.
func (k *disk) reopen(cause error, tick <-chan time.Time) bool {
	d := k.driver
	d.step(func() {
		first := k.err == nil
		k.err = fmt.Errorf("peerlock: this member has stopped voting until its disk works again: %w", cause)
		if first && !d.halted {
			d.monitor.Log(slog.LevelError, k.err.Error())
		}
		d.node.CommitFailed()
		for len(k.commits) > 0 {
			<-k.commits // the machine repeats it
		}
		d.changed.raise()
	})
	_ = guard(k.store.Close) // it has failed already
	for {
		select {
		case <-tick:
		case <-d.finished:
			return false
		}
		if records, err := load(k.store); err == nil {
			d.step(func() {
				if !d.halted {
					d.node.Reopened(records)
				}
			})
			return true
		}
	}
}
