package fleet

import (
	"strings"
	"testing"
	"time"
)

// serving is the answer of a member whose registry has r.
func serving(r *Record) Answer {
	return Answer{Serving: true, Generation: r.Generation, Serial: r.Serial, Members: r.Members}
}

// newJoined returns a replica that has just joined a cluster with one member.
func newJoined(t *testing.T, id string) *bench {
	b := newBench(t, running(id))
	b.answers[id] = serving(b.record)
	b.run(time.Second)
	b.expect("it waits for a renewal", b.follows == 0)
	b.edit(func(r *Record) { r.Serial++ })
	b.takes("joining", 0, func() bool { return b.follows == b.record.Generation })
	return b
}

// overtake has a member tell of a renewal before the registry shows one.
func (b *bench) overtake() {
	ahead := *b.record
	ahead.Serial++
	b.answers["a"] = serving(&ahead)
	b.step(func() { b.m.Answered("a", b.answers["a"], nil) })
	b.put(&ahead)
}

func TestAReplicaJoinsAlthoughAnswersOvertakeItsRegistry(t *testing.T) {
	b := newBench(t, running("a"))
	b.answers["a"] = serving(b.record)
	b.run(time.Second)
	b.overtake()
	b.takes("joining", 0, func() bool { return b.follows == b.record.Generation })
}

func TestAReplicaJoinsAlthoughEveryReadIsOvertaken(t *testing.T) {
	b := newBench(t, running("a"))
	b.slowRead = callTime(DefaultLease) - 2*soon
	for b.now < DefaultLease {
		b.edit(func(r *Record) { r.Serial++ })
		b.answers["a"] = serving(b.record)
		b.run(renewalGap(DefaultLease) / Size)
	}
	b.expect("it has joined", b.follows == b.record.Generation)
}

func TestACopyThatWasOnceLevelAdmitsNobodyAfterABreak(t *testing.T) {
	b := newBench(t, running("a"))
	b.answers["a"] = serving(b.record)
	b.run(time.Second)
	b.down = true
	b.run(DefaultLease)
	b.overtake()
	b.down = false
	b.run(DefaultLease)
	b.expect("it stays out", b.follows == 0)
}

func TestAReplicaOnACopyNeitherJoinsNorEndsAnything(t *testing.T) {
	b, original := newBench(t, running("a")), running("a")
	original.Serial = 100
	b.answers["a"] = serving(original)
	b.run(ttl)
	b.edit(func(r *Record) { r.Serial++ }) // a later copy
	b.run(2 * wholeWait)
	b.expect("it stays out", b.follows == 0 && !b.ended() && strings.Contains(b.m.Problem(), "is a copy"))
}

func TestAReplicaOnACopyFollowsTheMembersForThoseThatStartLater(t *testing.T) {
	b, original := newBench(t, running("a")), running("b")
	original.Serial = 100
	b.answers["a"], b.answers["b"] = serving(original), serving(original)
	b.run(DefaultLease)

	later := newBench(t, b.record)
	later.answers["a"] = Answer{Stopped: true}
	later.run(DefaultLease)
	later.expect("it waits for one that the copy never listed", !later.ended())
	later.answers["b"] = serving(original)
	later.run(2 * wholeWait)
	later.expect("it has found that one", !later.ended() && later.m.OnCopy())
	later.put(nil)
	later.await("a cluster of its own", later.founded)
	later.expect("with a secret of its own", later.secrets == 1)
}

func TestMembersThatHaveLostTheRegistryAreSucceededOnlyByTheirOwnReplicas(t *testing.T) {
	stranger := newBench(t, running("a"))
	stranger.answers["a"] = serving(stranger.record)
	stranger.run(2 * wholeWait)
	stranger.expect("this may be a copy", !stranger.ended())

	b := newJoined(t, "a")
	b.answers["a"] = serving(b.record)
	b.takes("the end", wholeWait, b.ended)
}

func TestANewMemberIsSettledOnceItCanDoWithoutTheOthers(t *testing.T) {
	b := newJoined(t, "a")
	b.facts.Client = Outlook{View: viewOf(5, "a"), Serving: true}
	b.await("it volunteers", b.founded)
	v := viewOf(7, "a", b.start.ID)
	b.facts.Client.View, b.facts.Member = v, Outlook{View: v, Recalling: true}
	b.run(time.Second)
	b.expect("not yet", !b.m.Settled())
	b.facts.Member.Recalling = false
	b.takes("settling", 0, b.m.Settled)
}
