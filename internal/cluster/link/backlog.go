package link

import "slices"

// blockSize is the number of messages in a block of a backlog.
const blockSize = 256

// A Tag lets a message cancel an earlier one that has not been sent yet. A link to a
// dead peer would otherwise grow with every request that was made and withdrawn.
type Tag struct {
	Key    int64 // 0 for a message that is about nothing that can be cancelled
	Effect Effect
}

// An Effect is what a message does to the last one with its key.
type Effect uint8

// The effects. A message that Cancels is dropped together with the last one with its
// key, if that one Opens.
const (
	Keeps Effect = iota
	Opens
	Cancels
	dropped
)

type tagged[M any] struct {
	Tag
	msg M
}

// A backlog is a link's messages beyond its window, none of which has been sent. It
// is kept in blocks, because copying a million messages to grow would stall a step.
type backlog[M any] struct {
	blocks  [][]tagged[M]
	size    int
	thinned int // the size after the last thinning
}

func (b *backlog[M]) push(m tagged[M]) {
	if last := len(b.blocks) - 1; last < 0 || len(b.blocks[last]) == cap(b.blocks[last]) {
		b.blocks = append(b.blocks, make([]tagged[M], 0, min(b.size+16, blockSize)))
	}
	last := &b.blocks[len(b.blocks)-1]
	*last, b.size = append(*last, m), b.size+1
}

// refill moves messages to queue until that is a whole window.
func (b *backlog[M]) refill(queue []M, window int) []M {
	for ; b.size > 0 && len(queue) < window; b.size-- {
		queue = append(queue, b.blocks[0][0].msg)
		b.blocks[0] = b.blocks[0][1:]
		if len(b.blocks[0]) == 0 {
			b.blocks[0], b.blocks = nil, b.blocks[1:]
		}
	}
	return queue
}

// thin drops the messages that cancel out, each time that the backlog has doubled.
func (b *backlog[M]) thin(window int) {
	b.thinned = min(b.thinned, b.size)
	if b.size < max(2*b.thinned, window) {
		return
	}
	open := make(map[int64]*Tag)
	for _, block := range b.blocks {
		for i := range block {
			t := &block[i].Tag
			if opener := open[t.Key]; opener != nil && t.Effect == Cancels {
				opener.Effect, t.Effect = dropped, dropped
			}
			delete(open, t.Key)
			if t.Key != 0 && t.Effect == Opens {
				open[t.Key] = t
			}
		}
	}
	var kept backlog[M]
	for _, block := range b.blocks {
		rest := slices.DeleteFunc(block, func(m tagged[M]) bool { return m.Effect == dropped })
		if len(rest) == blockSize {
			kept.blocks, kept.size = append(kept.blocks, rest), kept.size+blockSize
		} else {
			for _, m := range rest {
				kept.push(m)
			}
		}
	}
	*b = kept
	b.thinned = b.size
}
