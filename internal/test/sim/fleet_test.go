package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A fleetScript is a script with a registry.
type fleetScript struct {
	script
	fleet *Fleet
}

func emptyFleetScript(t *testing.T) fleetScript {
	f := NewFleet(Config{})
	s := fleetScript{script{f.World, t}, f}
	t.Cleanup(func() {
		if s.Err() != nil {
			t.Error(s.Err())
		}
	})
	return s
}

// newFleetScript returns settled replicas, those with a member first.
func newFleetScript(t *testing.T, replicas int) (fleetScript, []*Replica) {
	s := emptyFleetScript(t)
	f := s.fleet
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

// The others can't read that it has joined, so they never ask it for a vouch.
func TestTokensRiseAfterAMemberWithASlowClockJoinedInAnOutage(t *testing.T) {
	s := emptyFleetScript(t)
	f := s.fleet
	f.Lease, f.Grace = fleet.DefaultLease, fleet.DefaultGrace
	b, c, d := f.LaunchOn("m"), f.LaunchOn("m"), f.LaunchOn("m")
	s.Settle()
	a := f.LaunchOn("m") // where it can prove them dead
	a.SetClockError(-time.Hour)
	s.Settle()
	s.Run(f.Lease / 2)
	b.NoRegistry, c.NoRegistry = true, true
	d.Close()
	s.await("it votes", a.Votes)
	s.Run(s.TTL)
	a.NoRegistry = true
	s.Run(f.Grace / 2)
	a.NoRegistry = false
	s.Run(s.TTL / 2)
	f.Separate(a)
	s.Run(s.TTL / 2)
	old := s.lastToken(b)
	b.Kill()
	c.Kill()
	next := a.Client.Lock("x")
	s.expect("it takes over", s.Until(f.Lease+f.Grace, next.Held) && next.Token > old)
}

func TestTokensRiseAfterABackerWithASlowClockEndsTheGeneration(t *testing.T) {
	for outage := time.Duration(0); outage < fleet.DefaultGrace; outage += 10 * time.Second {
		s := emptyFleetScript(t)
		f := s.fleet
		f.Lease, f.Grace = fleet.DefaultLease, fleet.DefaultGrace
		a, b, c := f.Launch(), f.Launch(), f.Launch()
		a.SetClockError(-time.Hour)
		s.Settle()
		s.Run(f.Grace - f.Lease)
		a.NoRegistry, b.NoRegistry, c.NoRegistry = true, true, true
		s.Run(outage)
		a.NoRegistry = false
		s.Run(s.TTL / 2)
		f.Separate(a)
		s.Run(f.Lease / 2)
		old := s.lastToken(b)
		next := a.Client.Lock("x")
		s.expect("it takes over", s.Until(f.Lease+f.Grace, next.Held) && next.Token > old)
	}
}

// lastToken takes one in a new view, which has caught up with the clocks.
func (s fleetScript) lastToken(r *Replica) int64 {
	r.Client.Stand(true)
	s.Run(s.TTL / 8)
	held := s.hold(r.Client, "x")
	held.Unlock()
	return held.Token
}
