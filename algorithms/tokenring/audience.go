package tokenring

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// An audience is the holders that want to hear of waiters.
type audience struct {
	watched   []alg.Request // this member's
	listeners []alg.Request // other members', until they have been told
}

// Watch announces the request as no try, even if it won as one.
func (m *mutex) Watch(r alg.Request, _ bool) {
	r.Try = false
	if s := m.station(r.Name); !slices.ContainsFunc(s.watched, r.Same) {
		s.watched = append(s.watched, r)
	}
	m.announce(alg.Watch, r)
}

func (m *mutex) unwatch(s *station, r alg.Request) {
	if i := slices.IndexFunc(s.watched, r.Same); i >= 0 {
		s.watched = slices.Delete(s.watched, i, i+1)
		m.announce(alg.Release, r)
	}
}

// notify tells the listeners that a request here waits for.
func (m *mutex) notify(s *station) {
	s.listeners = slices.DeleteFunc(s.listeners, func(holder alg.Request) bool {
		wanted := slices.ContainsFunc(s.waiting, func(r alg.Request) bool { return r.WaitsFor(holder) })
		if wanted {
			m.send(holder.Stamp.Session, alg.Wanted, holder)
		}
		return wanted
	})
}
