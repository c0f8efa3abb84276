package fleet

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
)

func TestAStrangerWaitsForEveryRightAndThenForEveryLease(t *testing.T) {
	r := running("a", "b")
	r.Ceiling, r.Members[1].Grace, r.Members[1].TTL = 1<<40, 2*DefaultGrace, 3*ttl
	b := newBench(t, r)
	wait := span(DefaultLease, 2*DefaultGrace)
	b.takes("the end", wait, b.ended)
	b.takes("the founding", 3*ttl, b.founded)
	b.expect("tokens rise", b.start.Floor >= view.CeilingAfter(r.Ceiling, wait+3*ttl))
	b.expect("it has a secret and a generation of its own", b.secrets == 1 && b.start.Generation > r.Generation)
}

func TestTheRecordHasTheCeilingOfTheClockAndOfTheView(t *testing.T) {
	b := newMember(t)
	b.facts.Unix = 500_000 * time.Hour
	b.run(ttl)
	b.expect("the clock's", b.record.Ceiling == view.CeilingAt(b.facts.Unix))
	b.facts.Member.View.Ceiling = 1 << 62
	b.run(ttl)
	b.expect("the view's", b.record.Ceiling == 1<<62)
}

const today = 500_000 * time.Hour

// awaitFrom is await with a clock that runs, and showed start at the bench's Time 0.
func (b *bench) awaitFrom(start time.Duration, what string, cond func() bool) {
	b.Helper()
	b.await(what, func() bool {
		b.facts.Unix = start + b.now
		return cond()
	})
}

func (b *bench) runFrom(start, d time.Duration) {
	b.Helper()
	end := b.now + d
	b.awaitFrom(start, "time to pass", func() bool { return b.now >= end })
}

// firstToken returns where a cluster with no history starts, at a time of day.
func firstToken(unix time.Duration) int64 {
	floor, _ := new(view.View).NextRange(unix, view.DefaultRange, false)
	return floor
}

func TestTokensRiseOnAnEmptyRegistryAfterABackersEnd(t *testing.T) {
	b := newMember(t, "b", "c")
	first := b.start.Generation
	b.runFrom(today, ttl)
	b.miss()
	b.awaitFrom(today, "the founding", func() bool { return b.start.Generation != first })

	empty := newBench(t, nil)
	empty.awaitFrom(b.facts.Unix, "the founding", empty.founded)
	empty.expect("the clock has passed those tokens", firstToken(empty.facts.Unix) > b.start.Floor+view.DefaultRange)
}

const slowClock = today - time.Hour

// outlastTheRegistry returns a member with a slow clock, after an outage that left the record's ceiling old.
// It has just been told the ceiling of another, whose clock is right, and then lost touch.
func outlastTheRegistry(t *testing.T, tell func(b *bench, ceiling int64)) *bench {
	b := newMember(t, "b", "c")
	b.edit(func(r *Record) { r.Serial, r.Renewer, r.Ceiling = r.Serial+1, "b", view.CeilingAt(today+b.now) })
	b.down = true
	b.runFrom(slowClock, DefaultGrace/2)
	b.down = false
	b.runFrom(slowClock, ttl) // it renews, and the others can't
	tell(b, view.CeilingAt(today+b.now))
	b.miss()
	return b
}

func byQuestion(b *bench, ceiling int64) {
	b.ask(Question{Member: b.start.ID, From: "b", Ceiling: ceiling})
}

func byAnswer(b *bench, ceiling int64) {
	b.answers["b"] = Answer{Serving: true, Ceiling: ceiling}
	b.runFrom(slowClock, renewalGap(DefaultLease))
}

func TestTokensRiseAfterAnOutageAlthoughTheBackersClockIsSlow(t *testing.T) {
	b := outlastTheRegistry(t, byQuestion)
	last := firstToken(today + b.now + trusted(DefaultLease))
	b.awaitFrom(slowClock, "the end", b.ended)
	b.expect("tokens rise", b.record.Ceiling > last)
}

func TestTokensRiseIfAMemberWithASlowClockIsTheLastToLeave(t *testing.T) {
	b := outlastTheRegistry(t, byAnswer)
	last := firstToken(today + b.now)
	b.edit(func(r *Record) { r.Members.Find("b").Stopped, r.Members.Find("c").Stopped = true, true })
	b.down = true
	b.step(b.m.Leave)
	b.awaitFrom(slowClock, "it stops", func() bool { return !b.facts.Running })
	b.down = false
	b.awaitFrom(slowClock, "the end", b.ended)
	b.expect("tokens rise", b.record.Ceiling > last)
}

