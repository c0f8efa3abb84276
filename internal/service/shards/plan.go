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
	New   int   // how many of its last shards the latest change gave it
	Hung  Share // shards that it can't start, whether or not they are in its share
}

// Plan deals count shards to the workers whose present hands are given, the oldest worker first. The
// share of the last worker to leave says in which order to deal its shards, and may be nil.
//
// The new shares have each shard once, and differ in size by at most one. No balanced plan moves fewer,
// unless a shard has to be kept from a worker that can't start it.
//
// A rolling deploy moves each shard at most twice, because a join undoes the leave before it: workers give
// up first what they got last. The join may need one shard fewer than the leave freed. That one is the
// leaver's last, which may have moved already, and it stays with the youngest worker, which the deploy spares.
// With five shards, as A and then B are replaced by D and E:
//
//	            A     B       C       D     E
//	at first    0 1   2       3 4
//	A leaves          2 0     3 4 1              its last shard goes to the youngest
//	D joins           2 0     3 4     1          C had a spare shard before, and keeps it
//	B leaves                  3 4     1 0 2      0 has moved once, and is dealt first
//	E joins                   3 4     1 0   2    so it is not the one to move again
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
		next[i] = Hand{make(Share, 0, len(h.Share)), h.New, h.Hung}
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
	if len(free) > 0 { // a plan that moves nothing leaves New as it is
		for i, size := range slices.Backward(sizes) {
			h := &next[i]
			h.New = size - len(h.Share)
			h.Share, free = append(h.Share, free[:h.New]...), free[h.New:]
		}
	}
	tradeHung(count, hands, next)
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
