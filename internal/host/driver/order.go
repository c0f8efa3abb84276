package driver

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// Order returns the indices of holders, sorted by name, token, time and node. It sorts small keys that
// begin where the names differ, since moving and comparing whole holders is slow.
func Order(holders []Holder) []int {
	type key struct {
		head  uint64
		index int
	}
	keys, shared := make([]key, len(holders)), sharedPrefix(holders)
	for i := range holders {
		var head [8]byte
		copy(head[:], holders[i].Name[shared:])
		keys[i] = key{binary.BigEndian.Uint64(head[:]), i}
	}
	slices.SortFunc(keys, func(x, y key) int {
		if x.head != y.head {
			return cmp.Compare(x.head, y.head)
		}
		a, b := &holders[x.index], &holders[y.index]
		if byName := strings.Compare(a.Name, b.Name); byName != 0 {
			return byName
		}
		return cmp.Or(cmp.Compare(a.Token, b.Token), cmp.Compare(a.Since, b.Since), strings.Compare(a.ID, b.ID))
	})
	order := make([]int, len(keys))
	for i, k := range keys {
		order[i] = k.index
	}
	return order
}

// sharedPrefix returns how many bytes all the names begin with.
func sharedPrefix(holders []Holder) int {
	if len(holders) == 0 {
		return 0
	}
	prefix := holders[0].Name
	for i := range holders {
		for !strings.HasPrefix(holders[i].Name, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return len(prefix)
}
