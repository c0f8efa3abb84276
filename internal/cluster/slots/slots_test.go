package slots

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/store"
)

var self, other = Host{1, "self", "a:1"}, Host{2, "other", "b:1"}

// A bench is one Machine on a registry that answers at once. The interleavings of several
// are the simulator's business.
type bench struct {
	*Machine
	t     *testing.T
	time  time.Duration
	facts Facts

	records  [Count]*Record
	versions [Count]int
	errs     [Count]error
	answers  []func()
	effects  []string
}

func newBench(t *testing.T, cfg Config) *bench {
	b := &bench{t: t}
	cfg.Defaults, cfg.Patience = view.Settings{Algorithm: "lin", Election: "bully", Replicas: 3, VirtualNodes: 8}, time.Second
	b.Machine = New(cfg, b)
	return b
}

// hosting returns a bench whose machine runs all slots.
func hosting(t *testing.T) *bench {
	b := newBench(t, Config{Self: self})
	b.run(time.Second, nil)
	b.expect("start 0", "start 1", "start 2")
	b.facts.Health = [Count]Health{Serving, Serving, Serving}
	return b
}

func (b *bench) run(d time.Duration, event func()) {
	for end := b.time + d; ; event = nil {
		wake := b.Step(b.time, b.facts, event)
		for len(b.answers) > 0 {
			answer := b.answers[0]
			b.answers = b.answers[1:]
			wake = b.Step(b.time, b.facts, answer)
		}
		if b.time == end {
			return
		}
		b.time = min(wake, end)
	}
}

func (b *bench) expect(effects ...string) {
	b.t.Helper()
	if slices.Sort(b.effects); !slices.Equal(b.effects, effects) {
		b.t.Fatalf("at %v got %q, want %q", b.time, b.effects, effects)
	}
	b.effects = nil
}

func (b *bench) put(slot int, r *Record) { b.records[slot], b.versions[slot] = r, b.versions[slot]+1 }

func (b *bench) note(what string, slot int) {
	b.effects = append(b.effects, fmt.Sprint(what, " ", slot))
}

func (b *bench) Get(slot int, _ time.Duration) {
	b.answers = append(b.answers, func() { b.Got(slot, b.records[slot], fmt.Sprint(b.versions[slot]), b.errs[slot]) })
}

func (b *bench) Swap(slot int, version string, r *Record, _ time.Duration) {
	conflict := version != fmt.Sprint(b.versions[slot])
	if !conflict && b.errs[slot] == nil {
		b.put(slot, r)
	}
	b.answers = append(b.answers, func() { b.Swapped(slot, fmt.Sprint(b.versions[slot]), conflict, b.errs[slot]) })
}

func (b *bench) Start(slot int, _ *Record) { b.note("start", slot) }
func (b *bench) Committed(slot int)        { b.note("committed", slot) }
func (b *bench) Stop(slot int)             { b.note("stop", slot) }
func (b *bench) Abort(slot int)            { b.note("abort", slot) }
func (b *bench) Locate(slot int, h Host)   { b.facts.Hosts[slot] = h }

func (b *bench) Send(to Host, n Note) {
	b.note([...]string{Offer: "offer", Accept: "accept", Yours: "yours"}[n.Kind]+" "+to.ID, n.Slot)
}

func TestACommitIsARenewalToo(t *testing.T) {
	b := hosting(t)
	b.run(0, func() { b.Commit(1, []store.Record{{Key: 2, Value: []byte("b")}, {Key: 1, Value: []byte("a")}}) })
	b.run(0, func() { b.Commit(1, []store.Record{{Key: 2}}) })
	b.expect("committed 1", "committed 1")
	if got := b.records[1].Store; len(got) != 1 || got[0].Key != 1 || b.Expiry(1) != b.time+term(DefaultLease) {
		t.Errorf("it stores %v until %v", got, b.Expiry(1))
	}
}

func TestAHostThatCannotRenewStopsAndLaterResumes(t *testing.T) {
	b := hosting(t)
	b.errs[2] = errors.New("no route")
	b.run(b.Expiry(2)-b.time-1, nil)
	b.expect()
	b.run(1, nil)
	b.expect("abort 2")
	if !strings.Contains(b.Problem(), "no route") || b.Expiry(2) != 0 {
		t.Errorf("the problem is %q", b.Problem())
	}
	b.errs[2], b.facts.Health[2] = nil, Down
	b.run(2*time.Second, nil)
	b.expect("start 2")
}

