package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A replica that asks to join leaves every slot with a commit in flight.
func TestAnOutageOfTheRegistryIsNoFaultOfTheSlots(t *testing.T) {
	s, r := newFleetScript(t, 3)
	joiner := s.fleet.Launch()
	s.await("it asks to join", func() bool { return joiner.Client.proc.Deadline() != 0 })
	s.fleet.Down = true
	s.Run(s.TTL * 5 / 4)
	s.expect("its view waits", joiner.Client.proc.Session() == 0)
	s.expectHoldup(r[0].Client, "", true)
}

// The least range is a thousandth of what ships, and so is the number of locks.
func TestTokensLastThroughAnOutageOfTheRegistry(t *testing.T) {
	const locks = 400
	s, r := newFleetScriptFor(t, NewFleet(Config{Range: 16 * view.Step}), 3)
	s.fleet.Down = true
	for i := range locks {
		c := r[i%len(r)].Client.Lock(fmt.Sprint("name", i))
		s.expect(fmt.Sprint("lock ", i, " is granted"), s.Until(s.fleet.Lease/2/locks, c.Held))
		c.Unlock()
	}
}

func TestANarrowRangeIsSoonReplacedOnce(t *testing.T) {
	s, _ := newFleetScript(t, 3)
	locksLeft := func() int64 { return (s.View().Ceiling - s.View().Floor) / view.Step / 2 }
	for range 2 {
		s.await("a replica joins", s.fleet.Launch().Client.proc.Ready)
	}
	s.expect("the second view is narrow", locksLeft() < 100_000)
	s.Run(time.Second)
	number := s.View().Number
	s.Run(s.fleet.Lease)
	s.expect("a wide one stays", locksLeft() > 500_000 && s.View().Number == number)
}

// The backup's members know nothing of the last views, which came in quick succession.
func TestTokensRiseAfterARestoreUnderAShortLease(t *testing.T) {
	f := NewFleet(Config{})
	f.Lease = time.Second
	s, _ := newFleetScriptFor(t, f, 1)
	s.closeAll()
	backup := f.Backup()
	r := f.Launch()
	s.hold(r.Client, "x").Unlock()
	s.Run(s.TTL)
	for range 2 {
		s.hold(f.Launch().Client, "x").Unlock()
	}
	last := s.View().Ceiling
	for len(f.Replicas) > 0 {
		f.Replicas[0].Kill()
	}
	f.Restore(backup)
	r = f.Launch()
	s.hold(r.Client, "x")
	s.expect("the new range is above the last", r.Client.proc.View().Floor >= last)
}

// A backlog of calls uses up each range in the step that installs it.
func TestEachRangeThatIsUsedUpIsReplacedAtOnce(t *testing.T) {
	w := New(Config{Members: 1, Range: 6 * view.Step})
	w.Settle()
	var last *Call
	for i := range 200 {
		last = w.Nodes[0].Lock(fmt.Sprint("name", i))
	}
	if !w.Until(lease.Heartbeat(w.TTL), last.Held) {
		t.Errorf("the last call waited for a heartbeat: %v", w.Err())
	}
}
