package algorithms

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
)

// Claims are indexed by session, so that freeing those of a dead one costs no look at
// anyone else's.

type claimKey struct {
	name string
	time int64
}

type indexEntry = compact.Element[claimKey]

func (qs *Queues) index(r Request) Claim {
	claims := qs.bySession.Get(r.Stamp.Session)
	if claims == nil {
		claims = new(compact.List[claimKey])
		qs.bySession.Set(r.Stamp.Session, claims)
	}
	e := &indexEntry{Value: claimKey{r.Name, r.Stamp.Time}}
	claims.Push(e)
	return Claim{Request: r, entry: e}
}

func (qs *Queues) unindex(c Claim) {
	if c.entry.Remove(); qs.bySession.Get(c.Stamp.Session).Len() == 0 {
		qs.bySession.Delete(c.Stamp.Session)
	}
}

// Full reports whether s has as many requests here as a node can make.
func (qs *Queues) Full(s Session) bool {
	claims := qs.bySession.Get(s)
	return claims != nil && claims.Len() >= MaxRequests
}

// Claims returns a task that visits the name of each request that s has now, unless it
// is removed first. It turns the index once round, so the queues may change meanwhile,
// but only one such task may be under way.
func (qs *Queues) Claims(s Session, visit func(name string)) func() (more bool) {
	claims := qs.bySession.Get(s)
	if claims == nil {
		return func() bool { return false }
	}
	left := claims.Len()
	return func() bool {
		if claims.Len() == 0 {
			return false
		}
		visit(claims.Rotate().name)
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
			if claims := qs.bySession.Get(dead[0]); claims != nil {
				oldest := claims.Front()
				release(Request{Name: oldest.name, Stamp: Stamp{oldest.time, dead[0]}})
				return true
			}
		}
		return false
	}
}
