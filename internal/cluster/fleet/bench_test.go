package fleet

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

const (
	ttl       = 4 * time.Second
	wholeWait = DefaultLease + DefaultGrace
)

var (
	errAway = errors.New("no answer")
	self    = Host{Incarnation: 1, ID: "self", Addr: "self:1", Machine: "self"}
	vouches = Answer{Serving: true}
)

// A bench is one machine, with a registry and other replicas that a test scripts. It is that machine's Env.
type bench struct {
	*testing.T
	m         *Machine
	now, wake peer.Time
	facts     Facts
	pending   []pending

	record     *Record
	version    int
	latency    time.Duration // of each call and question
	slowRead   time.Duration // added to a read, on its way back
	down, mute bool          // calls fail; writes land, and then fail
	sentAt     peer.Time     // the last write that was acknowledged
	answers    map[string]Answer

	start            Start // of the last member
	right            Right
	follows          uint64
	changes          []membership.AdminRequest
	alone, secrets   int
	rightAtLastWrite Right
}

type pending struct {
	at    peer.Time
	event func()
}

// newBench returns a replica that has yet to read r.
func newBench(t *testing.T, r *Record) *bench {
	b := &bench{T: t, record: r, latency: 10 * time.Millisecond, answers: make(map[string]Answer)}
	b.facts = Facts{Client: Outlook{View: new(view.View)}, Member: Outlook{View: new(view.View)}, Reachable: true}
	b.m = New(Config{Self: self, Lease: DefaultLease, Grace: DefaultGrace, TTL: ttl, FirstWait: ttl}, b)
	return b
}

// newMember returns a replica whose member has renewed its right, among others that vouch for it.
func newMember(t *testing.T, others ...string) *bench {
	b := newBench(t, &Record{Generation: 1, Ended: true})
	b.await("the founding", func() bool { return b.start.ID != "" })
	b.edit(func(r *Record) {
		for _, id := range others {
			r.Members, b.answers[id] = append(r.Members, entry(id, b.start.ID)), vouches
		}
	})
	b.facts.Member.View = viewOf(5, append(others, b.start.ID)...)
	b.facts.Client = Outlook{View: b.facts.Member.View, Serving: true}
	b.run(ttl)
	return b
}

func entry(id string, backers ...string) Entry {
	return Entry{
		ID: id, Host: Host{Incarnation: 2, ID: id, Addr: id + ":1", Machine: id},
		Lease: DefaultLease, Grace: DefaultGrace, TTL: ttl, Backers: backers,
	}
}

// running returns the record of a cluster with those members.
func running(ids ...string) *Record {
	r := &Record{Generation: 7, Serial: 10}
	for _, id := range ids {
		r.Members = append(r.Members, entry(id))
	}
	return r
}

// viewOf returns a view that confirms that version of the members, which must be in order.
func viewOf(version uint64, ids ...string) *view.View {
	v := &view.View{Number: version + 1, MembersVersion: version}
	for _, id := range ids {
		v.Members = append(v.Members, view.Member{ID: id, Addr: entry(id).Host.MemberAddr()})
	}
	return v
}

// edit is another's write.
func (b *bench) edit(change func(*Record)) {
	r := *b.record
	r.Members = slices.Clone(r.Members)
	change(&r)
	b.put(&r)
}

func (b *bench) put(r *Record) { b.record, b.version = r, b.version+1 }

// miss has the member lose touch with all others.
func (b *bench) miss() {
	b.facts.Member.Down, b.facts.Client.Serving = 1<<(len(b.facts.Member.View.Members)-1)-1, false
	clear(b.answers)
}

// hiccup has a few calls fail.
func (b *bench) hiccup() {
	b.down = true
	b.run(time.Second / 2)
	b.down = false
}

func (b *bench) step(event func()) { b.wake = b.m.Step(b.now, b.facts, event) }

// until steps the machine until cond holds or the limit has passed, and returns the time that this took.
func (b *bench) until(limit time.Duration, cond func() bool) time.Duration {
	start := b.now
	for b.step(nil); !cond() && b.now < start+limit; {
		next := pending{at: min(b.wake, start+limit)}
		if len(b.pending) > 0 && b.pending[0].at <= next.at {
			next, b.pending = b.pending[0], b.pending[1:]
		}
		b.now = next.at
		b.step(next.event)
	}
	return b.now - start
}

func (b *bench) run(d time.Duration) { b.until(d, func() bool { return false }) }

func (b *bench) await(what string, cond func() bool) time.Duration {
	b.Helper()
	took := b.until(3*wholeWait, cond)
	b.expect(what, cond())
	return took
}

// takes checks that cond comes to hold after want, and within a second more.
func (b *bench) takes(what string, want time.Duration, cond func() bool) {
	b.Helper()
	if took := b.await(what, cond); took < want || took > want+time.Second {
		b.Fatalf("%s took %v, want %v", what, took, want)
	}
}

func (b *bench) expect(what string, ok bool) {
	b.Helper()
	if !ok {
		b.Fatalf("expected at %v: %s\nthe right is %+v, and the record %+v", b.now, what, b.right, b.record)
	}
}

func (b *bench) ended() bool   { return b.record != nil && b.record.Ended }
func (b *bench) founded() bool { return b.start.ID != "" }
func (b *bench) lapsed() bool  { return !b.right.Covers(b.now, ttl) }

func (b *bench) later(event func()) { b.after(b.latency, event) }

func (b *bench) after(d time.Duration, event func()) {
	at := b.now + d
	i := len(b.pending)
	for i > 0 && b.pending[i-1].at > at {
		i--
	}
	b.pending = slices.Insert(b.pending, i, pending{at, event})
}

func (b *bench) Get(Patience) {
	r, version, err := b.record, strconv.Itoa(b.version), error(nil)
	if b.down {
		err = errAway
	}
	b.after(b.latency+b.slowRead, func() { b.m.Got(r, version, err) })
}

func (b *bench) Swap(version string, r *Record, _ Patience) {
	sentAt, conflict, err := b.now, !b.down && version != strconv.Itoa(b.version), error(nil)
	if !b.down && !conflict {
		b.put(r)
	}
	if b.down || b.mute {
		err = errAway
	}
	version, b.rightAtLastWrite = strconv.Itoa(b.version), b.right
	b.later(func() {
		if err == nil && !conflict {
			b.sentAt = sentAt
		}
		b.m.Swapped(version, conflict, err)
	})
}

func (b *bench) Ask(q Question, _ time.Duration) {
	a, answers := b.answers[q.Member]
	err := errAway
	if answers {
		err = nil
	}
	b.later(func() { b.m.Answered(q.Member, a, err) })
}

func (b *bench) NewSecret()                                { b.secrets++ }
func (b *bench) Follow(generation uint64, _ []view.Member) { b.follows = generation }
func (b *bench) Start(s Start)                             { b.start, b.facts.Running = s, true }
func (b *bench) Stop()                                     { b.facts.Running = false }
func (b *bench) Permit(r Right)                            { b.right = r }
func (b *bench) Change(req membership.AdminRequest)        { b.changes = append(b.changes, req) }
func (b *bench) GoAlone(uint64)                            { b.alone++ }
