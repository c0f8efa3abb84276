package main

import (
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/peerlock/peerlock"
)

// spellings returns the names that a word may stand for, beginning with the word itself. Tables and
// the page show an unusual name as a Go string literal, which a shell passes on with or without its quotes.
func spellings(word string) []string {
	names := []string{word}
	for _, literal := range []string{word, `"` + word + `"`} {
		name, err := strconv.Unquote(literal)
		if err == nil && literal[0] == '"' && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// resolveName returns the first of a word's spellings that is held or awaited, or else the word.
func resolveName(ctx context.Context, node *peerlock.Node, word string) string {
	names := spellings(word)
	if len(names) == 1 {
		return word
	}
	// An error hides no more than it will from the question that follows, which reports it.
	for _, name := range names {
		if holders, _ := node.Holders(ctx, name); len(holders) > 0 {
			return name
		}
		if waiters, _ := node.Waiters(ctx, name); len(waiters) > 0 {
			return name
		}
	}
	return word
}

// bytesUnlessUTF8 returns a name that JSON's strings can't carry exactly, for a field in base64, or else nil.
func bytesUnlessUTF8(name string) []byte {
	if utf8.ValidString(name) {
		return nil
	}
	return []byte(name)
}
