package lease

import (
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

const (
	sec                 = time.Second
	ttl                 = 10 * sec
	suspect alg.Session = 7
)

var voters = peer.Voters{1, 2, 3}

func TestAHolderLivesOnAMajoritysPromises(t *testing.T) {
	h := NewHolder(ttl)
	for _, step := range []struct {
		what               string
		by                 peer.StoreID
		asked, now, expiry peer.Time
	}{
		{"one voter", 1, 0, 1 * sec, 0},
		{"the same voter again", 1, 2 * sec, 3 * sec, 0},
		{"an outsider", 9, 2 * sec, 3 * sec, 0},
		{"a majority, from the older request and less the margin", 2, 1 * sec, 4 * sec, 10 * sec},
		{"another majority", 3, 5 * sec, 6 * sec, 11 * sec},
		{"a late copy", 3, 0, 7 * sec, 11 * sec},
		{"a promise that has already run out", 1, 6 * sec, 14 * sec, 11 * sec},
	} {
		before := h.Expiry()
		if extended := h.Promised(step.now, step.by, step.asked, voters); h.Expiry() != step.expiry ||
			extended != (step.expiry > before) {
			t.Fatalf("%s: the expiry is %v (extended: %v), want %v", step.what, h.Expiry(), extended, step.expiry)
		}
	}
	if !h.RenewedSince(2*sec) || h.RenewedSince(2*sec+1) || NewHolder(ttl).RenewedSince(0) {
		t.Error("RenewedSince does not go by the majority's oldest request")
	}
}

func newGrantor() *Grantor {
	g := NewGrantor()
	g.Watch(0, []Lease{{Session: suspect, TTL: ttl}})
	return g
}

func TestAGrantorKeepsItsPromises(t *testing.T) {
	g := newGrantor()
	expectEnd := func(what string, end peer.Time) {
		t.Helper()
		if len(g.Expired(end-1)) != 0 || !slices.Equal(g.Expired(end), []alg.Session{suspect}) {
			t.Errorf("%s, the promise does not end at %v", what, end)
		}
	}
	expectEnd("after a start", ttl)
	g.Renew(3*sec, Lease{Session: suspect, TTL: ttl})
	g.Renew(4*sec, Lease{Session: suspect, TTL: sec})
	expectEnd("after a renewal", 3*sec+ttl)
	g.ChangeVoters(5*sec, &view.View{})
	expectEnd("after a change of voters", 5*sec+ttl)
}

func TestAChangeOfVotersCarriesWhatIsLeft(t *testing.T) {
	remainders := view.Remainders{MembersVersion: 2, Sessions: []view.Remainder{{Session: suspect, Left: 3 * sec}}}
	for what, c := range map[string]struct {
		first   bool
		version uint64
		renewed peer.Time
		end     peer.Time
	}{
		"a new store":                      {true, 2, 0, 4 * sec},
		"a restart":                        {false, 2, 0, ttl},
		"a promise of its own":             {true, 2, sec / 2, sec/2 + ttl},
		"the remainders of another change": {true, 3, 0, sec + ttl},
	} {
		g := newGrantor()
		if c.first {
			g.SetFirst()
		}
		if c.renewed != 0 {
			g.Renew(c.renewed, Lease{Session: suspect, TTL: ttl})
		}
		g.ChangeVoters(sec, &view.View{MembersVersion: c.version, Remainders: remainders})
		expectFrom(t, what, g.Expired, c.end)
		if got := g.Remainders(3 * sec); !slices.Equal(got, []view.Remainder{{Session: suspect, Left: c.end - 3*sec}}) {
			t.Errorf("%s: it passes on %v", what, got)
		}
	}
}

func TestAGrantorForgetsOnlyWhatHasRunOut(t *testing.T) {
	g := NewGrantor()
	for s, ttl := range []time.Duration{sec, sec, ttl} {
		g.Renew(0, Lease{Session: alg.Session(s), TTL: ttl})
	}
	g.Forget(2*sec, func(s alg.Session) bool { return s == 1 })
	if g.Remembers(0) || !g.Remembers(1) || !g.Remembers(2) || g.Len() != 2 {
		t.Errorf("it remembers %v", g.until)
	}
}

// A trial is a prover whose questions a test answers one by one.
type trial struct {
	*Prover
	now      peer.Time
	grantors map[peer.StoreID]*Grantor
	asked    map[peer.StoreID]*Query // the latest question to each
}

func newTrial() *trial {
	tr := &trial{
		now: ttl, grantors: map[peer.StoreID]*Grantor{
			1: newGrantor(), 2: newGrantor(), 3: newGrantor(),
		}, asked: map[peer.StoreID]*Query{},
	}
	tr.Prover = NewProver(ProverConfig{
		Timeout: ttl, Reachable: func(peer.Incarnation) bool { return true },
		Send: func(to peer.Incarnation, q *Query) { tr.asked[peer.StoreID(to)] = q },
		Broadcast: func(to peer.Voters, q *Query) {
			for _, s := range to {
				tr.asked[s] = q
			}
		},
	})
	tr.SetVoters(voters, 1)
	tr.Ask(tr.now, []alg.Session{suspect})
	return tr
}

func process(s peer.StoreID) peer.Process {
	return peer.Process{Incarnation: peer.Incarnation(s), Store: s}
}

func (tr *trial) answer(by ...peer.StoreID) {
	for _, s := range by {
		tr.Receive(tr.now, process(s), tr.grantors[s].Answer(tr.now, tr.asked[s]))
	}
}

func TestAProofTakesTwoRoundsOfAMajority(t *testing.T) {
	tr := newTrial()
	if tr.answer(1, 1, 2, 1, 1); tr.Proved(suspect) {
		t.Fatal("one second answer proved it")
	}
	if tr.answer(2); !tr.Proved(suspect) {
		t.Fatal("two did not")
	}
	if tr.SetVoters(voters[:2], 2); tr.Proved(suspect) {
		t.Error("the proof outlasted its voters")
	}
}

// The session lives on the promise of 3, and first that of 2 and then that of 1. Both
// say truly, at different times, that theirs have run out.
func TestARenewalBetweenTheRoundsSpoilsTheProof(t *testing.T) {
	for _, wait := range []time.Duration{0, ttl} { // even one that has run out again
		tr := newTrial()
		tr.answer(1)
		tr.grantors[1].Renew(tr.now, Lease{Session: suspect, TTL: ttl})
		tr.now += wait
		if tr.answer(2, 1, 2); tr.Proved(suspect) {
			t.Errorf("proved after %v", wait)
		}
	}
}

func TestARestartedVoterConfirmsNothing(t *testing.T) {
	tr := newTrial()
	tr.answer(1, 2, 1)
	if tr.Receive(tr.now, peer.Process{Incarnation: 22, Store: 2}, newGrantor().Answer(tr.now, tr.asked[2])) {
		t.Error("proved")
	}
}

func TestAStalledProofStartsAgain(t *testing.T) {
	tr := newTrial()
	tr.answer(1, 2)
	late := tr.grantors[2].Answer(tr.now, tr.asked[2])
	tr.now += ttl
	tr.Ask(tr.now, []alg.Session{suspect})
	if tr.answer(1, 2, 1); tr.Receive(tr.now, process(2), late) {
		t.Fatal("an answer to the earlier attempt counted")
	}
	if tr.answer(2); !tr.Proved(suspect) {
		t.Error("the second attempt failed")
	}
}
