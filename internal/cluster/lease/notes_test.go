package lease

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

const noon = 12 * time.Hour

// restart returns the next process of a grantor that stored its notes at now.
func restart(g *Grantor, now peer.Time, down time.Duration, voters uint64) *Grantor {
	next := NewGrantor()
	next.Watch(0, g.watched)
	next.Inherit(Notes{Voters: 1, Unix: noon, Sessions: g.Notes(now)}, voters, noon+now+down)
	return next
}

func expectFrom[T any](t *testing.T, what string, list func(peer.Time) []T, from peer.Time) {
	t.Helper()
	if len(list(from-1)) != 0 || len(list(from)) != 1 {
		t.Errorf("%s: it is not listed from %v", what, from)
	}
}

func TestSilenceIsCountedThroughRestarts(t *testing.T) {
	g := newGrantor()
	expectFrom(t, "a note on one that was never heard", g.Notes, listen(ttl))
	g.Renew(sec, Lease{Session: suspect, TTL: ttl})
	expectFrom(t, "a note", g.Notes, 3*sec)
	expectFrom(t, "overdue", g.Overdue, 12*sec)
	expectFrom(t, "after a long outage", restart(g, 4*sec, time.Hour, 1).Overdue, listen(ttl))
	expectFrom(t, "with a clock set back", restart(g, 4*sec, -time.Hour, 1).Overdue, 11*sec)

	g = restart(restart(g, 4*sec, sec, 1), 2*sec, 0, 1)
	expectFrom(t, "after two restarts", g.Overdue, 5*sec)
	expectFrom(t, "expired, for which silence does not count", g.Expired, ttl)
	g.Renew(sec, Lease{Session: suspect, TTL: ttl})
	expectFrom(t, "after a renewal", g.Overdue, 12*sec)
	if notes := g.Notes(sec); notes != nil {
		t.Errorf("it keeps %v after a renewal", notes)
	}
}

func TestABarredSessionsPromiseRunsOutThroughRestarts(t *testing.T) {
	g := newGrantor()
	g.Renew(2*sec, Lease{Session: suspect, TTL: ttl})
	g.Watch(3*sec, []Lease{{Session: suspect, TTL: ttl, Barred: true}})
	expectFrom(t, "under other voters", restart(g, 5*sec, 0, 2).Expired, ttl)
	g = restart(g, 5*sec, time.Hour, 1)
	expectFrom(t, "after a restart, whose length does not count", g.Expired, 7*sec)
	g = restart(g, 3*sec, 0, 1)
	expectFrom(t, "after another", g.Expired, 4*sec)
	g.ChangeVoters(sec, &view.View{})
	expectFrom(t, "after a change of voters", g.Expired, sec+ttl)
	expectFrom(t, "and a restart", restart(g, 2*sec, 0, 1).Expired, ttl-sec)
	if overdue := g.Overdue(time.Hour); overdue != nil {
		t.Errorf("%v is overdue although it is barred", overdue)
	}
}

func TestAnOverdueSessionIsNotProvedExpired(t *testing.T) {
	g := restart(newGrantor(), sec, time.Hour, 1)
	for _, overdue := range []bool{false, true} {
		var asked *Query
		p := NewProver(ProverConfig{
			Overdue: overdue, Timeout: ttl, Send: func(_ peer.Incarnation, q *Query) { asked = q },
		})
		p.SetVoters(peer.Voters{1}, 1)
		for asked = (&Query{Overdue: true}); asked != nil; {
			answer := g.Answer(sec, asked)
			if asked = nil; !slices.Contains(answer.Expired, suspect) {
				t.Fatal("it is not overdue")
			}
			p.Receive(sec, peer.Process{Incarnation: 1, Store: 1}, answer)
		}
		if p.Proved(suspect) != overdue {
			t.Errorf("with Overdue set to %v, it is proved: %v", overdue, !overdue)
		}
	}
}

func TestALongLeaseIsCountedDownInFewNotesThatNeverSayTooLittle(t *testing.T) {
	const uptime, long = 24 * time.Hour, time.Hour
	g := NewGrantor()
	g.Renew(uptime, Lease{Session: suspect, TTL: long})
	g.Watch(uptime, []Lease{{Session: suspect, TTL: long, Barred: true}})
	notes := make(map[Note]bool)
	for passed := time.Duration(0); passed <= long; passed += sec {
		n := g.Notes(uptime + passed)[0]
		if notes[n] = true; n.Left < long-passed || n.Left > long-passed+long/16 {
			t.Fatalf("after %v the note says that %v is left", passed, n.Left)
		}
	}
	if len(notes) > 17 {
		t.Errorf("it took %d notes", len(notes))
	}
}
