// Package storetest checks an implementation of [store.Store] against its contract.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/peerlock/peerlock/store"
)

// An Opener does what a starting process does to get its store, short of Load. Every
// call refers to the same storage.
type Opener func() (store.Store, error)

// Check returns an error that names the first duty of [store.Store] that a store
// fails. The storage must be empty at first, and is left with records in it.
//
// Check can't cut the power or start another process. That commits are durable and
// atomic, and that the claim holds between machines, needs tests of your own.
func Check(open Opener) (err error) {
	u := &user{open: open, committed: map[uint64][]byte{}}
	defer func() { err = errors.Join(err, u.close()) }()
	for _, c := range []struct {
		duty  string
		check func() error
	}{
		{"a new store is empty", u.restart},
		{"one user at a time", u.checkExclusion},
		{"Load after Close reopens or fails", u.checkReopening},
		{"changes apply in order", u.checkOrder},
		{"no memory is shared with the caller", u.checkAliasing},
		{"commits survive restarts", u.checkRestarts},
	} {
		if err := c.check(); err != nil {
			return fmt.Errorf("storetest: %s: %w", c.duty, err)
		}
	}
	return nil
}

// A user uses a store as a node does, and remembers what it should hold.
type user struct {
	open      Opener
	store     store.Store // nil while closed
	committed map[uint64][]byte
}

func (u *user) commit(changes ...store.Record) error {
	for _, c := range changes {
		u.committed[c.Key] = bytes.Clone(c.Value)
		if len(c.Value) == 0 {
			delete(u.committed, c.Key)
		}
	}
	return u.store.Commit(changes)
}

func (u *user) close() error {
	s := u.store
	u.store = nil
	if s == nil {
		return nil
	}
	return s.Close()
}

// restart closes the store, opens it again and checks its records.
func (u *user) restart() error {
	if err := u.close(); err != nil {
		return err
	}
	s, err := u.open()
	if err != nil {
		return err
	}
	u.store = s
	records, err := s.Load()
	if err != nil {
		return err
	}
	return u.compare(records)
}

// compare checks what Load returned, and then overwrites it, as its owner may.
func (u *user) compare(records []store.Record) error {
	keys := slices.Sorted(maps.Keys(u.committed))
	if len(records) != len(keys) {
		return fmt.Errorf("loaded %d records, want %d", len(records), len(keys))
	}
	for i, r := range records {
		if want := u.committed[keys[i]]; r.Key != keys[i] || !bytes.Equal(r.Value, want) {
			return fmt.Errorf("loaded key %d with %.20q, want key %d with %.20q", r.Key, r.Value, keys[i], want)
		}
		clear(r.Value)
	}
	return nil
}

// refusesOthers checks that a second user gets ErrInUse.
func (u *user) refusesOthers() error {
	second, err := u.open()
	if err == nil {
		_, err = second.Load()
		if err == nil {
			shared := errors.New("a second user loaded the store, and should have got store.ErrInUse")
			return errors.Join(shared, second.Close())
		}
	}
	if !errors.Is(err, store.ErrInUse) {
		return fmt.Errorf("a second user's error does not wrap store.ErrInUse: %w", err)
	}
	return nil
}

func (u *user) checkExclusion() error {
	// Neither a refusal nor a commit may end the first user's claim.
	first := u.store
	if _, err := first.Load(); !errors.Is(err, store.ErrInUse) {
		shared := errors.New("a second user loaded the same Store value, and should have got store.ErrInUse")
		return errors.Join(shared, err)
	}
	if err := errors.Join(u.refusesOthers(), u.commit(record(1, "vote")), u.refusesOthers(), u.close()); err != nil {
		return err
	}
	if first.Commit([]store.Record{{Key: 1}}) == nil {
		return errors.New("a commit succeeded after Close")
	}
	return u.restart()
}

// checkReopening does what a node does after a failed commit.
func (u *user) checkReopening() error {
	// While the store is closed, another user comes and goes.
	s := u.store
	if err := u.restart(); err != nil {
		return err
	}
	if _, err := s.Load(); err == nil {
		return errors.Join(errors.New("a closed store was reopened while another user had it"), s.Close())
	}
	if err := errors.Join(u.commit(record(1, "later vote")), u.close()); err != nil {
		return err
	}

	records, err := s.Load()
	if err != nil { // allowed, and what Close then says does not matter
		_ = s.Close()
		return u.restart()
	}
	u.store = s
	return errors.Join(u.compare(records), u.refusesOthers(), u.commit(record(1, "last vote")), u.restart())
}

func record(key uint64, value string) store.Record {
	return store.Record{Key: key, Value: []byte(value)}
}

func (u *user) checkOrder() error {
	return errors.Join(u.commit(), u.commit(
		record(math.MaxUint64, "a"), record(0, "a"), record(0, "b"), record(99, "a"), store.Record{Key: 99},
		store.Record{Key: 50}, store.Record{Key: 256}, record(256, "b"), record(2, "a"), record(2, ""),
	), u.restart())
}

func (u *user) checkAliasing() error {
	r := record(1, "another vote")
	err := u.commit(r)
	clear(r.Value)
	return errors.Join(err, u.restart(), u.restart()) // the first overwrites what it loads
}

// checkRestarts commits runs of puts and deletes, which in a B-tree grow, split, empty
// and merge pages.
func (u *user) checkRestarts() error {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		var changes []store.Record
		for range 1 + rng.IntN(4) {
			key, n := rng.Uint64N(1<<rng.IntN(13)), rng.Uint64N(2000)
			size := []int{0, 0, 1, 60, 300}[rng.IntN(5)]
			if rng.IntN(10) == 0 {
				n, size = 2, 100_000
			}
			for i := range n {
				value := bytes.Repeat([]byte{byte(rng.Uint32())}, size)
				changes = append(changes, store.Record{Key: key + i, Value: value})
			}
		}
		if err := errors.Join(u.commit(changes...), u.restart()); err != nil {
			return err
		}
	}
	return nil
}
