// Package compact provides containers for millions of entries, which give memory back.
package compact

import (
	"iter"
	"maps"
)

// small is the size below which a map is not worth rebuilding.
const small = 1024

// A Map is a map whose memory follows its size. Go's own never shrinks, so one
// burst of a million names would be paid for until the process ends. The zero
// value is empty.
type Map[K comparable, V any] struct {
	m    map[K]V
	peak int
}

// Get returns the value of k, or the zero value.
func (m *Map[K, V]) Get(k K) V { return m.m[k] }

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.m) }

// Set stores v under k.
func (m *Map[K, V]) Set(k K, v V) {
	if m.m == nil {
		m.m = make(map[K]V)
	}
	m.m[k] = v
	m.peak = max(m.peak, len(m.m))
}

// Delete removes k.
func (m *Map[K, V]) Delete(k K) {
	delete(m.m, k)
	if m.peak > small && len(m.m) < m.peak/8 {
		m.m, m.peak = maps.Collect(maps.All(m.m)), len(m.m)
	}
}

// All visits the entries in no fixed order. The map must not change meanwhile.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.m) }
