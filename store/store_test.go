package store

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(a, b []Record) bool {
	return slices.EqualFunc(a, b, func(a, b Record) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) })
}

// A disk starts a node on the same storage each time it is called.
type disk func() (Store, []Record, error)

func boltDisk(dir string) disk {
	return func() (Store, []Record, error) {
		b, err := OpenBolt(dir)
		if err != nil {
			return nil, nil, err
		}
		records, err := b.Load()
		return b, records, err
	}
}

// start opens the store, which must hold want.
func (d disk) start(t testing.TB, want ...Record) Store {
	t.Helper()
	s, got, err := d()
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	if !equal(got, want) {
		t.Fatalf("loaded %d records that differ from the %d committed", len(got), len(want))
	}
	return s
}

// conform runs a test of the Store contract on each implementation.
func conform(t *testing.T, test func(*testing.T, disk)) {
	t.Run("bolt", func(t *testing.T) { test(t, boltDisk(t.TempDir())) })
	t.Run("memory", func(t *testing.T) {
		m := NewMemory()
		test(t, func() (Store, []Record, error) {
			records, err := m.Load()
			return m, records, err
		})
	})
}

func TestChangesApplyInOrder(t *testing.T) {
	conform(t, func(t *testing.T, d disk) {
		a, b := []byte("a"), []byte("b")
		s := d.start(t)
		check(t, s.Commit(nil))
		check(t, s.Commit([]Record{
			{math.MaxUint64, a}, {0, a}, {0, b}, {99, a}, {99, nil},
			{50, nil}, {256, nil}, {256, b}, {2, a}, {2, []byte{}},
		}))
		check(t, s.Close())
		d.start(t, Record{0, b}, Record{256, b}, Record{math.MaxUint64, a})
	})
}

func TestSharesNoMemoryWithItsCaller(t *testing.T) {
	conform(t, func(t *testing.T, d disk) {
		s, value := d.start(t), []byte("vote")
		check(t, s.Commit([]Record{{1, value}}))
		clear(value)
		check(t, s.Close())
		s, records, err := d()
		check(t, err)
		check(t, s.Close())
		clear(records[0].Value)
		d.start(t, Record{1, []byte("vote")})
	})
}

func TestServesOneNodeAtATime(t *testing.T) {
	conform(t, func(t *testing.T, d disk) {
		s, vote := d.start(t), Record{1, []byte("vote")}
		if _, _, err := d(); !errors.Is(err, ErrInUse) {
			t.Fatalf("a second node got %v, want ErrInUse", err)
		}
		check(t, s.Commit([]Record{vote}))
		check(t, s.Close())
		if s.Commit([]Record{{1, nil}}) == nil {
			t.Error("committed after Close")
		}
		d.start(t, vote)
	})
}

func TestMatchesAMapAcrossRestarts(t *testing.T) {
	conform(t, func(t *testing.T, d disk) {
		rng := rand.New(rand.NewPCG(1, 1))
		model := map[uint64][]byte{}
		s := d.start(t)
		for range 60 {
			// Runs of puts and deletes grow, split, empty and merge pages.
			var changes []Record
			for range 1 + rng.IntN(4) {
				key, n := rng.Uint64N(1<<rng.IntN(13)), rng.Uint64N(2000)
				size := []int{0, 0, 1, 60, 300}[rng.IntN(5)]
				if rng.IntN(10) == 0 {
					n, size = 2, 100_000
				}
				for i := range n {
					changes = append(changes, Record{key + i, bytes.Repeat([]byte{byte(rng.Uint32())}, size)})
				}
			}
			check(t, s.Commit(changes))
			check(t, s.Close())
			for _, c := range changes {
				model[c.Key] = c.Value
			}
			var want []Record
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if len(model[key]) > 0 {
					want = append(want, Record{key, model[key]})
				}
			}
			s = d.start(t, want...)
		}
	})
}
