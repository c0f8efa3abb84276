package deadlock

import (
	"fmt"
	"runtime"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A manyNames is the hold of the largest LockAll.
type manyNames []locks.Stake

func (m manyNames) Stakes() []locks.Stake { return m }

// A call waits for the lock "x" until it is over.
type call struct {
	Waiter
	over bool
}

func (c *call) Awaits(held []locks.Stake) (locks.Stake, []locks.Stake, bool) {
	return lock("x"), held, !c.over
}

// A crowd is a client with many calls under one hold, in a cluster with one member.
type crowd struct {
	*Detector
	under []Hold
	now   peer.Time
	sent  int
}

func newCrowd() *crowd {
	names := make(manyNames, locks.MaxParts)
	for i := range names {
		names[i] = lock(fmt.Sprintf("%05d", i))
	}
	c := &crowd{under: []Hold{names}}
	c.Detector = New(Config{
		Now:   func() peer.Time { return c.now },
		Clock: func() int64 { return 1 },
		Send:  func(alg.Session, *Message) { c.sent++ },
	})
	c.Install(&view.View{Members: []view.Member{{Store: 1}}, Sessions: []view.Session{{ID: 1, Store: 1}, {ID: 2}}}, 2)
	return c
}

func (c *crowd) start(t *testing.T, count int) (calls []*call) {
	for range count {
		if err := c.Certain([]locks.Stake{lock("x")}, c.under); err != nil {
			t.Fatal(err)
		}
		calls = append(calls, new(call))
		c.Watch(calls[len(calls)-1], c.under)
	}
	return calls
}

// tick returns the most messages that one step has sent.
func (c *crowd) tick() (most int) {
	c.now += Patience
	for c.Tick(); c.Behind(); most = max(most, c.sent) {
		c.sent = 0
		c.Work(256)
	}
	return most
}

func TestCallsDoNotCopyTheHoldThatTheyAreUnder(t *testing.T) {
	const calls = 100
	c := newCrowd()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.start(t, calls)
	c.tick()
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / calls; each > locks.MaxParts {
		t.Errorf("each call has allocated %d bytes", each)
	}
}

func TestAStepSendsTheEdgesOfOneLargeWaitAtMost(t *testing.T) {
	c := newCrowd()
	calls := c.start(t, 3)
	c.tick()
	published := c.tick()
	for _, call := range calls {
		call.over = true
	}
	for _, most := range []int{published, c.tick()} {
		if most < locks.MaxParts || most > locks.MaxParts+1 { // one more follows the name
			t.Errorf("a step has sent %d messages, want about %d", most, locks.MaxParts)
		}
	}
}

// A reader waits to share the lock "x".
type reader struct {
	Waiter
	behindWriter bool
}

func (r *reader) Awaits(held []locks.Stake) (locks.Stake, []locks.Stake, bool) {
	want := lock("x")
	want.Shared = true
	return want, held, true
}

func (r *reader) BehindWriter() bool { return r.behindWriter }

func TestAReadersEdgeStandsOnlyWhileItsWriterWaits(t *testing.T) {
	c, r := newCrowd(), &reader{behindWriter: true}
	c.Watch(r, []Hold{manyNames{lock("y")}})
	c.tick()
	c.tick()
	edge := &Edge{Serial: c.serial}
	(*c.published.Get(edge.Serial)).behindWriter = true
	if !c.stands(edge) {
		t.Error("it is denied although nothing has changed")
	}
	r.behindWriter = false
	if c.stands(edge) {
		t.Error("it is confirmed although the writer has given up")
	}
}
