package lease

import (
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A fixture is a keeper whose first session has a lease from time 0.
type fixture struct {
	*Keeper
	first   alg.Session
	warning time.Duration
	ends    int
}

func leased() *fixture {
	f := &fixture{}
	f.Keeper = NewKeeper(KeeperConfig{
		Self: 100, TTL: ttl, Warning: func() time.Duration { return f.warning }, Ended: func() { f.ends++ },
	}, 0)
	f.first = f.ID()
	f.promise(0, f.first, 0)
	return f
}

func joined() *fixture {
	f := leased()
	f.Install(0, with(view.Session{ID: f.first}))
	return f
}

func (f *fixture) promise(now peer.Time, to alg.Session, askedAt peer.Time) bool {
	return f.Promised(now, to, 1, askedAt, peer.Voters{1})
}

func with(sessions ...view.Session) *view.View { return &view.View{Sessions: sessions} }

func TestASessionJoinsOnlyWithALease(t *testing.T) {
	if NewKeeper(KeeperConfig{Self: 100, TTL: ttl}, 0).MayJoin() {
		t.Error("it asks to join with no lease")
	}
	f := leased()
	if f.Install(0, with()); !f.MayJoin() || f.Joined() != 0 {
		t.Error("with a lease, it does not ask to join")
	}
	if f = joined(); f.MayJoin() || f.Joined() != f.first {
		t.Error("the view did not admit it")
	}
}

func TestTheDeadlineLeavesTimeToWarn(t *testing.T) {
	f := joined()
	for warning, want := range map[time.Duration]peer.Time{0: 9 * sec, sec: 8 * sec, time.Hour: 4 * sec} {
		if f.warning = warning; f.Deadline() != want {
			t.Errorf("with a warning of %v the deadline is %v, want %v", warning, f.Deadline(), want)
		}
	}
	if f.promise(sec, f.first, 2*sec) {
		t.Error("a promise from the future counted")
	}
}

func TestPromisesCountAtOnceTowardsNewMembers(t *testing.T) {
	f := joined()
	before := f.Deadline()
	if f.Promised(5*sec, f.first, 1, 4*sec, peer.Voters{1, 2}) {
		t.Fatal("one promise of two counted")
	}
	alone := with(view.Session{ID: f.first})
	alone.Members = []view.Member{{ID: "a", Store: 1}}
	if f.Install(6*sec, alone); f.Deadline() != before+4*sec {
		t.Errorf("the deadline has gone from %v to %v", before, f.Deadline())
	}
}

func TestASessionEndsOnceTheCopyThatTookItsPlaceIsGone(t *testing.T) {
	f := leased()
	own, twin := view.Session{ID: f.first, Store: 1, Joined: 2}, view.Session{ID: 201, Store: 1, Joined: 3}
	install := func(latest uint64, sessions ...view.Session) {
		v := with(sessions...)
		v.Members = []view.Member{{ID: "a", Store: 1, Latest: latest}}
		f.Install(0, v)
	}
	install(own.Joined, own)
	if install(twin.Joined, own, twin); f.Joined() != f.first {
		t.Error("it has ended while the copy may be the one to stay")
	}
	if install(twin.Joined, own); f.Joined() != 0 || f.ends != 1 {
		t.Error("it goes on, and the member has no seat")
	}
}

func TestAnEndIsFinal(t *testing.T) {
	const now = 8 * sec
	for name, end := range map[string]func(*fixture){
		"expired": func(f *fixture) { f.Check(now) },
		"dropped": func(f *fixture) { f.Install(now, with()) },
		"evicted": func(f *fixture) { f.Install(now, with(view.Session{ID: f.first, Evicting: true})) },
	} {
		f := joined()
		f.warning = sec
		f.Check(now - 1)
		end(f)
		if s, tellAt := f.Ended(); f.ends != 1 || s != f.first || tellAt != now+2*sec {
			t.Errorf("%s: %d ends, the last of %d, to be told at %v", name, f.ends, s, tellAt)
		}
		f.Install(now, with(view.Session{ID: f.first}))
		if f.promise(now, f.first, now) || f.Joined() != 0 || f.Deadline() != 0 || f.ID() <= f.first {
			t.Errorf("%s: the session came back", name)
		}
	}
}

// Otherwise the members would wait a whole TTL for a session that never held anything.
func TestASessionEvictedBeforeItKnewThatItHadJoinedSaysThatItIsOver(t *testing.T) {
	f := leased()
	f.Install(sec, with(view.Session{ID: f.first, Evicting: true}))
	if s, _ := f.Ended(); s != f.first || f.ID() == f.first {
		t.Errorf("%d has ended, and %d runs", s, f.ID())
	}
}

func TestLeavingIsToldAtOnceAndStartsNoOtherSession(t *testing.T) {
	f := joined()
	f.Leave(sec)
	f.Check(2 * ttl)
	if s, tellAt := f.Ended(); s != f.first || tellAt != sec || f.ends != 1 || f.ID() != 0 {
		t.Errorf("%d has ended, to be told at %v, and %d runs", s, tellAt, f.ID())
	}
}
