package shards

import "slices"

// A Share is the shards that one worker should own, in the order in which it was given them. It never changes.
type Share []uint16

// A shardSet says of each of a group's shards whether it is in the set.
type shardSet []bool

func (s shardSet) has(shard uint16) bool { return int(shard) < len(s) && s[shard] }

// set returns those of the share's shards that a group of that count has.
func (s Share) set(count int) shardSet {
	set := make(shardSet, count)
	for _, shard := range s {
		if int(shard) < count {
			set[shard] = true
		}
	}
	return set
}

// A Hand is a worker's share in a plan.
type Hand struct {
	Share Share
	New   int // how many of its last shards the latest change gave it
}

// Plan deals count shards to the workers whose present hands are given, the oldest worker first. The
// share of the last worker to leave says in which order to deal its shards, and may be nil.
//
// The new shares have each shard once, and differ in size by at most one. No balanced plan moves fewer.
//
// A rolling deploy moves each shard at most twice, because a join undoes the leave before it: workers give
// up first what they got last. The join may need one shard fewer than the leave freed. That one is the
// leaver's last, which may have moved already, and it stays with the youngest worker, which the deploy spares.
func Plan(count int, hands []Hand, left Share) []Hand {
	if len(hands) == 0 {
		return nil
	}
	dealt := make([]bool, count)
	take := func(to Share, shard uint16) Share {
		if int(shard) >= count || dealt[shard] {
			return to
		}
		dealt[shard] = true
		return append(to, shard)
	}
	next := make([]Hand, len(hands))
	for i, h := range hands {
		next[i] = Hand{make(Share, 0, len(h.Share)), h.New}
		for _, shard := range h.Share {
			next[i].Share = take(next[i].Share, shard)
		}
	}
	var free Share
	for _, shard := range slices.Backward(left) {
		free = take(free, shard)
	}
	for shard := range count {
		free = take(free, uint16(shard))
	}
	sizes := quotas(count, next)
	for i, size := range sizes {
		if h := &next[i]; len(h.Share) > size {
			h.Share, free = h.Share[:size], append(free, h.Share[size:]...)
		}
	}
	if len(free) == 0 {
		return next
	}
	for i, size := range slices.Backward(sizes) {
		lacking := size - len(next[i].Share)
		next[i], free = Hand{append(next[i].Share, free[:lacking]...), lacking}, free[lacking:]
	}
	return next
}

// quotas returns the size of each new share. The shards that the division leaves over go to the workers
// with the best rank, and among equals to the young.
func quotas(count int, hands []Hand) []int {
	least, spare := count/len(hands), count%len(hands)
	const hadOneBefore, hasOne, hasNone = 0, 1, 2
	rank := func(h Hand) int {
		switch {
		case len(h.Share)-h.New > least:
			return hadOneBefore
		case len(h.Share) > least:
			return hasOne
		}
		return hasNone
	}
	sizes := slices.Repeat([]int{least}, len(hands))
	for r := hadOneBefore; r <= hasNone; r++ {
		for i, h := range slices.Backward(hands) {
			if spare > 0 && rank(h) == r {
				sizes[i], spare = least+1, spare-1
			}
		}
	}
	return sizes
}
