package testnet

import (
	"errors"

	"github.com/peerlock/peerlock/store"
)

// A crashableStore is closed when its node crashes, so that the node's next run can
// open it while the last one's goroutines are still winding down.
type crashableStore struct {
	store.Store
	busy    chan struct{} // a mutex that doesn't stop testing/synctest's clock
	open    bool
	crashed bool
}

func newCrashableStore(base store.Store) *crashableStore {
	return &crashableStore{Store: base, busy: make(chan struct{}, 1), open: base != nil}
}

// use runs f unless the node has crashed.
func (s *crashableStore) use(f func() error) error {
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	if s.crashed {
		return nil
	}
	return f()
}

func (s *crashableStore) Load() (records []store.Record, err error) {
	err = s.use(func() error {
		records, err = s.Store.Load()
		s.open = !errors.Is(err, store.ErrInUse)
		return err
	})
	return records, err
}

func (s *crashableStore) Check() error { return s.use(func() error { return Check(s.Store) }) }

// Check forwards a store's optional method of that name.
func Check(s store.Store) error {
	if s, ok := s.(interface{ Check() error }); ok {
		return s.Check()
	}
	return nil
}

func (s *crashableStore) Commit(changes []store.Record) error {
	return s.use(func() error { return s.Store.Commit(changes) })
}

func (s *crashableStore) Close() error { return s.use(s.release) }

func (s *crashableStore) release() error {
	s.open = false
	return s.Store.Close()
}

// crash calls stop, which stops the node, and closes the store. Later commits are
// dropped but report success, so they are blocked until stop has returned. Otherwise
// the node could act on a write that was never stored.
func (s *crashableStore) crash(stop func()) {
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	stop()
	s.crashed = true
	if s.open {
		_ = s.release() // a real crash reports nothing either
	}
}
