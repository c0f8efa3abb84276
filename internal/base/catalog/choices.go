package catalog

import (
	"fmt"
	"strings"

	alg "github.com/peerlock/peerlock/algorithms"
)

// These name the lock algorithms and the elections.
var (
	AlgorithmNames = newChoices("algorithm", Backends, func(b alg.Backend) string { return b.Name })
	ElectionNames  = newChoices("election", Elections, func(m alg.ElectionMethod) string { return m.Name })
)

// Choices are the names of an enumeration.
type Choices struct {
	kind  string
	Names []string
}

func newChoices[T any](kind string, all []T, name func(T) string) Choices {
	c := Choices{kind: kind}
	for _, one := range all {
		c.Names = append(c.Names, name(one))
	}
	return c
}

// Name returns the name of a value, which may be out of range.
func (c Choices) Name(i int) string {
	if i < 0 || i >= len(c.Names) {
		return fmt.Sprintf("%s(%d)", c.kind, i)
	}
	return c.Names[i]
}

// Check returns an error for a value that is out of range.
func (c Choices) Check(i int) error { return c.Parse(c.Name(i), &i) }

var spelling = strings.NewReplacer("-", "", "–", "", "_", "", " ", "", "ised", "ized")

// Parse reads a name, ignoring case, spaces, hyphens and underscores.
func (c Choices) Parse(text string, into *int) error {
	for i, name := range c.Names {
		if spelling.Replace(name) == spelling.Replace(strings.ToLower(strings.TrimSpace(text))) {
			*into = i
			return nil
		}
	}
	return fmt.Errorf("unknown %s %q; choose from %s", c.kind, text, strings.Join(c.Names, ", "))
}