// A question can wait for long, as when the member is paused.
func TestALateQuestionDoesNotLowerTheCeiling(t *testing.T) {
	b := outlastTheRegistry(t, func(b *bench, ceiling int64) {
		byAnswer(b, ceiling)
		clear(b.answers)
		b.runFrom(slowClock, 2*ttl)
		byQuestion(b, ceiling)
	})
	last := firstToken(today + b.now)
	b.answers["b"], b.answers["c"] = Answer{Stopped: true}, Answer{Stopped: true}
	b.awaitFrom(slowClock, "the end", b.ended)
	b.expect("tokens rise", b.record.Ceiling > last)
}

func TestASlowAnswerDoesNotPutTokensAheadOfTheClock(t *testing.T) {
	b := newMember(t, "b", "c")
	b.runFrom(today, ttl)
	b.miss()
	b.step(func() {
		b.m.contacts.find("b").askedAt = b.now - callTime(DefaultLease)
		b.m.Answered("b", Answer{Serving: true, Ceiling: view.CeilingAt(today + b.now)}, nil)
	})
	b.awaitFrom(today, "the end", b.ended)
	b.expect("no lead", b.record.Ceiling <= view.CeilingAt(today+b.now+b.record.Owed+2*soon))
}

func TestBothEndsOfAQuestionTellTheirCeiling(t *testing.T) {
	b := newMember(t, "b", "c")
	b.facts.Unix = today
	b.run(ttl)
	b.expect("the asker", b.m.contacts.find("b").question.Ceiling == view.CeilingAt(today))
	b.expect("the one asked", b.ask(Question{Member: b.start.ID, From: "b"}).Ceiling == view.CeilingAt(today))
}

func TestARenewalOrABreakStartsTheWaitAgain(t *testing.T) {
	for _, upset := range []func(*bench){
		func(b *bench) { b.edit(func(r *Record) { r.Serial, r.Waited = r.Serial+1, 0 }) },
		func(b *bench) { b.edit(func(r *Record) { r.Serial-- }) },
		func(b *bench) { // a standby, on which another member has made a renewal with the same serial
			b.edit(func(r *Record) { r.Renewer, r.Waited = "a", 0 })
		},
		(*bench).hiccup,
		func(b *bench) { // a pause
			b.await("it is idle", func() bool { return len(b.pending) == 0 })
			b.now += ttl
		},
	} {
		b := newBench(t, running("a"))
		b.run(DefaultGrace)
		upset(b)
		b.run(time.Second)
		b.expect("the record has no more than it has seen since", b.record.Waited <= time.Second)
		b.takes("the end", wholeWait-time.Second, b.ended)
	}
}

// The old primary shows an end that its standby never had. There the generation goes on, and ends later.
func TestASecondEndUnderTheSameSerialStartsTheWaitAgain(t *testing.T) {
	backer := newMember(t, "b", "c")
	backer.await("it is idle", func() bool { return len(backer.pending) == 0 })
	standby := *backer.record // the last write that was acknowledged
	backer.miss()
	backer.mute = true
	backer.await("the end on the old primary", backer.ended)

	standby.Serial, standby.Renewer = standby.Serial+1, "b"
	second := standby.end(0, ttl)
	backer.expect("both ends have one serial", second.Serial == backer.record.Serial)
	backer.expect("each names its renewer", backer.record.Renewer == backer.start.ID && second.Renewer == "b")

	b := newBench(t, backer.record)
	b.run(time.Second)
	b.put(second)
	took := b.await("the founding", b.founded)
	b.expect("it has waited for the second end's leases", took >= second.Owed)
}

func TestWaitsAddUp(t *testing.T) {
	first := newBench(t, running("a"))
	first.run(DefaultGrace)
	first.expect("it has added its time", DefaultGrace-2*creditStep < first.record.Waited)
	second := newBench(t, first.record)
	second.takes("the end", wholeWait-first.record.Waited, second.ended)

	first.edit(func(r *Record) { r.Waited = wholeWait })
	third := newBench(t, first.record)
	third.takes("the end, if no member puts a newer record back", putBackTime, third.ended)
}