func TestAHostYieldsOnlyToOneThatRuns(t *testing.T) {
	b := hosting(t)
	for slot, state := range []State{Free, Claimed, Running} {
		b.put(slot, &Record{Charter: b.Charter(), State: state, Host: other})
	}
	b.run(check(DefaultLease), nil)
	b.expect("abort 2")
	if b.records[0].Host != self || b.records[1].Host != self || b.records[2].Host != other {
		t.Errorf("the hosts are %v, %v and %v", b.records[0].Host, b.records[1].Host, b.records[2].Host)
	}
}

func TestASlotIsReleasedOnceAGuestAcceptsAndItsMemberHasStopped(t *testing.T) {
	b := hosting(t)
	b.facts.Guests = []Host{other}
	b.run(time.Second, nil)
	b.expect("offer other 2")
	b.run(0, func() { b.Receive(Note{Kind: Accept, From: Host{ID: "unasked"}, Slot: 2}) })
	b.run(0, func() { b.Receive(Note{Kind: Accept, From: other, Slot: Count}) })
	b.expect()
	b.run(DefaultLease, func() { b.Receive(Note{Kind: Accept, From: other, Slot: 2}) })
	b.expect("stop 2", "yours other 2")
	if b.Expiry(2) <= b.time {
		t.Error("a member that is closing has lost its slot")
	}
	b.facts.Health[2] = Down
	b.run(0, func() { b.Stopped(2) })
	b.expect("yours other 2")
	if r := b.records[2]; r.State != Free || r.Host != other {
		t.Errorf("the record is %+v", r)
	}
}

func TestLeavingIsBoundedWithoutTheRegistry(t *testing.T) {
	b := hosting(t)
	b.errs = [Count]error{errors.ErrUnsupported, errors.ErrUnsupported, errors.ErrUnsupported}
	b.run(DefaultLease/5+2*settleTime, b.Leave)
	b.expect("abort 0", "abort 1", "abort 2", "stop 0", "stop 1", "stop 2")
	if !b.Left() {
		t.Error("it has not left")
	}
}

func TestSomeReplicasNeverWrite(t *testing.T) {
	client := newBench(t, Config{Self: Host{ID: "client"}})
	outdated := newBench(t, Config{Self: self})
	outdated.errs[1] = ErrUnreadable
	differing := newBench(t, Config{Self: self, Options: Charter{Lease: time.Second}})
	differing.records[0] = &Record{Charter: Charter{Lease: time.Minute}}
	for _, b := range []*bench{client, outdated, differing} {
		if b.run(2*time.Minute, nil); b.versions != [Count]int{} || (b.Refusal() != nil) != (b == differing) {
			t.Errorf("%q has written %v, with the refusal %v", b.Problem(), b.versions, b.Refusal())
		}
	}
}

func TestAReplicaThatNobodyReachesIsTheLastResort(t *testing.T) {
	b := newBench(t, Config{Self: self})
	b.facts.Unreachable = true
	b.run(DefaultLease-1, nil)
	b.expect()
	b.run(2*time.Second, nil)
	b.expect("start 0", "start 1", "start 2")
}

func TestTheWaitsCoverWhatTheyMust(t *testing.T) {
	for _, lease := range []time.Duration{MinLease, 2 * time.Second, DefaultLease, MaxLease} {
		if probation(lease)+FoundingWait(lease, time.Second) < renewal(lease)+time.Second {
			t.Errorf("under a lease of %v, a founding does not wait for a renewal and a TTL", lease)
		}
		if probation(lease)+FoundingWait(lease, time.Second) < callTime(lease)+check(lease)+time.Second {
			t.Errorf("under a lease of %v, a founding does not wait for a call that hangs and a TTL", lease)
		}
		if renewal(lease)+lease/2+lease/5 >= term(lease) || 2*check(lease) >= probation(lease) {
			t.Errorf("a lease of %v leaves no room", lease)
		}
	}
}
