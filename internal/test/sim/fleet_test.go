package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A fleetScript is a script with a registry.
type fleetScript struct {
	script
	fleet *Fleet
}

// newFleetScript returns settled replicas, those with a member first.
func newFleetScript(t *testing.T, replicas int) (fleetScript, []*Replica) {
	f := NewFleet(Config{})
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
	others := slices.DeleteFunc(slices.Clone(f.Replicas), (*Replica).Votes)
	voters := slices.DeleteFunc(slices.Clone(f.Replicas), func(r *Replica) bool { return !r.Votes() })
	return s, append(voters, others...)
}

func (s fleetScript) closeAll() {
	for _, r := range s.fleet.Replicas {
		r.Close()
	}
	s.await("all have left", func() bool { return len(s.fleet.Replicas) == 0 })
}

func TestScalingToZeroLeavesNoSessionToWaitFor(t *testing.T) {
	s, r := newFleetScript(t, 4)
	held := s.hold(r[3].Client, "x")
	s.After(s.TTL/2, held.Unlock)
	s.closeAll()
	s.expect("the first lock is quick", s.Until(time.Second, s.fleet.Launch().Client.Lock("x").Held))
}

// To a client, that is how a change of members looks until it has connected to the new ones.
func TestAReplicaThatIsBrieflyOutOfTouchStillLeaves(t *testing.T) {
	s, r := newFleetScript(t, 4)
	client := r[3].Client
	session := client.Machine().Session()
	s.outOfReach(client)
	s.await("it has no majority", func() bool { return !client.Machine().Quorum() })
	r[3].Close()
	s.Run(s.TTL / 64)
	s.Intercept = nil
	s.expect("its session ends before its lease", s.Until(s.TTL/4, func() bool {
		_, live := s.View().Search(session)
		return !live
	}))
}

// The other may have told clients of that view, so the survivor can't give its number to another.
func TestASurvivorKeepsTheViewThatTheOtherTookAsChosen(t *testing.T) {
	for turn := range 2 {
		s, r := newFleetScript(t, 2)
		other, survivor, number := r[turn], r[1-turn], s.View().Number
		s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == survivor.Member && e.News != nil })
		other.Client.Stand(true)
		s.await("the view is chosen", func() bool { return s.View().Number > number })
		other.Kill()
		s.Intercept = nil
		s.Settle()
	}
}

func TestMembersSpreadOverMachines(t *testing.T) {
	s, _ := newFleetScript(t, 1)
	s.fleet.LaunchOn("machine0")
	s.fleet.LaunchOn("machine0")
	s.Settle()
	a, b := s.fleet.Launch(), s.fleet.Launch()
	s.await("each machine has a member", func() bool { return a.Votes() && b.Votes() && len(s.View().Members) == 3 })
}

func TestAMemberThatWakesInTheNextGenerationRenewsNothing(t *testing.T) {
	s, r := newFleetScript(t, 1)
	s.hold(r[0].Client, "x")
	wait := s.fleet.Lease + s.fleet.Grace + 2*s.TTL
	r[0].Pause(wait)
	s.expect("a successor takes over", s.Until(wait, s.fleet.Launch().Client.Lock("x").Held))
	s.Settle()
}
