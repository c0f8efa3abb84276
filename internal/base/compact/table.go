package compact

import (
	"iter"
	"slices"
)

// A Table is a Map whose values can be visited in an order that replays exactly,
// with no sorting, and a few at a time. The zero value is empty.
type Table[K comparable, V any] struct {
	byKey Map[K, *row[V]]
	rows  []*row[V]
}

type row[V any] struct {
	value V
	at    int // in Table.rows; -1 once it is deleted
}

// Get returns the value of k, or nil.
func (t *Table[K, V]) Get(k K) *V {
	if r := t.byKey.Get(k); r != nil {
		return &r.value
	}
	return nil
}

// Len returns the number of keys.
func (t *Table[K, V]) Len() int { return len(t.rows) }

// Add returns a zero value for k, which must be absent.
func (t *Table[K, V]) Add(k K) *V {
	r := &row[V]{at: len(t.rows)}
	t.rows = append(t.rows, r)
	t.byKey.Set(k, r)
	return &r.value
}

// Delete removes k, if it is there.
func (t *Table[K, V]) Delete(k K) {
	r, last := t.byKey.Get(k), len(t.rows)-1
	if r == nil {
		return
	}
	t.byKey.Delete(k)
	t.rows[r.at], t.rows[last].at = t.rows[last], r.at
	t.rows[last], t.rows, r.at = nil, t.rows[:last], -1
	if cap(t.rows) > small && last < cap(t.rows)/8 {
		t.rows = append([]*row[V](nil), t.rows...)
	}
}

// All visits the values, roughly newest first. Only the one being visited may be
// deleted meanwhile.
func (t *Table[K, V]) All() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for i := len(t.rows) - 1; i >= 0; i-- {
			if !yield(&t.rows[i].value) {
				return
			}
		}
	}
}

// Walk is All, one value for each call of the result, which reports whether any are
// left. The table may change freely: what is added is left out, and so is what is
// deleted before its turn.
func (t *Table[K, V]) Walk(visit func(*V)) func() (more bool) {
	rows := slices.Clone(t.rows)
	return func() bool {
		if last := len(rows) - 1; last >= 0 {
			r := rows[last]
			if rows[last], rows = nil, rows[:last]; r.at >= 0 {
				visit(&r.value)
			}
		}
		return len(rows) > 0
	}
}
