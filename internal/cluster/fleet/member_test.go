package fleet

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

// The parts of the lease, and of the lease and the grace, that a member may use.
const (
	ownLease = DefaultLease * 9 / 10
	ownWait  = wholeWait * 9 / 10
)

func TestARightCountsFromWhenTheLastAcknowledgedWriteWasSent(t *testing.T) {
	b := newMember(t, "b", "c")
	b.latency = time.Second
	b.run(DefaultLease)
	b.mute = true
	b.await("the right lapses", b.lapsed)
	b.expect("it had the grace", b.right.Until == b.sentAt+ownWait)
}

func TestTheGraceNeedsEveryBacker(t *testing.T) {
	b := newMember(t, "b", "c")
	b.answers["c"] = Answer{} // as one without a majority says
	b.run(ttl)
	b.down = true
	b.await("the right lapses", b.lapsed)
	b.expect("it had only the lease", b.right.Until == b.sentAt+ownLease)
}

func TestVouchingCountsForALeaseFromTheQuestion(t *testing.T) {
	b := newMember(t, "b")
	b.down, b.latency = true, 3*time.Second
	b.run(DefaultLease + ttl)
	old := b.right
	b.await("it vouches", func() bool { return b.right != old })
	b.expect("the time on the way is lost", b.right.Until == b.now-b.latency+ownLease)
}

func TestABackerCountsOnceAWriteHasNamedItThatMayHaveLanded(t *testing.T) {
	b := newMember(t, "b")
	b.mute = true
	b.edit(func(r *Record) { r.Members = append(r.Members, Entry{ID: "d", Version: 5}) })
	b.await("the write", func() bool { return slices.Contains(b.record.Members.Find(b.start.ID).Backers, "d") })
	b.expect("the grace was gone before it", b.rightAtLastWrite.Until == b.sentAt+ownLease)
}

func TestALongerTTLIsRenewedOnlyOnceTheRecordStatesIt(t *testing.T) {
	b := newMember(t)
	b.mute, b.facts.Member.AskedTTL = true, time.Minute
	b.run(time.Second)
	b.expect("only the usual", !b.lapsed() && !b.right.Covers(b.now, time.Minute))
	b.mute = false
	b.takes("the longer", 0, func() bool { return b.right.Covers(b.now, time.Minute) })

	b.mute, b.facts.Member.AskedTTL = true, 0
	b.await("the record has the usual", func() bool { return b.record.Members[0].TTL == ttl })
	b.expect("the right has too", b.rightAtLastWrite.TTL == ttl)

	b.mute, b.facts.Member.View.Sessions = false, []view.Session{{TTL: time.Hour}}
	b.await("a session's", func() bool { return b.right.TTL == time.Hour })
}

func TestOnlyAConfirmedLaterViewTakesAMemberOffTheList(t *testing.T) {
	b := newMember(t, "b", "c")
	b.edit(func(r *Record) { r.Members = append(r.Members, Entry{ID: "applicant", Version: 9}) })
	b.facts.Member.View = viewOf(9, "b", b.start.ID)
	b.facts.Member.View.Number = 9
	b.run(ttl)
	b.expect("all stay", len(b.record.Members) == 4)
	b.facts.Member.View = viewOf(9, "b", b.start.ID)
	b.run(ttl)
	b.expect("one goes", b.record.Members.Find("c") == nil && len(b.record.Members) == 3)
}

func TestOneThatIsTakenOutStaysABackerForALease(t *testing.T) {
	b := newMember(t, "b", "c")
	b.facts.Member.View = viewOf(9, "b", b.start.ID)
	released := func() bool { return !slices.Contains(b.record.Members.Find(b.start.ID).Backers, "c") }
	b.run(DefaultLease / 2)
	b.hiccup()
	b.takes("its release", DefaultLease, released)
}

func TestABackerThatStopsVouchesForEverOnlyIfTheRightStood(t *testing.T) {
	for silence, stands := range map[time.Duration]bool{ttl: true, DefaultLease + ttl: false} {
		b := newMember(t, "b", "c")
		b.down = true
		delete(b.answers, "c")
		b.run(silence)
		b.answers["c"] = Answer{Stopped: true}
		b.run(DefaultLease)
		b.expect("it may have ended the generation first", b.lapsed() != stands)
	}
}

