package sim

import (
	"slices"
	"testing"
	"time"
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
