package web

import (
	"slices"

	"github.com/peerlock/peerlock"
)

// These bound the groups that are listed without a filter, and the nodes of each.
const maxGroups, maxShares = 10, 24

type group peerlock.ShardGroup

func (g group) title() string { return g.Name }

func (g group) mentions(has func(string) bool) bool {
	return slices.ContainsFunc(g.Shares, func(s peerlock.ShardShare) bool { return has(s.ID) })
}

func (g group) troubled() bool { return g.Unowned > 0 || slices.ContainsFunc(g.Shares, hasProblem) }

func hasProblem(s peerlock.ShardShare) bool { return s.Problem != "" }

type groupRow struct {
	Name                  name
	Count, Owned, Unowned int
	Shares                listing[peerlock.ShardShare]
}

func (p *page) addShards(found *survey) {
	var (
		groups           []group
		unowned, hobbled []string
	)
	for _, g := range found.groups {
		groups = append(groups, group(g))
		if slices.ContainsFunc(g.Shares, hasProblem) {
			hobbled = append(hobbled, g.Name)
		} else if g.Unowned > 0 {
			unowned = append(unowned, g.Name)
		}
	}
	p.warn("Shards that can't move", p.fewNames(hobbled, "group"))
	p.warn("Shards with no owner", p.fewNames(unowned, "group"))
	if found.groupsErr != nil {
		p.warnOfGap("The shards can't be listed", found.groupsErr)
	}
	groups = matching(firstThose(groups, group.troubled), filter(p.Filter))
	p.Shards = list(groups, p.limit(maxGroups), func(g group) groupRow {
		shares := list(firstThose(g.Shares, hasProblem), p.limit(maxShares), asItIs)
		return groupRow{p.name(g.Name), g.Count, g.Owned, g.Unowned, shares}
	})
}
