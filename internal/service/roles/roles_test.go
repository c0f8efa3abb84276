package roles

import (
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/leader"
)

const (
	member alg.Session = 1
	self   alg.Session = 1<<40 + 2
	other  alg.Session = 2<<40 + 1
)

// A fixture is a client that watches the role "r", in a cluster with one member.
type fixture struct {
	*Roles
	t     *testing.T
	sent  []*Message
	terms []int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Roles = New(
		Config{ID: "self", Incarnation: 1 << 40, Send: func(_ alg.Session, m *Message) { f.sent = append(f.sent, m) }},
	)
	f.Install(
		&view.View{Members: []view.Member{{Store: 1}}, Sessions: []view.Session{{ID: member, Store: 1}, {ID: self}}},
		self,
	)
	f.watch()
	f.expect(0)
	return f
}

func (f *fixture) watch() {
	if err := f.Watch("r", func(l leader.Leader) { f.terms = append(f.terms, l.Term) }); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) news(op directory.Op, by alg.Session, term int64) {
	e := directory.Entry[Term]{ID: directory.ID{Publisher: by, Serial: term}, Key: "r", Value: &Term{Token: term}}
	f.Receive(member, &Message{Op: op, Entry: e, Serial: f.sent[0].Serial})
}

func (f *fixture) expect(want ...int64) {
	f.t.Helper()
	if !slices.Equal(f.terms, want) {
		f.t.Fatalf("the terms are %v, want %v", f.terms, want)
	}
	f.terms = nil
}

func TestTermsNeverGoBack(t *testing.T) {
	f := newFixture(t)
	f.news(directory.Added, other, 1)
	f.news(directory.Added, other, 3)
	f.news(directory.Added, other, 2)
	f.news(directory.Removed, other, 3)
	f.expect(1, 3, 0)
}

func TestOwnTermsAreKnownAtOnce(t *testing.T) {
	f := newFixture(t)
	f.news(directory.Added, self-1, 1) // from a session that has ended
	f.Assume("r", 2, "", "")
	f.expect(2)
	f.news(directory.Added, self, 2)
	f.Resign("r", 1)
	f.expect()
	f.Resign("r", 2)
	f.expect(0)
}

func TestAWatchLingers(t *testing.T) {
	f := newFixture(t)
	f.Unwatch(0, "r")
	f.news(directory.Added, other, 1)
	f.Tick(linger - 1)
	f.watch()
	f.Tick(2 * linger)
	f.expect(1)
	f.Unwatch(2*linger, "r")
	if f.Tick(3 * linger); len(f.sent) != 2 || f.sent[1].Op != directory.Unfollow || f.watches.Len() > 0 {
		t.Errorf("it has sent %+v, and keeps %d watches", f.sent, f.watches.Len())
	}
}

func TestANodeThatLosesTouchKnowsNoLeader(t *testing.T) {
	for _, lose := range []func(*Roles){(*Roles).End, (*Roles).Close} {
		f := newFixture(t)
		f.news(directory.Added, other, 1)
		lose(f.Roles)
		f.news(directory.Added, other, 2)
		f.expect(1, 0)
	}
}
