package testcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/registry"
)

// A Registry is one in memory that can fail, go back in time, and count its calls.
type Registry struct {
	Latency       atomic.Int64 // of each call, in nanoseconds
	LoseEvery     atomic.Int64 // every write of that many happens, but is never answered
	Down          atomic.Bool  // calls that start meanwhile hang until they are given up
	ReadOnly      atomic.Bool  // writes are denied
	Reads, Writes atomic.Int64

	mu      sync.Mutex
	records Backup
}

// A Backup is a registry's records at one moment. The zero value is empty.
type Backup map[string]stored

type stored struct{ version, value string }

// NewRegistry returns an empty one that is 10 ms away.
func NewRegistry() *Registry {
	r := &Registry{records: Backup{}}
	r.Latency.Store(int64(10 * time.Millisecond))
	return r
}

// Backup copies the records.
func (r *Registry) Backup() Backup {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.records)
}

// Restore replaces the records, with their versions.
func (r *Registry) Restore(b Backup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.records)
	maps.Copy(r.records, b)
}

// Copy returns another registry with the same records.
func (r *Registry) Copy() *Registry {
	other := NewRegistry()
	other.Restore(r.Backup())
	return other
}

// Value returns a key's, and counts no call.
func (r *Registry) Value(key string) string { return r.Backup()[key].value }

// Put writes a key as an operator would, and counts no call.
func (r *Registry) Put(key, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[key] = stored{rand.Text(), value}
}

// An Access is one process's way to a Registry.
type Access struct {
	registry *Registry
	Cut      atomic.Bool // the registry is down for this process
	Closed   atomic.Bool // calls fail at once, as on a closed handle
}

// Access returns a new way to the registry.
func (r *Registry) Access() *Access { return &Access{registry: r} }

// call runs op on the records, halfway through the latency.
func (a *Access) call(ctx context.Context, answered bool, op func(Backup) error) error {
	r := a.registry
	if a.Closed.Load() {
		return errors.New("the database is closed")
	}
	travel := func(arrives bool) error {
		var arrival <-chan time.Time
		if arrives && !a.Cut.Load() {
			arrival = time.After(time.Duration(r.Latency.Load()) / 2)
		}
		select {
		case <-arrival:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := travel(!r.Down.Load()); err != nil {
		return err
	}
	r.mu.Lock()
	result := op(r.records)
	r.mu.Unlock()
	if err := travel(answered); err != nil {
		return err
	}
	return result
}

// Get implements [registry.Registry].
func (a *Access) Get(ctx context.Context, key string) ([]byte, string, error) {
	a.registry.Reads.Add(1)
	var s stored
	err := a.call(ctx, true, func(records Backup) error {
		s = records[key]
		return nil
	})
	return []byte(s.value), s.version, err
}

// Swap implements [registry.Registry].
func (a *Access) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	next, count, every := rand.Text(), a.registry.Writes.Add(1), a.registry.LoseEvery.Load()
	return next, a.call(ctx, every == 0 || count%every != 0, func(records Backup) error {
		switch {
		case a.registry.ReadOnly.Load():
			return errors.New("permission denied")
		case records[key].version != version:
			return registry.ErrConflict
		}
		records[key] = stored{next, string(value)}
		return nil
	})
}
