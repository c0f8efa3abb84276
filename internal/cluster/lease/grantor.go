package lease

import (
	"maps"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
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
	// silent is since when each watched session has gone unrenewed, as far as it can tell.
	silent map[alg.Session]peer.Time

	// What earlier processes on this store may have promised: nothing if there were none, what
	// they noted of a barred session, and otherwise a TTL from Time 0.
	first     bool
	inherited map[alg.Session]peer.Time

	// What earlier voters may have promised, as of the last change that this process has seen.
	carried   *view.Remainders
	changedAt peer.Time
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

// SetFirst tells that the store was blank, so that no earlier process has promised anything from it.
func (g *Grantor) SetFirst() { g.first = true }

// ChangeVoters must follow a change of voters, with the view that tells of it. A session that has
// not heard of the change lives on promises from an old majority, of which the new one may know
// nothing. So the grantor assumes that it has just promised everyone what the view says is left.
func (g *Grantor) ChangeVoters(now peer.Time, v *view.View) {
	g.changedAt, g.carried = now, &view.Remainders{}
	if v.Remainders.MembersVersion == v.MembersVersion {
		*g.carried = v.Remainders
	}
}

// Remainders returns what is left of its promises to the sessions that it does not hear from.
func (g *Grantor) Remainders(now peer.Time) (silent []view.Remainder) {
	for _, l := range g.watched {
		if g.missedTwice(now, l) || !g.Remembers(l.Session) {
			silent = append(silent, view.Remainder{Session: l.Session, Left: g.left(now, l)})
		}
	}
	return silent
}

// missedTwice reports whether a session has gone unrenewed for two of its heartbeats.
func (g *Grantor) missedTwice(now peer.Time, l Lease) bool {
	return now-g.silent[l.Session] >= 2*Heartbeat(l.TTL)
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

// end returns when the last promise ends that this voter answers for.
func (g *Grantor) end(l Lease) peer.Time {
	end := g.until[l.Session]
	if noted, ok := g.inherited[l.Session]; ok {
		end = max(end, noted)
	} else if !g.first {
		end = max(end, l.TTL)
	}
	if g.carried != nil {
		carried, _ := g.carried.Of(l.Session, l.TTL)
		end = max(end, g.changedAt+carried)
	}
	return end
}

func (g *Grantor) left(now peer.Time, l Lease) time.Duration { return min(max(g.end(l)-now, 0), l.TTL) }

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
