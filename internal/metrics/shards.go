package metrics

import "github.com/peerlock/peerlock"

// shardFamilies has a series for each group that the node runs.
func shardFamilies(shares []peerlock.ShardShare) []Family {
	family := func(name, help string, value func(last float64, s peerlock.ShardShare) float64) Family {
		f := Family{Name: "peerlock_" + name, Help: help, Type: Gauge, Label: "group"}
		for i, s := range shares {
			if i == 0 || shares[i-1].Group != s.Group { // a node may run a group more than once
				f.Series = append(f.Series, Series{Label: label(s.Group)})
			}
			last := &f.Series[len(f.Series)-1].Value
			*last = value(*last, s)
		}
		return f
	}
	return []Family{
		family("shards", "Shards in a group, as this node counts them.",
			func(last float64, s peerlock.ShardShare) float64 { return max(last, float64(s.Count)) }),
		family("shards_owned", "Shards whose function runs on this node.",
			func(last float64, s peerlock.ShardShare) float64 { return last + float64(s.Owned) }),
		family("shards_unowned", "Shards of this node's share that wait for their last owner, or for a pause to end.",
			func(last float64, s peerlock.ShardShare) float64 { return last + float64(s.Unowned) }),
		family("shards_stuck", "Shards whose function still runs on this node a TTL after it was told to stop.",
			func(last float64, s peerlock.ShardShare) float64 { return last + float64(s.Stuck) }),
	}
}
