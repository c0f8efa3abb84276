package compact

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"
)

func TestAgreesWithAPlainMapAsItSwellsAndShrinks(t *testing.T) {
	var m Map[int, int]
	model, r := map[int]int{}, rand.New(rand.NewPCG(1, 2))
	for _, setsIn100 := range []int{0, 90, 2, 90, 0} {
		for i := range 20_000 {
			k := r.IntN(4 * small)
			if r.IntN(100) < setsIn100 {
				m.Set(k, i)
				model[k] = i
			} else {
				m.Delete(k)
				delete(model, k)
			}
			if m.Get(k) != model[k] || m.Len() != len(model) {
				t.Fatalf("key %d has %d among %d, want %d among %d", k, m.Get(k), m.Len(), model[k], len(model))
			}
		}
		if !maps.Equal(maps.Collect(m.All()), model) {
			t.Fatal("the entries differ")
		}
	}
}

func TestGivesMemoryBack(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const size = 100_000
	var m Map[int, int]
	empty := heap()
	for k := range size {
		m.Set(k, k)
	}
	full := heap() - empty
	for k := range size - 1 {
		m.Delete(k)
	}
	if left := heap() - empty; left > full/10 || m.Get(size-1) != size-1 {
		t.Errorf("%d of %d bytes are left, for %d keys", left, full, m.Len())
	}
}
