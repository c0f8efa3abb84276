package errs

import (
	"errors"
	"strings"
	"testing"
)

func TestARevokedLockIsALostOneButNotTheReverse(t *testing.T) {
	if !errors.Is(ErrRevoked, ErrLost) || errors.Is(ErrLost, ErrRevoked) {
		t.Error("ErrRevoked must match ErrLost, and only that way round")
	}
}

func TestUnansweredNamesAFewNodesAndCountsTheRest(t *testing.T) {
	for ids, want := range map[string]string{
		"a":             `waiting for an answer from "a"`,
		"a b c d e f g": `waiting for an answer from "a", "b", "c", "d", "e" and 2 more`,
	} {
		if got := (Unanswered{strings.Fields(ids)}).Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
