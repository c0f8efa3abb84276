package directory

import (
	"iter"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A follow is what the members have said about one key.
type follow[V any] struct {
	key     string
	serial  int64
	records compact.Table[ID, record[V]]
}

func (f *follow[V]) message(op Op) Message[V] {
	return Message[V]{Op: op, Entry: Entry[V]{Key: f.key}, Serial: f.serial}
}

// A record lasts while any member lists its entry. The entry appears once a majority does,
// and stays while members come and go. It is gone as soon as any says so, since that is final.
type record[V any] struct {
	Entry[V]
	listedBy         []alg.Session
	visible, removed bool
}

// Follow starts to follow a key, unless it does already. It reports false at the limit.
func (d *Directory[V]) Follow(key string) bool {
	if d.follows.Get(key) != nil {
		return true
	}
	if d.follows.Len() >= d.cfg.Limit {
		return false
	}
	d.serial++
	f := d.follows.Add(key)
	f.key, f.serial = key, d.serial
	d.tell(d.members, f.message(Follow))
	return true
}

// Unfollow forgets a key and its entries, and calls no Changed.
func (d *Directory[V]) Unfollow(key string) {
	if f := d.follows.Get(key); f != nil {
		d.records -= f.records.Len()
		d.follows.Delete(key)
		d.tell(d.members, f.message(Unfollow))
	}
}

// Followed visits the keys. Only the one being visited may be unfollowed meanwhile.
func (d *Directory[V]) Followed() iter.Seq[string] {
	return func(yield func(string) bool) {
		for f := range d.follows.All() {
			if !yield(f.key) {
				return
			}
		}
	}
}

// Entries visits what is to be seen under a followed key.
func (d *Directory[V]) Entries(key string) iter.Seq[Entry[V]] {
	return func(yield func(Entry[V]) bool) {
		if f := d.follows.Get(key); f != nil {
			for r := range f.records.All() {
				if r.visible && !yield(r.Entry) {
					return
				}
			}
		}
	}
}

// CaughtUp reports whether the entries that were under a key, when a Sync followed the key's Follow, are
// to be seen. A majority has then listed them, and none is waiting to be believed.
func (d *Directory[V]) CaughtUp(key string, sync int64) bool {
	answers := 0
	for _, s := range d.members {
		if d.synced[s] >= sync {
			answers++
		}
	}
	if 2*answers <= len(d.members) {
		return false
	}
	for r := range d.follows.Get(key).records.All() {
		if !r.visible && !r.removed {
			return false
		}
	}
	return true
}

// onNews ignores news for an earlier following of the key, whose removals may never come.
func (d *Directory[V]) onNews(from alg.Session, m *Message[V]) {
	f := d.follows.Get(m.Entry.Key)
	if f == nil || f.serial != m.Serial || !slices.Contains(d.members, from) {
		return
	}
	r := f.records.Get(m.Entry.ID)
	if r == nil {
		if m.Op == Removed || m.Entry.Value == nil || d.records >= d.cfg.Limit {
			return
		}
		d.records++
		r = f.records.Add(m.Entry.ID)
		r.Entry = m.Entry
	}
	if m.Entry.supersedes(r.Entry) {
		r.Entry = m.Entry
		if r.visible {
			d.cfg.Changed(r.Entry, true)
		}
	}
	r.listedBy = slices.DeleteFunc(r.listedBy, func(s alg.Session) bool { return s == from })
	if m.Op == Added {
		r.listedBy = append(r.listedBy, from)
	} else {
		r.removed = true
	}
	d.review(f, r)
}

func (d *Directory[V]) review(f *follow[V], r *record[V]) {
	r.listedBy = slices.DeleteFunc(r.listedBy, func(s alg.Session) bool { return !slices.Contains(d.members, s) })
	if len(r.listedBy) == 0 {
		d.records--
		f.records.Delete(r.ID)
	}
	gone, believed := r.removed || len(r.listedBy) == 0, 2*len(r.listedBy) > len(d.members)
	visible := !gone && (r.visible || believed)
	if visible != r.visible {
		r.visible = visible
		d.cfg.Changed(r.Entry, visible)
	}
}
