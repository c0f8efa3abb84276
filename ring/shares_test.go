package ring_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/peerlock/peerlock/ring"
)

func TestSharesPredictOwners(t *testing.T) {
	const names = 50_000
	for _, members := range [][]string{{"a"}, {"a", "b", "c"}} {
		for _, points := range []int{1, 4, ring.DefaultVirtualNodes} {
			r, owned, sum := ring.New(members, points), make(map[string]float64), 0.0
			for i := range names {
				owned[r.Owner(strconv.Itoa(i))] += 1.0 / names
			}
			for id, share := range r.Shares() {
				sum += share
				if math.Abs(share-owned[id]) > 0.01 {
					t.Errorf("with %d points, %s has the share %v but owns %v", points, id, share, owned[id])
				}
			}
			if sum != 1 {
				t.Errorf("with %d points, the shares of %v add up to %v", points, members, sum)
			}
		}
	}
	if shares := ring.New(nil, 1).Shares(); len(shares) != 0 {
		t.Errorf("an empty ring has the shares %v", shares)
	}
}
