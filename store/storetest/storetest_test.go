package storetest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/store/storetest"
)

// Each of these stores fails one duty.
type (
	shared    struct{ *store.Memory }
	vague     struct{ *store.Memory }
	unsorted  struct{ *store.Memory }
	forgetful struct{ *store.Memory }
)

func (s shared) Load() ([]store.Record, error) {
	_ = s.Close()
	return s.Memory.Load()
}

func (s vague) Load() ([]store.Record, error) {
	records, err := s.Memory.Load()
	if err != nil {
		return nil, errors.New("busy")
	}
	return records, nil
}

func (s unsorted) Load() ([]store.Record, error) {
	records, err := s.Memory.Load()
	slices.Reverse(records)
	return records, err
}

func (s forgetful) Commit(changes []store.Record) error {
	return s.Memory.Commit(changes[:min(len(changes), 100)])
}

// A handle is one process's view of common storage.
type handle struct {
	store.Store
	closed bool
	reopen func(store.Store) ([]store.Record, error) // its Load after Close
	loaded bool
}

func (h *handle) Load() (records []store.Record, err error) {
	if h.closed {
		records, err = h.reopen(h.Store)
	} else {
		records, err = h.Store.Load()
	}
	h.loaded = h.loaded || err == nil
	return records, err
}

func (h *handle) Close() error {
	loaded := h.loaded
	h.closed, h.loaded = true, false
	if !loaded {
		return nil
	}
	return h.Store.Close()
}

func checkHandles(reopen func(store.Store) ([]store.Record, error)) error {
	m := store.NewMemory()
	return storetest.Check(func() (store.Store, error) { return &handle{Store: m, reopen: reopen}, nil })
}

func TestAcceptsAStoreThatCannotReopen(t *testing.T) {
	if err := checkHandles(func(store.Store) ([]store.Record, error) { return nil, errors.New("closed") }); err != nil {
		t.Error(err)
	}
}

func TestRejectsFaultyReopening(t *testing.T) {
	for want, reopen := range map[string]func(store.Store) ([]store.Record, error){
		"reopened while another user had it": func(store.Store) ([]store.Record, error) { return nil, nil },
		`want key 1 with "later vote"`: func(s store.Store) ([]store.Record, error) {
			_, err := s.Load()
			return []store.Record{{Key: 1, Value: []byte("vote")}}, err // from a stale cache
		},
	} {
		if err := checkHandles(reopen); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// This store refuses a second Load on one value, but each value thinks itself alone.
func TestRejectsExclusionWithinOneProcessOnly(t *testing.T) {
	err := storetest.Check(func() (store.Store, error) { return store.NewMemory(), nil })
	if err == nil || !strings.Contains(err.Error(), "one user at a time: a second user loaded the store") {
		t.Errorf("got %v, want a failure of exclusion", err)
	}
}

func TestRejectsFaultyStores(t *testing.T) {
	for want, s := range map[string]store.Store{
		"one user at a time: a second user loaded": shared{store.NewMemory()},
		"should have got store.ErrInUse\nbusy":     vague{store.NewMemory()},
		"changes apply in order":                   unsorted{store.NewMemory()},
		"commits survive restarts":                 forgetful{store.NewMemory()},
	} {
		err := storetest.Check(func() (store.Store, error) { return s, nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: got %v, want %q", s, err, want)
		}
	}
}
