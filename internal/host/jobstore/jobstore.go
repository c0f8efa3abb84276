// Package jobstore connects the jobs' records to a real registry, and brings in those that the
// slots of an earlier release kept in their view.
package jobstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/host/lifetime"
	"github.com/peerlock/peerlock/registry"
)

// timeout bounds each call of the registry. A request is repeated, at another member, long before.
const timeout = 5 * time.Second

// A Store is a registry as a member's state machine uses it. Each call has a goroutine, and the
// machine bounds how many there are.
type Store struct {
	ctx      context.Context
	cancel   context.CancelFunc
	end      func() // its lifetime
	registry registry.Registry
	step     func(event func())
	calls    sync.WaitGroup
}

// New returns a Store whose answers are given to step to run. Close must follow its first call.
func New(r registry.Registry, step func(event func())) *Store {
	s := &Store{registry: r, step: step}
	s.ctx, s.end = lifetime.Begin(context.Background())
	s.ctx, s.cancel = context.WithCancel(s.ctx)
	return s
}

// Get starts a read.
func (s *Store) Get(key string, done func(value []byte, version string, err error)) {
	s.start(func(ctx context.Context) func() {
		value, version, err := s.registry.Get(ctx, key)
		err = plain(err)
		return func() { done(value, version, err) }
	})
}

// Swap starts a write.
func (s *Store) Swap(key, version string, value []byte, done func(conflict bool, err error)) {
	s.start(func(ctx context.Context) func() {
		_, err := s.registry.Swap(ctx, key, version, value)
		conflict := errors.Is(err, registry.ErrConflict)
		err = plain(err)
		return func() { done(conflict, err) }
	})
}

// plain keeps only an error's text. A registry is users' code, which a step must not call.
func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

func (s *Store) start(call func(context.Context) (answer func())) {
	s.calls.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, timeout)
		defer cancel()
		if answer := call(ctx); s.ctx.Err() == nil {
			s.step(answer)
		}
	})
}

// Close ends the calls that are under way, and waits for them. The machine must have closed.
func (s *Store) Close() error {
	s.cancel()
	s.calls.Wait()
	s.end()
	return nil
}
