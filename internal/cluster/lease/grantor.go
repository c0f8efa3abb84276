package lease

import (
	"maps"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Lease is a session and its TTL.
type Lease struct {
	Session alg.Session
	TTL     time.Duration
	// Barred is set once neither this process nor a later one on its store will renew it.
	Barred bool
}

// A Grantor is one voter's side of all leases.
type Grantor struct {
	until   map[alg.Session]peer.Time // the end of each promise
	watched []Lease
	// grace is when it last may have made promises that it does not remember. At first
	// that is 0, the start of the process.
	grace peer.Time

	// silent is since when each watched session has gone unrenewed, as far as it can tell.
	silent map[alg.Session]peer.Time
	// inherited is when the promises of earlier processes end, for the barred sessions of
	// which they left a note.
	inherited map[alg.Session]peer.Time
}

// NewGrantor returns a grantor that assumes that it has just promised everyone a TTL.
func NewGrantor() *Grantor {
	return &Grantor{
		until:     make(map[alg.Session]peer.Time),
		silent:    make(map[alg.Session]peer.Time),
		inherited: make(map[alg.Session]peer.Time),
	}
}

// Watch sets the leases whose expiry it reports, in order of session.
func (g *Grantor) Watch(now peer.Time, leases []Lease) {
	g.watched = leases
	for _, l := range leases {
		if _, ok := g.silent[l.Session]; !ok {
			g.silent[l.Session] = now
		}
	}
}

// BeginGrace assumes once more that everyone has just been promised a TTL. It must
// follow a change of voters: a session that has not heard of it lives on promises from
// an old majority, of which the new one may know nothing.
func (g *Grantor) BeginGrace(now peer.Time) {
	g.grace = now
	clear(g.inherited)
}

// Renew promises a session its TTL from now.
func (g *Grantor) Renew(now peer.Time, l Lease) {
	g.until[l.Session] = max(g.until[l.Session], now+l.TTL)
	if _, watched := g.silent[l.Session]; watched {
		g.silent[l.Session] = now
	}
}

// Remembers reports whether it has made the session a promise that is not yet forgotten.
func (g *Grantor) Remembers(s alg.Session) bool { return g.until[s] != 0 }

// Len counts those sessions.
func (g *Grantor) Len() int { return len(g.until) }

// Forget drops the promises that have run out, except those to keep.
func (g *Grantor) Forget(now peer.Time, keep func(alg.Session) bool) {
	maps.DeleteFunc(g.until, func(s alg.Session, until peer.Time) bool { return until < now && !keep(s) })
	maps.DeleteFunc(g.silent, func(s alg.Session, _ peer.Time) bool { return !keep(s) })
}

// end returns when the last promise ends that any process on this store may have made.
func (g *Grantor) end(l Lease) peer.Time {
	assumed, ok := g.inherited[l.Session]
	if !ok {
		assumed = g.grace + l.TTL
	}
	return max(g.until[l.Session], assumed)
}

// Expired lists the watched sessions to which no promise has stood since asOf.
func (g *Grantor) Expired(asOf peer.Time) (expired []alg.Session) {
	for _, l := range g.watched {
		if g.end(l) <= asOf {
			expired = append(expired, l.Session)
		}
	}
	return expired
}

// Answer answers a Prover's question.
func (g *Grantor) Answer(now peer.Time, q *Query) *Query {
	if q.Attempt != 0 {
		now = min(q.AsOf, now)
	}
	list := g.Expired
	if q.Overdue {
		list = g.Overdue
	}
	return &Query{Voters: q.Voters, Reply: true, Attempt: q.Attempt, AsOf: now, Expired: list(now), Overdue: q.Overdue}
}
