package shards

import "slices"

// tradeHung takes from each new hand the shards that its worker can't start. It leaves the sizes even.
func tradeHung(count int, before, hands []Hand) {
	if !slices.ContainsFunc(hands, func(h Hand) bool { return len(h.Hung) > 0 }) {
		return
	}
	t := trade{hands: hands, hung: make([]shardSet, len(hands)), had: make(map[uint16]int)}
	for i, h := range hands {
		t.hung[i] = h.Hung.set(count)
		for _, shard := range before[i].Share {
			t.had[shard] = i
		}
	}
	for i := range hands {
		for at := len(hands[i].Share) - 1; at >= 0; at-- {
			if t.hung[i].has(hands[i].Share[at]) {
				t.giveAway(i, at)
			}
		}
	}
}

// A trade is the state of tradeHung. Workers are named by their places in hands.
type trade struct {
	hands []Hand
	hung  []shardSet
	had   map[uint16]int // who had each shard before the plan
}

// giveAway finds a taker for one of a worker's shards, if there is any. It asks first the one that had the
// shard, whose function then need not stop.
func (t trade) giveAway(giver, at int) {
	first := t.had[t.hands[giver].Share[at]]
	for i := range t.hands {
		if t.exchange(giver, at, (first+i)%len(t.hands)) {
			return
		}
	}
}

// exchange gives a shard to the taker, for the last of the taker's that the giver can start. One with a
// smaller share gives none back.
func (t trade) exchange(giver, at, taker int) (done bool) {
	mine, theirs := &t.hands[giver].Share, &t.hands[taker].Share
	shard := (*mine)[at]
	if t.hung[taker].has(shard) {
		return false
	}
	if len(*theirs) < len(*mine) {
		*mine, *theirs = slices.Delete(*mine, at, at+1), append(*theirs, shard)
		return true
	}
	for i, other := range slices.Backward(*theirs) {
		if !t.hung[giver].has(other) {
			(*mine)[at], (*theirs)[i] = other, shard
			return true
		}
	}
	return false
}