func TestAMemberWithoutAMajorityNeitherVouchesNorRenews(t *testing.T) {
	b := newMember(t, "b", "c")
	b.expect("it vouches", b.ask(Question{Member: b.start.ID, From: "b"}).Serving)
	b.miss()
	serial := b.record.Serial
	b.run(ttl)
	b.expect("neither", b.record.Serial == serial && !b.ask(Question{Member: b.start.ID, From: "b"}).Serving)
}

func (b *bench) ask(q Question) (a Answer) {
	b.step(func() { a = b.m.Answer(q) })
	return a
}

func TestAReplicaAnswersOnlyForItselfOrItsGeneration(t *testing.T) {
	b := newMember(t)
	predecessor := Host{Incarnation: 9, Addr: self.Addr}
	a := b.ask(Question{Member: "old", Host: predecessor, Generation: 1})
	b.expect("nothing to a stranger", !a.Serving && !a.Stopped)
	a = b.ask(Question{Member: "old", Host: predecessor, Generation: b.start.Generation})
	b.expect("the members to a seeker", a.Serving && !a.Stopped && len(a.Members) == 1)
	b.expect("its own has stopped", b.ask(Question{Member: "old", Host: self}).Stopped)
}

func TestARightThatHasLapsedWaitsForAPutBack(t *testing.T) {
	b := newMember(t)
	b.down = true
	b.await("the right lapses", b.lapsed)
	b.down = false
	b.takes("the next", putBackTime, func() bool { return !b.lapsed() })
}

func TestAMemberPutsBackARecordOfThePast(t *testing.T) {
	for _, old := range []func(*Record) *Record{
		func(*Record) *Record { return nil },
		func(*Record) *Record { return running("old") },
		func(r *Record) *Record { return &Record{Generation: r.Generation, Ended: true} }, // by an old list
	} {
		b := newMember(t, "b", "c")
		b.put(old(b.record))
		b.run(putBackTime)
		r := b.record
		b.expect("it is back", r != nil && r.Generation == b.start.Generation && len(r.Members) == 3 && !b.lapsed())
	}
}

func TestAMemberListsTheVotersThatTheRegistryHasForgotten(t *testing.T) {
	b := newMember(t, "b", "c")
	b.edit(func(r *Record) { r.Members, r.Serial, r.Version = nil, 1, 0 })
	b.run(putBackTime)
	b.expect("all are listed", len(b.record.Members) == 3)
}

func TestAMemberStopsOnceTheRecordHasLeftItBehind(t *testing.T) {
	for _, change := range []func(*Record){
		func(r *Record) { r.Generation++ },
		func(r *Record) { r.Members, r.Version = r.Members[1:], 9 },
		func(r *Record) { r.Members[0].Stopped = true },
	} {
		b := newMember(t, "b", "c")
		b.edit(change)
		b.takes("it stops", 0, func() bool { return !b.facts.Running && b.lapsed() })
	}
}

func TestAVolunteerIsListedBeforeItStartsAndAsksAtOneVersion(t *testing.T) {
	b := newJoined(t, "a")
	b.mute, b.facts.Client = true, Outlook{View: viewOf(5, "a"), Serving: true}
	b.run(time.Second)
	b.expect("no member without an answer", len(b.record.Members) == 2 && !b.founded())

	b.mute, b.facts.Client.View = false, viewOf(7, "a")
	b.await("it starts", b.founded)
	b.facts.Member.View = viewOf(7, "a")
	b.run(soon / 2)
	want := membership.AdminRequest{Kind: membership.Add, ID: b.start.ID, Addr: self.MemberAddr(), Version: 7}
	b.expect("it asks", slices.Equal(b.changes, []membership.AdminRequest{want}))
	b.facts.Member.View = viewOf(9, "a")
	b.run(2 * soon)
	b.expect("it gives up", len(b.changes) == 1 && !b.facts.Running)
}

func TestAMemberWhoseWritesAreNeverAnsweredIsRemoved(t *testing.T) {
	b := newMember(t, "b", "c")
	for range DefaultLease * 3 / 4 / time.Second {
		b.edit(func(r *Record) {
			r.Serial++
			r.Members.Find("b").Renewed, r.Members.Find("b").Acknowledged = r.Serial, r.Serial-1
			r.Members.Find("c").Renewed = r.Serial
		})
		b.run(time.Second)
	}
	b.expect("it asks for that", len(b.changes) > 0 && b.changes[0].Kind == membership.Remove && b.changes[0].ID == "c")
}
