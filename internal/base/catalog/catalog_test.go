package catalog

import (
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/base/view"
)

func TestLookupFindsEveryPairingAndNoOther(t *testing.T) {
	for _, b := range Backends {
		for _, e := range Elections {
			backend, method := Lookup(view.Settings{Algorithm: b.Name, Election: e.Name})
			if backend == nil || method == nil || backend.Name != b.Name || method.Name != e.Name {
				t.Errorf("Lookup of %s and %s = %v, %v", b.Name, e.Name, backend, method)
			}
		}
	}
	backend, method := Lookup(view.Settings{Algorithm: "maekawa", Election: "raft"})
	if backend != nil || method != nil {
		t.Errorf("Lookup of unknown names = %v, %v", backend, method)
	}
}

func TestANameIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		" LIN\n":          "lin",
		"Centralised":     "centralized",
		"Ricart–Agrawala": "ricart-agrawala",
		"RicartAgrawala":  "ricart-agrawala",
		"token_ring":      "token-ring",
		"Token Ring":      "token-ring",
	} {
		var i int
		if err := AlgorithmNames.Parse(typed, &i); err != nil || AlgorithmNames.Name(i) != want {
			t.Errorf("Parse(%q) = %s, %v, want %s", typed, AlgorithmNames.Name(i), err, want)
		}
	}
}

func TestAValueOutOfRangeIsRefusedWithTheChoices(t *testing.T) {
	for _, i := range []int{-1, len(Elections)} {
		if err := ElectionNames.Check(i); err == nil || !strings.Contains(err.Error(), "choose from bully, ") {
			t.Errorf("Check(%d) = %v", i, err)
		}
	}
}
