package once

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A bench is a Runner, one member's Keeper, and a registry whose answers wait until they are let through.
type bench struct {
	*Runner
	now     peer.Time
	values  map[string]string // each is its own version
	answers []func()
	swaps   int
	swapErr error // follows a swap that has happened
}

func newBench() *bench {
	const store = 1
	b, v := &bench{values: make(map[string]string)}, &view.View{Members: []view.Member{{Store: store}}}
	current := func() *view.View { return v }
	keeper := NewKeeper(KeeperConfig{
		Store: b, View: current, Send: func(_ alg.Session, m *Message) { b.Receive(store, m) },
	})
	b.Runner = NewRunner(RunnerConfig{
		Resend: time.Second, View: current, Send: func(m *Message) { keeper.Receive(store, m) },
		Session: func() alg.Session { return 1 }, Reaches: func(peer.StoreID) bool { return true },
	})
	return b
}

func (b *bench) Get(key string, done func([]byte, string, error)) {
	value := b.values[key]
	b.answers = append(b.answers, func() { done([]byte(value), value, nil) })
}

func (b *bench) Swap(key, version string, value []byte, done func(bool, error)) {
	conflict, err := b.values[key] != version, b.swapErr
	if !conflict {
		b.values[key] = string(value)
		b.swaps++
	}
	b.answers = append(b.answers, func() { done(conflict, err) })
}

// settle lets the time for a repeat pass, and then all the answers through.
func (b *bench) settle() {
	b.now += time.Second
	for b.Work(b.now); len(b.answers) > 0; b.Work(b.now) {
		answer := b.answers[0]
		b.answers = b.answers[1:]
		answer()
	}
}

// ask returns where the reply will be.
func (b *bench) ask(r Request) *Reply {
	reply := new(Reply)
	b.Ask(r, func(answer Reply) { *reply = answer })
	return reply
}

func firstTry(name string, token int64) Request {
	blank := view.Job{Name: name, Unproven: 1}
	return write(blank, begun(blank, 1, 1, token, 1))
}

func TestOneOfTwoRivalWritesLands(t *testing.T) {
	b := newBench()
	first, second := b.ask(firstTry("job", 1)), b.ask(firstTry("job", 2))
	b.settle()
	if first.Verdict != Done || second.Verdict != Conflict || second.Job.Token != 1 {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestAWriteThatAnotherMemberHasOvertakenIsMadeAgain(t *testing.T) {
	b := newBench()
	reply := b.ask(firstTry("schema", 1))
	b.Work(b.now + time.Second) // so that it is not repeated
	b.values["jobs-31"] = string(encode(table{version: 1, jobs: []view.Job{{Name: "other"}}}))
	b.settle()
	if got, _ := decode([]byte(b.values["jobs-31"])); reply.Verdict != Done || len(got.jobs) != 2 {
		t.Errorf("got %+v, and the key has %+v", reply, got)
	}
}

func TestAWriteIsNotAcknowledgedByReadingItBack(t *testing.T) {
	b := newBench()
	b.swapErr = errors.New("no standby has the commit")
	reply := b.ask(firstTry("job", 1))
	b.settle()
	if b.settle(); reply.Verdict != pending {
		t.Fatalf("got %+v", reply)
	}
	b.swapErr = nil
	if b.settle(); reply.Verdict != Done || reply.Job.Version != 1 {
		t.Errorf("got %+v", reply)
	}
}

func TestManyWritesShareFewSwaps(t *testing.T) {
	b := newBench()
	var replies []*Reply
	for i := range 1000 {
		replies = append(replies, b.ask(firstTry(fmt.Sprint(i), 1)))
	}
	b.settle()
	if slices.ContainsFunc(replies, func(r *Reply) bool { return r.Verdict != Done }) || b.swaps > 3*keyCount {
		t.Errorf("not all are done, or it took %d swaps", b.swaps)
	}
}

func TestADamagedKeyIsLeftAloneAndHoldsUpNoOther(t *testing.T) {
	b := newBench()
	b.values["jobs-31"] = "?"
	for range 2 * maxWindow {
		b.ask(firstTry("schema", 1))
	}
	b.settle()
	b.Work(b.now + time.Second) // which repeats a windowful of those
	other := b.ask(firstTry("job", 1))
	if b.settle(); other.Verdict != Done || b.values["jobs-31"] != "?" {
		t.Errorf("got %+v, and the key has %q", other, b.values["jobs-31"])
	}
}

func TestAbandonedRequestsAreBounded(t *testing.T) {
	b := newBench()
	for range 2 * maxBacklog {
		ticket := b.Ask(firstTry("job", 1), nil)
		ticket.sends++
		b.Abandon(ticket)
	}
	b.Abandon(b.Ask(write(view.Job{}, view.Job{Name: "ended"}), nil))
	if kept := b.tickets.Len(); kept != maxBacklog+1 {
		t.Errorf("%d are kept", kept)
	}
}
