package algorithms

import "slices"

// A docket lists one session's claims, so that freeing them when it dies costs no
// look at anyone else's.
type docket struct {
	newest *filing
	size   int
}

type filing struct {
	name         string
	time         int64
	newer, older *filing
}

func (qs *Queues) file(r Request) Claim {
	d := qs.dockets.Get(r.Stamp.Session)
	f := &filing{name: r.Name, time: r.Stamp.Time, older: d.newest}
	if f.older != nil {
		f.older.newer = f
	}
	qs.dockets.Set(r.Stamp.Session, docket{f, d.size + 1})
	return Claim{Request: r, filing: f}
}

func (qs *Queues) unfile(c Claim) {
	d, f := qs.dockets.Get(c.Stamp.Session), c.filing
	if f.older != nil {
		f.older.newer = f.newer
	}
	if f.newer != nil {
		f.newer.older = f.older
	} else {
		d.newest = f.older
	}
	if d.size--; d.size > 0 {
		qs.dockets.Set(c.Stamp.Session, d)
	} else {
		qs.dockets.Delete(c.Stamp.Session)
	}
}

// Full reports whether s has as many requests here as a node can make.
func (qs *Queues) Full(s Session) bool { return qs.dockets.Get(s).size >= MaxRequests }

// Orphans returns a chore that hands release each request of the sessions that are
// dead now. Release must Remove it.
func (qs *Queues) Orphans(live func(Session) bool, release func(Request)) func() (more bool) {
	var dead []Session
	for s := range qs.dockets.All() {
		if !live(s) {
			dead = append(dead, s)
		}
	}
	slices.Sort(dead)
	return func() bool {
		for ; len(dead) > 0; dead = dead[1:] {
			if f := qs.dockets.Get(dead[0]).newest; f != nil {
				release(Request{Name: f.name, Stamp: Stamp{f.time, dead[0]}})
				return true
			}
		}
		return false
	}
}
