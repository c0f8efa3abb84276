package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
)

// A fleetScript is a script with a registry.
type fleetScript struct {
	script
	fleet *Fleet
}

// newFleetScript returns settled replicas, with the slots' hosts first.
func newFleetScript(t *testing.T, replicas int) (fleetScript, []*Replica) {
	return newFleetScriptFor(t, NewFleet(Config{}), replicas)
}

func newFleetScriptFor(t *testing.T, f *Fleet, replicas int) (fleetScript, []*Replica) {
	s := fleetScript{script{f.World, t}, f}
	t.Cleanup(func() {
		if s.Err() != nil {
			t.Error(s.Err())
		}
	})
	for range replicas {
		f.Launch()
	}
	s.Settle()
	s.Run(2 * s.TTL)
	all := slices.Clone(f.Replicas)
	slices.SortStableFunc(all, func(a, b *Replica) int { return len(b.Hosts()) - len(a.Hosts()) })
	return s, all
}

// apart starts a replica that reaches only the registry.
func (s fleetScript) apart() *Replica {
	r := s.fleet.Launch()
	s.fleet.Separate(r)
	return r
}

// awaitWrite runs until a write is on its way.
func (s fleetScript) awaitWrite() {
	writes := s.fleet.Writes
	s.await("a write", func() bool { return s.fleet.Writes > writes })
}

func (s fleetScript) closeAll() {
	for _, r := range s.fleet.Replicas {
		r.Close()
	}
	s.await("all have left", func() bool { return len(s.fleet.Replicas) == 0 })
}

func TestAHostThatWakesWithoutItsSlotsIsSilent(t *testing.T) {
	s, r := newFleetScript(t, 1)
	r[0].Pause(2 * s.fleet.Lease)
	next := s.fleet.Launch()
	s.Run(2*s.fleet.Lease - time.Millisecond)
	s.expect("the slots are taken over", len(next.Hosts()) == slots.Count)
	s.Settle()
}

func TestAHostStopsEarlyCountingFromWhenItWrote(t *testing.T) {
	s, r := newFleetScript(t, 1)
	s.fleet.Latency = s.fleet.Lease / 11
	s.Run(s.fleet.Lease)
	s.awaitWrite()
	r[0].NoRegistry = true
	s.Run(s.fleet.Lease * 91 / 100)
	s.expect("it has stopped", len(r[0].Hosts()) == 0)
}

func TestASlotIsTakenOverOnlyAfterAWholeLeaseUnchanged(t *testing.T) {
	s, r := newFleetScript(t, 1)
	s.hold(r[0].Client, "x")
	next := s.apart()
	waiter := next.Client.Lock("x")
	s.Run(3 * s.fleet.Lease)
	s.expect("a slot that is renewed stays", len(next.Hosts()) == 0)
	r[0].NoRegistry = true
	s.expect("it resumes", s.Until(s.fleet.Lease+s.TTL+s.TTL/4, waiter.Held))
}

func TestAVersionThatComesBackIsNotTakenForUnchanged(t *testing.T) {
	s, r := newFleetScript(t, 1)
	next := s.apart()
	s.Run(s.TTL)
	r[0].NoRegistry = true // so that the versions in the backup are the ones last seen
	s.Run(s.TTL / 4)
	backup := s.fleet.Backup()
	r[0].NoRegistry, next.NoRegistry = false, true
	s.Run(2 * s.fleet.Lease)
	r[0].NoRegistry = true
	s.fleet.Restore(backup)
	next.NoRegistry = false
	s.Run(s.fleet.Lease * 2 / 3)
	s.expect("the slots stay", len(next.Hosts()) == 0 && len(r[0].Hosts()) == slots.Count)
}

func TestWritesThatAreNeverAnsweredStillRenew(t *testing.T) {
	s, r := newFleetScript(t, 3)
	held := s.hold(r[0].Client, "x")
	s.fleet.Mute = func(*slots.Record) bool { return true }
	s.Run(3 * s.fleet.Lease)
	s.expect("the lock is kept", held.Held())
}

func TestACommitWaitsForAWriteOfItsOwn(t *testing.T) {
	s, _ := newFleetScript(t, 1)
	s.fleet.Latency = s.fleet.Lease / 16 // so that commits begin during renewals
	for range 8 {
		r := s.fleet.Launch()
		s.Settle()
		s.Run(s.upTo(s.TTL))
		r.Close()
		s.Settle()
	}
}

func TestAReleaseWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	s, r := newFleetScript(t, 4)
	s.fleet.Mute = func(record *slots.Record) bool { return record.Host == r[3].self && record.State == slots.Free }
	r[0].Close()
	s.await("the successor runs it", func() bool { return len(r[3].Hosts()) == 1 })
	s.Run(s.TTL / 32)
	s.closeAll() // so the first host finds the slot free once more
}

func TestAHostPutsBackWhatTheRegistryHasLost(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		s, _ := newFleetScript(t, 1)
		s.closeAll()
		backup := s.fleet.Backup()
		if emptied {
			backup = Backup{}
		}
		r := s.fleet.Launch()
		held := s.hold(r.Client, "x")
		s.awaitWrite()
		s.Run(s.TTL / 64)
		s.fleet.Restore(backup)
		waiter := s.apart().Client.Lock("x")
		s.Run(3 * s.fleet.Lease)
		s.expect("nothing has changed", held.Held() && !waiter.Held())
	}
}

