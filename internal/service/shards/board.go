package shards

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
)

// A board is the directory of offers, orders and tallies. Several of a node's workers and listings may
// follow one key.
type board struct {
	*directory.Directory[Entry]
	byKey compact.Map[string, []*subscription]

	syncing []*subscription // those that have yet to catch up
	stirred bool            // one of them may have
}

// A subscription is one following of a key.
type subscription struct {
	key     string
	changed func(e directory.Entry[Entry], there bool)

	caughtUp   bool // it has seen the entries that were there when it began
	onCaughtUp func()
	sync       int64 // its round trip to the members, or 0 if this session has yet to start one
}

func newBoard(send func(to alg.Session, m *directory.Message[Entry])) *board {
	b := new(board)
	b.Directory = directory.New(directory.Config[Entry]{
		Limit: alg.MaxRequests, Valid: valid, Send: send,
		Changed: func(e directory.Entry[Entry], there bool) {
			for _, s := range b.byKey.Get(e.Key) {
				s.changed(e, there)
			}
		},
	})
	return b
}

// subscribe calls changed with each of a key's entries and their changes. It calls caughtUp once, unless that is nil.
func (b *board) subscribe(key string, changed func(directory.Entry[Entry], bool), caughtUp func()) *subscription {
	s := &subscription{key: key, changed: changed, onCaughtUp: caughtUp}
	b.byKey.Set(key, append(b.byKey.Get(key), s))
	b.Follow(key)
	for e := range b.Entries(key) {
		changed(e, true)
	}
	if caughtUp != nil {
		b.syncing, b.stirred = append(b.syncing, s), true
	}
	return s
}

// unsubscribe ends a subscription, unless it is nil or has ended.
func (b *board) unsubscribe(s *subscription) {
	if s == nil {
		return
	}
	isThis := func(other *subscription) bool { return other == s }
	b.syncing = slices.DeleteFunc(b.syncing, isThis)
	if others := slices.DeleteFunc(b.byKey.Get(s.key), isThis); len(others) > 0 {
		b.byKey.Set(s.key, others)
	} else {
		b.byKey.Delete(s.key)
		b.Unfollow(s.key)
	}
}

// inSession reports whether anything can be published.
func (b *board) inSession() bool { return b.Room() > 0 }

func (b *board) install(v *view.View, self alg.Session) {
	b.Install(v, self)
	b.stirred = len(b.syncing) > 0
}

func (b *board) end() {
	b.End()
	for _, s := range b.syncing {
		s.sync = 0
	}
}

func (b *board) receive(from alg.Session, m *directory.Message[Entry]) {
	b.Receive(from, m)
	b.stirred = len(b.syncing) > 0
}

func (b *board) behind() bool { return b.stirred || b.Behind() }

// work tells the subscriptions that have caught up. It does so only once the directory has no work
// left, since that may be to follow their keys at a new member.
func (b *board) work(budget int) int {
	budget = b.Work(budget)
	if !b.stirred || b.Behind() {
		return budget
	}
	b.stirred = false
	for _, s := range slices.Clone(b.syncing) {
		switch {
		case !b.inSession():
		case s.sync == 0:
			s.sync = b.Sync()
		case b.CaughtUp(s.key, s.sync):
			b.syncing = slices.DeleteFunc(b.syncing, func(other *subscription) bool { return other == s })
			s.caughtUp = true
			s.onCaughtUp()
		}
	}
	return budget
}
