package view

import (
	"cmp"
	"testing"
)

func TestCompareIDsIsATotalOrderWithNumbersByValue(t *testing.T) {
	ascending := []string{
		"", "-", "0", "00", "01", "1", "1a", "2", "10", "A", "a", "app", "app-", "app-0", "app-02", "app-2",
		"app-2.9", "app-2.10", "app-02a", "app-9", "app-10", "app-99999999999999999999", "app-100000000000000000000",
		"app-a", "app1", "b", "é",
	}
	for i, a := range ascending {
		for j, b := range ascending {
			if got, want := compareIDs(a, b), cmp.Compare(i, j); got != want {
				t.Errorf("compareIDs(%q, %q) = %d, want %d", a, b, got, want)
			}
		}
	}
}