func TestBlankSlotsWaitForTheLeasesOfTheirPredecessors(t *testing.T) {
	s, r := newFleetScript(t, 4)
	s.hold(r[3].Client, "x")
	r[3].NoRegistry = true
	for _, host := range r[:3] {
		host.Kill()
	}
	s.fleet.Restore(Backup{})
	s.hold(s.apart().Client, "x")
}

func TestScalingToZeroLeavesNoSessionToWaitFor(t *testing.T) {
	s, r := newFleetScript(t, 4)
	held := s.hold(r[3].Client, "x")
	s.After(s.TTL/2, held.Unlock)
	s.closeAll()
	s.expect("the first lock is quick", s.Until(time.Second, s.fleet.Launch().Client.Lock("x").Held))
}

func TestAClientLeavesWhileAllSlotsMove(t *testing.T) {
	s, r := newFleetScript(t, 7)
	held := s.hold(r[3].Client, "x")
	waiter := r[4].Client.Lock("x")
	for _, leaver := range r[:4] {
		leaver.Close()
	}
	s.await("the majority is away", func() bool { return r[3].Client.proc == nil || !r[3].Client.proc.Quorum() })
	held.Unlock()
	s.expect("the lock passes on", s.Until(s.TTL/4, waiter.Held))
}

func TestASlotPassesStraightToItsSuccessor(t *testing.T) {
	s, r := newFleetScript(t, 4)
	r[0].Close()
	s.expect("the successor runs it", s.Until(100*time.Millisecond, func() bool { return len(r[3].Hosts()) == 1 }))
}

func TestSlotsSpreadThroughASlowRegistry(t *testing.T) {
	s, _ := newFleetScript(t, 2)
	s.fleet.Latency = s.fleet.Lease / 11
	first := s.fleet.Launch()
	s.expect("a slot is released", s.Until(8*s.TTL, func() bool { return s.fleet.records[1].State == slots.Free }))
	first.Pause(s.TTL / 2) // as long as two calls take
	s.Settle()
	s.expect("the first successor got it", len(first.Hosts()) == 1 && !s.Reached[SlotTakenOver] && len(s.byIncarnation) == 3+slots.Count+2)
}

func TestLocksSurviveTheMovesOfAllSlots(t *testing.T) {
	s, r := newFleetScript(t, 7)
	held, waiters := s.lockMany(r[3].Client), s.lockMany(r[4].Client)
	for _, host := range r[:3] {
		host.Close()
		s.Run(s.TTL / 4)
	}
	s.expectHeld(held, true)
	s.expectHeld(waiters, false)
}

func TestSlotsThatRestartAwaitASilentHolder(t *testing.T) {
	s, r := newFleetScript(t, 7)
	s.hold(r[3].Client, "x")
	s.fleet.Separate(r[3])
	for _, host := range r[:3] {
		host.Close()
	}
	s.hold(r[4].Client, "x")
}

func TestSlotsSpreadOnlyWhileAllAreUp(t *testing.T) {
	s, r := newFleetScript(t, 2)
	r[1].Kill()
	next := s.fleet.Launch()
	s.Run(s.fleet.Lease * 3 / 4)
	s.expect("the majority stays", len(r[0].Hosts()) == 2 && len(next.Hosts()) == 0)
	s.Settle()
}

func TestSlotsSpreadOverMachines(t *testing.T) {
	s, _ := newFleetScript(t, 1)
	s.fleet.LaunchOn("machine0")
	s.fleet.LaunchOn("machine0")
	s.Settle()
	a, b := s.fleet.Launch(), s.fleet.Launch()
	s.await("each machine has a slot", func() bool { return len(a.Hosts()) == 1 && len(b.Hosts()) == 1 })
}

func TestAHostThatIsCutOffGivesUpItsSlot(t *testing.T) {
	s, r := newFleetScript(t, 3)
	s.fleet.Separate(r[0])
	s.Run(2 * s.fleet.Lease)
	s.expect("the others have all", len(r[1].Hosts())+len(r[2].Hosts()) == slots.Count)
}

func TestLocksNeverTouchTheRegistry(t *testing.T) {
	s, r := newFleetScript(t, 3)
	s.fleet.Down = true
	s.expectHeld(s.lockMany(r[0].Client), true)
}

func TestASlotNeverLeads(t *testing.T) {
	s, _ := newFleetScript(t, 3)
	leader := s.View().Session(s.View().Leader)
	s.expect("no slot leads", leader == nil || leader.Store == 0)
}

func TestManyReplicasReadNoMoreThanFew(t *testing.T) {
	s, _ := newFleetScript(t, 64)
	s.Run(2 * s.fleet.Lease)
	before := s.fleet.Reads
	s.Run(10 * time.Second)
	if reads := (s.fleet.Reads - before) / 10; reads >= 30 {
		t.Errorf("%d reads a second", reads)
	}
}