func TestAGenerationEndsAtOnceWhenAllAreProvedStopped(t *testing.T) {
	b := newBench(t, running("a", "b"))
	b.answers["a"] = Answer{Stopped: true}
	b.run(ttl)
	b.expect("the proof is passed on", !b.ended() && b.record.Members[0].Stopped)
	b.answers["b"] = Answer{Stopped: true}
	b.until(renewalGap(DefaultLease)+time.Second, b.ended)
	b.expect("it has ended, and the secret stays", b.ended() && b.secrets == 0)
	b.takes("the founding", ttl, b.founded)
}

func TestAProofOfAStopListsTheVotersThatTheRegistryHasForgotten(t *testing.T) {
	b := newJoined(t, "a")
	b.facts.Client = Outlook{View: viewOf(5, "b"), Down: 1}
	b.answers["a"] = Answer{Stopped: true}
	b.await("the proof is passed on", func() bool { return b.record.Members[0].Stopped })

	stranger := newBench(t, b.record)
	stranger.takes("the end", wholeWait-b.record.Waited, stranger.ended)
}

func TestAProofOfAStopListsTheMembersThatAnAnswerNamed(t *testing.T) {
	b, ahead := newBench(t, running("a")), running("a", "b")
	ahead.Serial++
	b.answers["a"] = serving(ahead)
	b.run(time.Second)
	clear(b.answers)
	b.down = true // for longer than an answer counts, so that it does not take the record for a copy
	b.run(DefaultLease)
	b.down, b.answers["a"] = false, Answer{Stopped: true}
	b.await("the proof is passed on", func() bool { return b.record.Members[0].Stopped })

	stranger := newBench(t, b.record)
	stranger.takes("the end", wholeWait-b.record.Waited, stranger.ended)
}

func TestAProofOfAStopListsNoVoterOfTheLastGeneration(t *testing.T) {
	b := newJoined(t, "a")
	b.facts.Client = Outlook{View: viewOf(9, "a"), Down: 1}
	next := running("b", "c")
	next.Generation++
	b.put(next)
	b.answers["b"], b.answers["c"] = serving(next), Answer{Stopped: true}
	b.run(time.Second)
	b.edit(func(r *Record) { r.Serial++ })
	b.await("the proof is passed on", func() bool { return b.record.Members[1].Stopped })
	b.expect("the list is as it was", b.record.Members.sameIDs(next.Members))
}

func TestAMemberThatLeavesListsTheVotersThatTheRegistryHasForgotten(t *testing.T) {
	b := newMember(t, "b", "c")
	b.miss()
	b.edit(func(r *Record) { r.Members, r.Serial, r.Version = r.Members[:1], 1, 0 })
	b.step(b.m.Leave)
	b.await("it leaves", b.m.Left)
	b.expect("all are listed", !b.ended() && len(b.record.Members) == 3)
}

func TestAFoundingWaitsForWhatTheRegistryMayHaveLost(t *testing.T) {
	b := newBench(t, nil)
	b.takes("in an empty one", ttl, b.founded)
	b = newBench(t, &Record{Generation: 1, Ended: true})
	b.takes("after all have closed", putBackTime, b.founded)
	b = newBench(t, &Record{Generation: 1, Ended: true})
	b.hiccup()
	b.takes("after a failure", ttl, b.founded)
}

func TestABackerEndsTheGenerationALeaseAfterItLastVouched(t *testing.T) {
	b := newMember(t, "b", "c")
	b.down = true // so that the serial has stood for longer
	b.run(ttl)
	b.down = false
	b.run(b.latency) // too short for a write
	b.miss()
	b.run(ttl)
	b.facts.Member.Down, b.down = 0, false
	b.await("it is in a call", func() bool { return len(b.pending) > 0 })
	b.ask(Question{Member: b.start.ID, From: "b"})
	b.miss()
	b.takes("the end", DefaultLease, b.ended)
	b.expect("it stopped first", b.rightAtLastWrite == Right{} && !b.facts.Running)
}

func TestAMemberThatAnotherDoesNotNameAsABackerWaitsLikeAStranger(t *testing.T) {
	b := newMember(t, "b", "c")
	b.edit(func(r *Record) { r.Serial, r.Members.Find("c").Backers = r.Serial+1, nil })
	b.miss()
	b.takes("the end", wholeWait, b.ended)
}

