package peer

import "testing"

func TestAMajorityIsMoreThanHalf(t *testing.T) {
	all := Voters{1, 2, 3, 4, 5}
	for size, needed := range []int{1, 1, 2, 2, 3, 3} {
		for passed := range size + 1 {
			if got := all[:size].Majority(all[:passed].Has); got != (passed >= needed) {
				t.Errorf("%d of %d: %v", passed, size, got)
			}
		}
	}
}
