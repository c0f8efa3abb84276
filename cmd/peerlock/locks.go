package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/peerlock/peerlock"
)

const locksHelp = `
Shows who holds NAME and who waits for it, or that for every lock, role and semaphore.

Examples:
  peerlock locks
  peerlock locks invoice/42 --json
  peerlock locks --prefix invoice/
`

const revokeHelp = `
Ends the hold that ` + "`peerlock locks`" + ` shows with that name and token, and none of its
node's others. The holder hears first, and a command that it runs is killed.
Exits with 1 if nobody has that token, so a later holder is never hit by mistake.

Example:
  peerlock revoke backup "$(peerlock locks backup --json | jq -r '.[0].token')"
`

func defineLocks(f *flags) func() error {
	a := newAdmin(f, "; a silent node delays this until its lease ends")
	onlyWaiters := f.Bool("waiters", false, "show only who waits")
	prefix := f.String("prefix", "", "show only the names that begin with this `text`")
	return func() error {
		if f.given("prefix") && len(f.operands) > 0 {
			return f.misuse("give a name or --prefix, not both")
		}
		// What has been heard by the timeout is shown with the error.
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			var (
				holders    []peerlock.Holder
				holdersErr error
				asking     sync.WaitGroup
			)
			name := resolveName(ctx, node, cmp.Or(f.operands...))
			if !*onlyWaiters {
				asking.Go(func() { holders, holdersErr = node.Holders(ctx, name) })
			}
			waiters, err := node.Waiters(ctx, name)
			asking.Wait()
			err = cmp.Or(holdersErr, err)
			unwanted := func(name string) bool { return !strings.HasPrefix(name, *prefix) }
			holders = slices.DeleteFunc(holders, func(h peerlock.Holder) bool { return unwanted(h.Name) })
			waiters = slices.DeleteFunc(waiters, func(w peerlock.Waiter) bool { return unwanted(w.Name) })
			switch {
			case err != nil && len(holders)+len(waiters) == 0:
				return nil, err
			case *onlyWaiters:
				return newWaitersReport(waiters), err
			case a.json:
				return newLocksReport(holders, newWaitersReport(waiters)), err
			}
			return stacked{newLocksReport(holders, nil), newWaitersReport(waiters)}, err
		})
	}
}

func defineRevoke(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		words := f.operands
		token, err := strconv.ParseInt(strings.Trim(words[1], listSpace+`"`), 10, 64) // jq prints quotes without -r
		if err != nil || token <= 0 {
			return f.misuse(fmt.Sprintf("%q is not a token, which `peerlock locks` shows", words[1]))
		}
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			return revoke(ctx, node, words[0], token)
		})
	}
}

// revoke tries each name that a word may stand for. The token keeps it from ending another hold.
func revoke(ctx context.Context, node *peerlock.Node, word string, token int64) (report, error) {
	var first error
	for _, name := range spellings(word) {
		err := node.Revoke(ctx, name, token)
		switch {
		case err == nil:
			return revokeReport{name, token}, nil
		case errors.Is(err, peerlock.ErrInvalidName): // a literal may be too long for a name
		case !errors.Is(err, peerlock.ErrNotHeld):
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}
