package algorithms

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
)

// Places are indexed by session, so that freeing those of a dead one costs no look at
// anyone else's.

type placeKey struct {
	name string
	time int64
}

type indexEntry = compact.Element[placeKey]

func (qs *Queues) index(r Request) Place {
	places := qs.bySession.Get(r.Stamp.Session)
	if places == nil {
		places = new(compact.List[placeKey])
		qs.bySession.Set(r.Stamp.Session, places)
	}
	e := &indexEntry{Value: placeKey{r.Name, r.Stamp.Time}}
	places.Push(e)
	return Place{Request: r, entry: e}
}

func (qs *Queues) unindex(p Place) {
	p.entry.Remove()
	if qs.bySession.Get(p.Stamp.Session).Len() == 0 {
		qs.bySession.Delete(p.Stamp.Session)
	}
}

// Full reports whether s has as many requests here as a node can make.
func (qs *Queues) Full(s Session) bool {
	places := qs.bySession.Get(s)
	return places != nil && places.Len() >= MaxRequests
}

// NamesOf returns a task that visits the name of each request that s has now, unless it
// is removed first. It turns the index once round, so the queues may change meanwhile,
// but only one such task may be under way.
func (qs *Queues) NamesOf(s Session, visit func(name string)) func() (more bool) {
	places := qs.bySession.Get(s)
	if places == nil {
		return func() bool { return false }
	}
	left := places.Len()
	return func() bool {
		if places.Len() == 0 {
			return false
		}
		visit(places.Rotate().name)
		left--
		return left > 0
	}
}

// Orphans returns a task that hands release each request of the sessions that are
// dead now. Release must Remove it.
func (qs *Queues) Orphans(live func(Session) bool, release func(Request)) func() (more bool) {
	var dead []Session
	for s := range qs.bySession.All() {
		if !live(s) {
			dead = append(dead, s)
		}
	}
	slices.Sort(dead)
	return func() bool {
		for ; len(dead) > 0; dead = dead[1:] {
			if places := qs.bySession.Get(dead[0]); places != nil {
				oldest := places.Front()
				release(Request{Name: oldest.name, Stamp: Stamp{oldest.time, dead[0]}})
				return true
			}
		}
		return false
	}
}
