package lease

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// Notes are what a grantor leaves to the next process on its store.
type Notes struct {
	Voters   uint64        // the version of the voters
	Unix     time.Duration // the time of day at the writer's Time 0
	Sessions []Note
}

// A Note is about one session that is silent or barred.
type Note struct {
	Session alg.Session
	Barred  bool
	Silent  peer.Time     // unless it is barred: since when it has gone unrenewed
	Left    time.Duration // if it is: the most that is left of any promise
}

// listen is how long a live session takes to reach a voter that has just started.
func listen(ttl time.Duration) time.Duration { return min(Heartbeat(ttl), 500*time.Millisecond) }

// Overdue lists the watched sessions that seem to have gone unrenewed for over a TTL by
// asOf, and are not barred yet. Unless voters restart, an expiry is proved first.
func (g *Grantor) Overdue(asOf peer.Time) (overdue []alg.Session) {
	for _, l := range g.watched {
		silentForLong := g.silent[l.Session]+l.TTL+Heartbeat(l.TTL) <= asOf
		hasListened := g.changedAt+listen(l.TTL) <= asOf
		if !l.Barred && silentForLong && hasListened {
			overdue = append(overdue, l.Session)
		}
	}
	return overdue
}

// Notes returns what is worth storing, which is nothing while all sessions renew.
func (g *Grantor) Notes(now peer.Time) (notes []Note) {
	for _, l := range g.watched {
		since := g.silent[l.Session]
		unheardSinceStart := since <= 0 && !g.Remembers(l.Session) && now-since >= listen(l.TTL)
		switch {
		case l.Barred:
			// A steady process counts in coarse steps, or a long lease would cost hours of commits.
			asOf := now.Truncate((min(now, l.TTL) / 16).Truncate(time.Second))
			notes = append(notes, Note{Session: l.Session, Barred: true, Left: g.left(asOf, l)})
		case g.missedTwice(now, l) || unheardSinceStart:
			notes = append(notes, Note{Session: l.Session, Silent: since})
		}
	}
	return notes
}

// Inherit takes the stored notes, given the version of the stored voters and the time of
// day. It must come at Time 0, after the first Watch.
func (g *Grantor) Inherit(notes Notes, voters uint64, unix time.Duration) {
	for _, n := range notes.Sessions {
		if _, watched := g.silent[n.Session]; watched && !n.Barred {
			g.silent[n.Session] = min(notes.Unix+n.Silent-unix, 0)
		} else if watched && notes.Voters == voters {
			g.inherited[n.Session] = n.Left
		}
	}
}
