package compact

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListsAgreeWithSlices(t *testing.T) {
	var (
		lists    [2]List[int]
		models   [2][]int
		elements [6]Element[int]
	)
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		v := r.IntN(len(elements))
		e := &elements[v]
		e.Value = v
		for i := range models {
			models[i] = slices.DeleteFunc(models[i], func(other int) bool { return other == v })
		}
		if i := r.IntN(3); i < len(lists) {
			lists[i].Push(e)
			models[i] = append(models[i], v)
		} else {
			e.Remove()
		}
		for i, want := range models {
			l := &lists[i]
			if got := slices.Collect(l.All()); !slices.Equal(got, want) || l.Len() != len(want) ||
				l.Has(e) != slices.Contains(want, v) || len(want) > 0 && l.Front() != want[0] {
				t.Fatalf("the list is %v of length %d, want %v", got, l.Len(), want)
			}
		}
	}
}
