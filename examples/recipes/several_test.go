package recipes_test

import (
	"context"
	"log"
	"slices"

	"github.com/peerlock/peerlock"
)

// doWithAll runs fn while it holds all the names. Its context ends if any is lost.
func doWithAll(ctx context.Context, node *peerlock.Node, names []string, fn func(ctx context.Context, tokens map[string]int64) error) error {
	// Callers that all lock in one order can't wait for each other in a circle.
	// A name given twice would wait for itself.
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	tokens := make(map[string]int64)

	var from func(ctx context.Context, i int) error
	from = func(ctx context.Context, i int) error {
		if i == len(names) {
			return fn(ctx, tokens)
		}
		return node.Do(ctx, names[i], func(ctx context.Context, token int64) error {
			tokens[names[i]] = token
			return from(ctx, i+1)
		})
	}
	return from(ctx, 0)
}

// Two locks without deadlock.
func Example_twoLocks() {
	var node *peerlock.Node // from peerlock.New

	from, to := "account/bob", "account/alice"
	err := doWithAll(context.Background(), node, []string{from, to}, func(ctx context.Context, tokens map[string]int64) error {
		log.Printf("moving money with tokens %d and %d", tokens[from], tokens[to])
		return ctx.Err()
	})
	if err != nil {
		log.Print(err)
	}
}
