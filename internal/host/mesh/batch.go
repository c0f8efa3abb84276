package mesh

import "slices"

// maxBatch bounds the writes that one caller makes itself. More are better shared among the cores.
const maxBatch = 8

// A Batch lets a caller queue frames while it holds a lock, and write them itself once it has
// let go. That saves waking each connection's writer, which costs more than the write.
// The zero value is empty. It is not safe for concurrent use.
type Batch struct {
	outboxes [maxBatch]*outbox
	size     int
}

// add reports whether Flush will see to o.
func (b *Batch) add(o *outbox) bool {
	switch {
	case b == nil:
		return false
	case slices.Contains(b.outboxes[:b.size], o):
		return true
	case b.size == maxBatch:
		return false
	}
	b.outboxes[b.size] = o
	b.size++
	return true
}

// Flush sends the batch's frames, and empties it. It never waits: what a socket has no room for
// is left to that connection's writer.
func (b *Batch) Flush() {
	for _, o := range b.outboxes[:b.size] {
		o.flush()
	}
	*b = Batch{}
}
