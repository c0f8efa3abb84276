package group

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// A backlog is a link's messages beyond its window, none of which has been sent. It
// is kept in blocks, because copying a million messages to grow would stall a step.
type backlog struct {
	blocks  [][]Entry
	size    int
	thinned int // the size after the last thinning
}

func (b *backlog) push(e Entry) {
	if last := len(b.blocks) - 1; last < 0 || len(b.blocks[last]) == cap(b.blocks[last]) {
		b.blocks = append(b.blocks, make([]Entry, 0, packetSize))
	}
	last := &b.blocks[len(b.blocks)-1]
	*last, b.size = append(*last, e), b.size+1
}

// refill moves messages to queue until that is a whole window.
func (b *backlog) refill(queue []Entry, window int) []Entry {
	for b.size > 0 && len(queue) < window {
		first := b.blocks[0]
		n := min(len(first), window-len(queue))
		queue, b.size = append(queue, first[:n]...), b.size-n
		if b.blocks[0] = first[n:]; n == len(first) {
			b.blocks[0], b.blocks = nil, b.blocks[1:]
		}
	}
	return queue
}

// thin drops each request that was released before it could be sent. Lin goes on
// without a dead coordinator, and would otherwise queue every lock for it.
func (b *backlog) thin(window int) {
	if b.thinned = min(b.thinned, b.size); b.size < max(2*b.thinned, window) {
		return
	}
	asked := make(map[alg.Stamp]*Entry)
	for _, block := range b.blocks {
		for i, e := range block {
			if ask := asked[e.Stamp]; ask != nil && e.Kind == alg.Release {
				*ask, block[i], b.size = Entry{}, Entry{}, b.size-2
			}
			if delete(asked, e.Stamp); e.Kind == alg.Ask {
				asked[e.Stamp] = &block[i]
			}
		}
	}
	kept := backlog{thinned: b.size}
	for _, block := range b.blocks {
		if rest := slices.DeleteFunc(block, func(e Entry) bool { return e.Kind == 0 }); len(rest) == packetSize {
			kept.blocks, kept.size = append(kept.blocks, rest), kept.size+packetSize
		} else {
			for _, e := range rest {
				kept.push(e)
			}
		}
	}
	*b = kept
}
