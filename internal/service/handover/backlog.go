package handover

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A message is one that a barrier has held back.
type message struct {
	from alg.Session // 0 once it is cancelled
	alg.Message
}

// A backlog keeps held-back messages in the order of their arrival. The zero value is empty.
type backlog struct {
	parked []*message                       // found to be blocked
	queue  []*message                       // yet to be looked at
	stale  bool                             // what blocked the parked ones may have gone
	asks   compact.Map[alg.Stamp, *message] // the requests in either list that a release may cancel
}

func (b *backlog) push(m *message, cancellable bool) {
	if cancellable {
		b.cancel(m.Stamp)
		b.asks.Set(m.Stamp, m)
	}
	b.queue = append(b.queue, m)
}

// has reports whether a request that can be cancelled is here.
func (b *backlog) has(s alg.Stamp) bool { return b.asks.Get(s) != nil }

// cancel withdraws a request, if it is here.
func (b *backlog) cancel(s alg.Stamp) {
	if m := b.asks.Get(s); m != nil {
		b.forget(m)
		m.from = 0
	}
}

// forget follows the end of a popped message's wait.
func (b *backlog) forget(m *message) { b.asks.Delete(m.Stamp) }

// len returns how many messages are due to be looked at.
func (b *backlog) len() int {
	if b.stale {
		return len(b.parked) + len(b.queue)
	}
	return len(b.queue)
}

func (b *backlog) pending() bool { return b.len() > 0 }

// pop returns the oldest message that is due, or nil if that was cancelled. There must be one.
func (b *backlog) pop() *message {
	if b.stale {
		b.queue, b.parked, b.stale = append(b.parked, b.queue...), nil, false
	}
	m := b.queue[0]
	b.queue[0], b.queue = nil, b.queue[1:]
	if len(b.queue) == 0 {
		b.queue = nil
	}
	if m.from == 0 {
		return nil
	}
	return m
}

// park keeps a popped message until unpark. Callers that give up and try again can't
// make the backlog grow.
func (b *backlog) park(m *message) {
	if len(b.parked) > 2*b.asks.Len() {
		b.parked = slices.DeleteFunc(b.parked, func(m *message) bool { return m.from == 0 })
	}
	b.parked = append(b.parked, m)
}

// unpark makes the parked messages due again, ahead of the others.
func (b *backlog) unpark() { b.stale = len(b.parked) > 0 }