func TestTheLastMemberOwesOnlyTheSessionsThatAreLeft(t *testing.T) {
	for _, left := range []time.Duration{0, time.Minute} {
		b := newMember(t)
		v := b.facts.Member.View
		if v.Ceiling = 1 << 50; left > 0 {
			v.Sessions = []view.Session{{TTL: left}}
		}
		b.step(b.m.Leave)
		b.takes("it leaves", 0, b.m.Left)
		b.expect("it has ended the generation", b.ended() && b.record.Owed == left && b.record.Ceiling == v.Ceiling)
	}
}

func TestAMemberThatLeavesWithoutAMajorityEndsNothing(t *testing.T) {
	b := newMember(t, "b", "c")
	b.miss()
	b.step(b.m.Leave)
	b.await("it leaves", b.m.Left)
	b.expect("it has only stopped", !b.ended() && b.record.Members.Find(b.start.ID).Stopped)
}

func TestOneOfTwoGoesOnAloneByAWriteThatIsAcknowledged(t *testing.T) {
	b := newMember(t, "b")
	b.miss()
	b.takes("going alone", missTime(ttl), func() bool { return b.alone > 0 })
	b.expect("it is the survivor", b.record.Survivor == b.start.ID)
}

func TestOneOfTwoDoesNotGoOnAlone(t *testing.T) {
	for why, upset := range map[string]func(*bench){
		"its write is not answered": func(b *bench) { b.mute = true },
		"the other came first":      func(b *bench) { b.edit(func(r *Record) { r.Survivor = "b" }) },
		"the members have changed":  func(b *bench) { b.edit(func(r *Record) { r.Version = 9 }) },
		"a call has failed":         (*bench).hiccup,
		"the serial went back":      func(b *bench) { b.edit(func(r *Record) { r.Serial-- }) },
		"there are three":           func(b *bench) { b.facts.Member.View = viewOf(5, "b", "c", b.start.ID) },
		"a third may be in a majority": func(b *bench) {
			b.edit(func(r *Record) { r.Members = append(r.Members, entry("c")) })
			b.facts.Member.View.Number = 5 // which is not confirmed
		},
	} {
		b := newMember(t, "b")
		b.miss()
		upset(b)
		b.miss()
		b.run(ttl)
		b.expect(why, b.alone == 0)
	}
}

// The stall may have been a failover, which lost the write by which the other went alone.
func TestAClaimAfterAStallMustStandBeforeItCounts(t *testing.T) {
	for _, otherPutsBack := range []bool{false, true} {
		b := newMember(t, "b")
		b.miss()
		b.latency = time.Second
		b.await("the claim", func() bool { return b.record.Survivor != "" })
		b.latency = 10 * time.Millisecond
		b.run(time.Second + putBackTime/2)
		b.expect("it waits", b.alone == 0)
		if otherPutsBack {
			b.edit(func(r *Record) { r.Members, r.Version, r.Survivor = Entries{entry("b")}, 9, "" })
		}
		b.run(putBackTime)
		b.expect("it goes alone if its claim has stood", (b.alone > 0) != otherPutsBack)
	}
}

func TestASurvivorKeepsItsClaimUntilItHasSeenWhatBecameOfIt(t *testing.T) {
	b := newMember(t, "b")
	b.miss()
	b.await("the claim", func() bool { return b.record.Survivor != "" })
	b.facts.Member.Down = 0 // but the member may miss the other again, before it is told to go alone
	b.await("it is told", func() bool { return b.alone > 0 })
	b.expect("the claim stays", b.record.Survivor == b.start.ID)
	b.takes("its withdrawal", 0, func() bool { return b.record.Survivor == "" })
}

// A replica that is served makes no calls, so its first for a vacancy follows a break.
func TestAMemberThatHasJustJoinedMayGoOnAlone(t *testing.T) {
	b := newJoined(t, "a")
	b.facts.Client = Outlook{View: viewOf(5, "a", "b", "c"), Serving: true}
	b.run(DefaultLease)
	b.facts.Client.View = viewOf(7, "a")
	b.await("it volunteers", b.founded)
	b.facts.Member.View = viewOf(9, "a", b.start.ID)
	b.run(soon)
	b.miss()
	b.takes("going alone", missTime(ttl), func() bool { return b.alone > 0 })
}
