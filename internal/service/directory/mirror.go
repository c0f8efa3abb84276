package directory

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A mirror is one member's copy of the directory. All that it knows of an entry comes
// from the publisher, and members never compare their copies.
type mirror[V any] struct {
	cfg      *Config[V]
	tasks    *compact.Tasks
	topics   compact.Map[string, *topic[V]]
	accounts compact.Table[alg.Session, account[V]]
}

// A topic is one key's entries and followers.
type topic[V any] struct {
	entries   compact.Table[ID, Entry[V]]
	followers compact.Table[alg.Session, follower]
}

type follower struct {
	session alg.Session
	serial  int64
}

// An account is what one session has published and follows. It bounds what the session may cost a
// member, and tells what to clear when the session dies.
type account[V any] struct {
	session alg.Session
	entries compact.Table[ID, Entry[V]]
	keys    compact.Table[string, string]
}

func (r *mirror[V]) receive(from alg.Session, m *Message[V]) {
	a, e := r.accounts.Get(from), m.Entry
	if a == nil {
		a = r.accounts.Add(from)
		a.session = from
	}
	switch {
	case m.Op == Publish && e.ID.Publisher == from && e.Value != nil:
		r.add(a, e)
	case m.Op == Withdraw:
		r.remove(a, e.ID)
	case m.Op == Follow:
		r.follow(a, e.Key, m.Serial)
	case m.Op == Unfollow:
		r.unfollow(a, e.Key)
	case m.Op == Sync:
		r.tasks.Then(func() { r.cfg.Send(from, &Message[V]{Op: Synced, Serial: m.Serial}) })
	case m.Op == Query && m.Asker == from:
		r.cfg.Send(e.ID.Publisher, m)
	case m.Op == Confirm && e.ID.Publisher == from:
		r.cfg.Send(m.Asker, m)
	}
	if a.entries.Len()+a.keys.Len() == 0 {
		r.accounts.Delete(from)
	}
}

func (r *mirror[V]) add(a *account[V], e Entry[V]) {
	switch old := a.entries.Get(e.ID); {
	case old == nil && a.entries.Len() < r.cfg.Limit:
		t := r.open(e.Key)
		*a.entries.Add(e.ID), *t.entries.Add(e.ID) = e, e
		r.announce(t, Added, e)
	case old != nil && e.supersedes(*old):
		t := r.topics.Get(e.Key)
		*old, *t.entries.Get(e.ID) = e, e
		r.announce(t, Added, e)
	}
}

func (r *mirror[V]) remove(a *account[V], id ID) {
	if e := a.entries.Get(id); e != nil {
		t := r.topics.Get(e.Key)
		a.entries.Delete(id)
		t.entries.Delete(id)
		r.announce(t, Removed, Entry[V]{ID: id, Key: e.Key})
		r.tidy(e.Key, t)
	}
}

func (r *mirror[V]) announce(t *topic[V], op Op, e Entry[V]) {
	for f := range t.followers.All() {
		r.cfg.Send(f.session, &Message[V]{Op: op, Entry: e, Serial: f.serial})
	}
}

func (r *mirror[V]) follow(a *account[V], key string, serial int64) {
	if a.keys.Get(key) != nil || a.keys.Len() >= r.cfg.Limit {
		return
	}
	t, f := r.open(key), follower{a.session, serial}
	*a.keys.Add(key), *t.followers.Add(f.session) = key, f
	if t.entries.Len() > 0 {
		r.tasks.Add(t.entries.Walk(func(e *Entry[V]) {
			r.cfg.Send(f.session, &Message[V]{Op: Added, Entry: *e, Serial: serial})
		}))
	}
}

func (r *mirror[V]) unfollow(a *account[V], key string) {
	if a.keys.Get(key) != nil {
		t := r.topics.Get(key)
		a.keys.Delete(key)
		t.followers.Delete(a.session)
		r.tidy(key, t)
	}
}

// prune clears the accounts of dead sessions, from which nothing more arrives.
func (r *mirror[V]) prune(live func(alg.Session) bool) {
	for a := range r.accounts.All() {
		if !live(a.session) {
			r.accounts.Delete(a.session)
			r.tasks.Add(a.entries.Walk(func(e *Entry[V]) { r.remove(a, e.ID) }))
			r.tasks.Add(a.keys.Walk(func(key *string) { r.unfollow(a, *key) }))
		}
	}
}

func (r *mirror[V]) open(key string) *topic[V] {
	t := r.topics.Get(key)
	if t == nil {
		t = new(topic[V])
		r.topics.Set(key, t)
	}
	return t
}

func (r *mirror[V]) tidy(key string, t *topic[V]) {
	if t.entries.Len()+t.followers.Len() == 0 {
		r.topics.Delete(key)
	}
}
