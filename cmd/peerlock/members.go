package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/peerlock/peerlock"
)

const membersHelp = `
Adds a member, gives one a new address, or removes one for good, and shows the
result. Start a new member first, with a peer list that includes it.

Examples:
  peerlock members add d=app-3:7400
  peerlock members remove a
`

const evictHelp = `
Ends the lease of a member or client, and returns once its locks are free, which
takes up to its TTL. A command that it runs is killed first.

Example:
  peerlock evict "$(peerlock locks backup --json | jq -r '.[0].holder')"
`

func defineMembers(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		words := f.operands
		if len(words) == 2 { // ID=ADDR is the same as ID ADDR
			words = append(words[:1], strings.SplitN(words[1], "=", 2)...)
		}
		for i, word := range words {
			words[i] = strings.Trim(word, listSpace) // as when it is copied from a peer list
		}
		add := len(words) == 3 && strings.EqualFold(words[0], "add")
		remove := len(words) == 2 && strings.EqualFold(words[0], "remove")
		if !add && !remove {
			return f.misuse("say whom to add or remove (`peerlock status` lists the members)")
		}
		a.removes = remove
		return a.ask(func(ctx context.Context, node *peerlock.Node) (_ report, err error) {
			if add {
				err = node.AddMember(ctx, words[1], words[2])
			} else {
				err = a.remove(ctx, node, words[1])
			}
			if err != nil {
				return nil, reworded{err}
			}
			return settledStatus(ctx, node)
		})
	}
}

// remove succeeds for an ID that is gone, so that it can be repeated, unless that looks like a typo.
func (a *admin) remove(ctx context.Context, node *peerlock.Node, id string) error {
	members := node.Status().Members
	if !slices.ContainsFunc(members, func(m peerlock.Member) bool { return m.ID == id }) {
		for _, m := range members {
			if strings.EqualFold(m.ID, id) || strings.EqualFold(m.Addr, id) {
				return fmt.Errorf("%q is not a member, but %q is; nothing has changed", id, m.ID)
			}
		}
		a.warning = fmt.Sprintf("%q is not a member, so nothing has changed", id)
	} else if len(members) == 3 {
		a.warning = "warning: the two members that are left tolerate no failure; add a third"
	}
	return node.RemoveMember(ctx, id)
}

func defineEvict(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		id := f.operands[0]
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			if err := node.Evict(ctx, id); err != nil {
				return nil, err
			}
			return evictReport{strings.TrimSpace(id)}, nil
		})
	}
}
