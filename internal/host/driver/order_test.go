package driver

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOrderSortsByNameAndToken(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\x00", "a", "\xff", "12345678"}
	for count := range 100 {
		holders, prefix := make([]Holder, count), strings.Repeat("p", r.IntN(12))
		for i := range holders {
			holders[i] = Holder{Name: prefix, Token: r.Int64N(3)}
			for range r.IntN(4) {
				holders[i].Name += pieces[r.IntN(len(pieces))]
			}
		}
		var got []Holder
		for _, i := range Order(holders) {
			got = append(got, holders[i])
		}
		slices.SortFunc(holders, func(a, b Holder) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Token, b.Token))
		})
		if !slices.Equal(got, holders) {
			t.Fatalf("got %v, want %v", got, holders)
		}
	}
}
