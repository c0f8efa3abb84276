package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock"
)

const shardsHelp = `
Shows how many shards are owned and unowned, in the group GROUP or in every group that
some node runs: first in all, and then for each node. A node's unowned shards wait for
their last owner, or for a pause to end. Exits with 1 if no node runs GROUP.

Examples:
  peerlock shards
  peerlock shards --json outbox | jq '.[0].unowned'
`

func defineShards(f *flags) func() error {
	a := newAdmin(f, "")
	return func() error {
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			groups, err := node.ShardGroups(ctx)
			if err == nil && len(f.operands) > 0 {
				groups, err = findGroup(groups, f.operands[0])
			}
			if err != nil {
				return nil, err
			}
			return newShardsReport(groups), nil
		})
	}
}

// findGroup keeps the first of a word's spellings that is a group's name.
func findGroup(groups []peerlock.ShardGroup, word string) ([]peerlock.ShardGroup, error) {
	for _, name := range spellings(word) {
		if i := slices.IndexFunc(groups, func(g peerlock.ShardGroup) bool { return g.Name == name }); i >= 0 {
			return groups[i : i+1], nil
		}
	}
	return nil, failf(exitFailed, "no node runs the group %q; `peerlock shards` lists those that run", word)
}

type shardsReport []groupReport

type groupReport struct {
	Name       string `json:"name"`
	NameBase64 []byte `json:"name_base64,omitempty"` // if it is not UTF-8, which JSON would change
	shardCounts
	Nodes []shareReport `json:"nodes"`
}

type shareReport struct {
	ID string `json:"id"`
	shardCounts
	Problem string `json:"problem,omitempty"`
}

type shardCounts struct {
	Count   int `json:"count"`
	Owned   int `json:"owned"`
	Unowned int `json:"unowned"`
	Stuck   int `json:"stuck"`
}

func newShardsReport(groups []peerlock.ShardGroup) shardsReport {
	r := make(shardsReport, len(groups))
	for i, g := range groups {
		r[i] = groupReport{Name: g.Name, shardCounts: shardCounts{Count: g.Count, Owned: g.Owned, Unowned: g.Unowned}}
		r[i].NameBase64 = bytesUnlessUTF8(g.Name)
		for _, s := range g.Shares {
			r[i].Stuck += s.Stuck
			counts := shardCounts{s.Count, s.Owned, s.Unowned, s.Stuck}
			r[i].Nodes = append(r[i].Nodes, shareReport{s.ID, counts, s.Problem})
		}
	}
	return r
}

func (r shardsReport) table() table {
	t := table{{"GROUP", "NODE", "COUNT", "OWNED", "UNOWNED", "PROBLEM"}}
	add := func(group, node string, c shardCounts, problem string) {
		t = append(t, []string{group, node, fmt.Sprint(c.Count), fmt.Sprint(c.Owned), fmt.Sprint(c.Unowned), problem})
	}
	for _, g := range r {
		add(g.Name, "(all)", g.shardCounts, "")
		for _, n := range g.Nodes {
			add(g.Name, n.ID, n.shardCounts, n.Problem)
		}
	}
	return t
}
