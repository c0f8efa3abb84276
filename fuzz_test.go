package peerlock

import (
	"encoding"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/peerlock/peerlock/internal/base/catalog"
)

func FuzzAlgorithmNames(f *testing.F) {
	for _, name := range slices.Concat(catalog.AlgorithmNames.Names, catalog.ElectionNames.Names,
		[]string{"", " Token_Ring\n", "centralised", "algorithm(7)", "\x1b[2J"}) {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkChoice(t, text, Centralized, catalog.AlgorithmNames.Names)
		checkChoice(t, text, RingMax, catalog.ElectionNames.Names)
	})
}

// checkChoice demands one of the names, or an error that lists them and changes nothing.
func checkChoice[T interface {
	comparable
	fmt.Stringer
}, P interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, text string, before T, names []string) {
	got := before
	if err := P(&got).UnmarshalText([]byte(text)); err != nil {
		unsafe := strings.ContainsFunc(err.Error(), func(r rune) bool { return !unicode.IsPrint(r) })
		if got != before || unsafe || !strings.Contains(err.Error(), strings.Join(names, ", ")) {
			t.Errorf("%q turned %v into %v, with the error %v", text, before, got, err)
		}
	} else if !slices.Contains(names, got.String()) || slices.Contains(names, text) && got.String() != text {
		t.Errorf("%q reads as %v", text, got)
	}
}
