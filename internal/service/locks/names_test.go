package locks

import (
	"strings"
	"testing"
)

func TestNoTwoNamesShareAKey(t *testing.T) {
	names := []string{"a", "\x00a", escape, strings.Repeat("n", MaxName)}
	for kind := Plain; kind <= Group; kind++ {
		names = append(names, Key(kind, escape+"a"), Key(kind, "b")+"!", "b!!")
	}
	type entry struct {
		kind Kind
		name string
	}
	seen := make(map[string]entry)
	for kind := Plain; kind <= Group; kind++ {
		for _, name := range append(names, "b!") {
			key := Key(kind, name)
			if other, taken := seen[key]; taken && other != (entry{kind, name}) || len(key) > MaxKey {
				t.Errorf("%d %q has the key %q, as has %v", kind, name, key, other)
			}
			seen[key] = entry{kind, name}
		}
	}
	if Key(Plain, "a") != "a" {
		t.Error("stored votes and the hash ring know a plain name as itself")
	}
}
