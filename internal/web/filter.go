package web

import (
	"slices"
	"strings"
)

// A filter is the text that a reader looks for. The empty one keeps everything.
type filter string

// names reports whether the filter is that very name, as it is or as the page shows it.
func (f filter) names(name string) bool { return name == string(f) || legible(name) == string(f) }

// A searchable is what a row of a table is made from.
type searchable interface {
	title() string
	// mentions reports whether has is true of any other text in it, such as a label or a node's ID.
	mentions(has func(string) bool) bool
}

// matching returns the items in which the filter's text occurs. One with that very name comes
// first, or a limit might cut it.
func matching[Item searchable](items []Item, f filter) (found []Item) {
	if f == "" {
		return items
	}
	lower := strings.ToLower(string(f))
	// The text may be in any letter case, and of a string as it is or as the page shows it.
	has := func(s string) bool {
		return strings.Contains(s, string(f)) || strings.Contains(strings.ToLower(legible(s)), lower)
	}
	for _, item := range items {
		switch {
		case f.names(item.title()):
			found = slices.Insert(found, 0, item)
		case has(item.title()), item.mentions(has):
			found = append(found, item)
		}
	}
	return found
}
