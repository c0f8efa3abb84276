package store

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Memory is a [Store] for tests and for peerlock.InProcess.
// It keeps its records after Close, so that it
// can be handed to a restarted node, but not past the end of the process. It is
// safe for concurrent use.
type Memory struct {
	mu      sync.Mutex
	records map[uint64][]byte
	loaded  bool
	closed  bool
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// Load claims the store, reopening it if it was closed, and returns its records
// in key order. Until Close, another Load fails with [ErrInUse].
func (m *Memory) Load() ([]Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loaded {
		return nil, fmt.Errorf("memory store is %w: close that node first, or give each node its own store", ErrInUse)
	}
	m.loaded, m.closed = true, false
	var records []Record
	for _, key := range slices.Sorted(maps.Keys(m.records)) {
		records = append(records, Record{key, bytes.Clone(m.records[key])})
	}
	return records, nil
}

// Commit applies the changes in order. It fails only if the store is closed.
func (m *Memory) Commit(changes []Record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return errClosed
	}
	if m.records == nil {
		m.records = make(map[uint64][]byte)
	}
	for _, c := range changes {
		if len(c.Value) == 0 {
			delete(m.records, c.Key)
		} else {
			m.records[c.Key] = bytes.Clone(c.Value)
		}
	}
	return nil
}

// Close releases the store for the next Load.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded, m.closed = false, true
	return nil
}
