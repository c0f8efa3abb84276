package screen

import (
	"cmp"
	"maps"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A store that was restored from a snapshot, or copied, has gone back in time. It can't know
// that by itself, but others can, in two ways. Every envelope says how many commits its sender's
// store has made, so whoever relies on a commit notices a process that started without it. And
// within one history a view's number and its floor rise together, while floors also follow the
// time of day, so two histories disagree.
//
// Nothing is noticed unless a store did go back, or has two processes, provided that a count is
// sent only once that commit is durable.

// A position is a view's place in its cluster's history.
type position struct {
	Number uint64
	Floor  int64
}

// forked reports whether no one history can have both positions.
func forked(a, b position) bool {
	return a.Floor != 0 && b.Floor != 0 && cmp.Compare(a.Number, b.Number) != cmp.Compare(a.Floor, b.Floor)
}

// prevails reports whether a's history wins over b's, by having been extended last.
func prevails(a, b position) bool {
	return cmp.Or(cmp.Compare(a.Floor, b.Floor), cmp.Compare(a.Number, b.Number)) > 0
}

// progress is how many commits a store was last seen to have, and from which process.
type progress struct {
	by      peer.Incarnation
	commits uint64
}

// A witness remembers how far each store has come. The zero value remembers nothing.
type witness struct{ seen map[peer.StoreID]progress }

// Saw notes that a process, which is not Behind, has made that many commits in all.
func (w *witness) Saw(p peer.Process, commits uint64) {
	if w.seen == nil {
		w.seen = make(map[peer.StoreID]progress)
	}
	w.seen[p.Store] = progress{p.Incarnation, max(commits, w.seen[p.Store].commits)}
}

// Behind reports whether a process that found its store with that many commits lacks one
// that another process made. So does an earlier process, but that one is dead.
func (w *witness) Behind(p peer.Process, found uint64) bool {
	s := w.seen[p.Store]
	return s.by != p.Incarnation && found < s.commits
}

// Keep forgets all stores but the voters.
func (w *witness) Keep(voters peer.Voters) {
	maps.DeleteFunc(w.seen, func(s peer.StoreID, _ progress) bool { return !voters.Has(s) })
}
