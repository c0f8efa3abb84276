package compact

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestATableAgreesWithAPlainMap(t *testing.T) {
	var table Table[int, int]
	model, r := map[int]bool{}, rand.New(rand.NewPCG(3, 4))
	for _, addsIn100 := range []int{90, 2, 90, 0} {
		for range 20_000 {
			k := r.IntN(4 * small)
			if r.IntN(100) >= addsIn100 {
				table.Delete(k)
				delete(model, k)
			} else if !model[k] {
				*table.Add(k), model[k] = k, true
			}
			if v := table.Get(k); v != nil != model[k] || v != nil && *v != k || table.Len() != len(model) {
				t.Fatalf("key %d has %v among %d, want %v among %d", k, v, table.Len(), model[k], len(model))
			}
		}
		var all []int
		for v := range table.All() {
			all = append(all, *v)
		}
		if slices.Sort(all); !slices.Equal(all, slices.Sorted(maps.Keys(model))) {
			t.Fatal("the entries differ")
		}
	}
	for v := range table.All() {
		table.Delete(*v)
	}
	if table.Len() != 0 || cap(table.rows) > small {
		t.Errorf("%d keys are left, and room for %d", table.Len(), cap(table.rows))
	}
}

func TestAWalkVisitsOnlyWhatWasThereThroughout(t *testing.T) {
	var table Table[string, string]
	for _, k := range []string{"stays", "goes", "returns", "first"} {
		*table.Add(k) = k
	}
	var visited []string
	next := table.Walk(func(v *string) { visited = append(visited, *v) })
	more := next()
	table.Delete("goes")
	table.Delete("returns")
	*table.Add("returns"), *table.Add("comes") = "returns", "comes"
	for more {
		more = next()
	}
	if want := []string{"first", "stays"}; !slices.Equal(visited, want) {
		t.Errorf("visited %v, want %v", visited, want)
	}
}
