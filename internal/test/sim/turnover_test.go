package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// These tests replace the members faster than a lease runs out.

// replaceOldest has a new member take the place of the first, and returns the members.
func (s script) replaceOldest(members []*Node, kill bool) []*Node {
	s.t.Helper()
	by, newcomer := members[len(members)-1], s.spare()
	if kill {
		members[0].Kill()
		s.admin(by, membership.Remove, members[0])
		s.admin(by, membership.Add, newcomer)
	} else {
		s.admin(by, membership.Add, newcomer)
		s.admin(by, membership.Remove, members[0])
	}
	return append(members[1:len(members):len(members)], newcomer)
}

func TestADeadHoldersLockIsFreeWhileMembersAreReplaced(t *testing.T) {
	for _, backend := range catalog.Backends {
		for _, period := range []time.Duration{100 * time.Millisecond, 700 * time.Millisecond, 2 * time.Second} {
			t.Run(fmt.Sprint(backend.Name, " every ", period), func(t *testing.T) {
				cfg := Config{Members: 4, TTL: 5 * time.Second, Settings: view.Settings{Algorithm: backend.Name}}
				s, m := newScriptFor(t, cfg)
				holder, members := m[0], m[1:]
				s.hold(holder, "n")
				holder.Crash()
				died, dead := s.Now(), s.View().Latest(s.View().Members[0]).ID
				s.admin(m[1], membership.Remove, holder)
				for s.View().Has(dead) && s.Now() < died+2*s.TTL {
					members = s.replaceOldest(members, false)
					s.Until(period, func() bool { return !s.View().Has(dead) })
				}
				s.hold(members[2], "n")
				s.expect("it is free within a TTL and a half", s.Now()-died < 3*s.TTL/2)
			})
		}
	}
}

func TestADeadClientsLockIsFreeWhileMembersAreKilledAndReplaced(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 3, TTL: 5 * time.Second})
	x, y := s.client(), s.client()
	s.hold(x, "n")
	bystander, rival := s.hold(y, "other"), y.Lock("n")
	x.Crash()
	for end := s.Now() + 2*s.TTL; s.Now() < end && !rival.Held(); s.Run(700 * time.Millisecond) {
		m = s.replaceOldest(m, true)
	}
	s.expect("the lock is free within two TTLs, and no other is lost", rival.Held() && bystander.Held())
}

// The holder lives on the promises of b and c, and a has long ceased to hear it. Then it is cut off,
// and all three are replaced. The world checks that no view drops it while its lease stands.
func TestALeaseOutlastsAllTheMembersThatPromisedIt(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	x := s.client()
	held := s.hold(x, "n")
	s.sever(x, m[0])
	s.Run(2 * s.TTL)
	s.outOfReach(x)
	m = []*Node{m[1], m[2], m[0]}
	for range 4 {
		m = s.replaceOldest(m, false)
	}
	s.Run(s.TTL / 8)
	s.expect("the lock is still held", held.Held())
	s.hold(m[0], "n")
}

// A member whose disk still has the old list would go back to it in a restart, and renew leases under it.
func TestAMemberTellsNoRemaindersBeforeItHasStoredTheMembers(t *testing.T) {
	s, m := newScript(t, "lin", 4)
	before := s.View().MembersVersion
	m[2].StallDisk(s.TTL / 2)
	told := false
	s.drop(func(from, _ *Node, e *wire.Envelope) bool {
		if p := e.Ping; from == m[2] && p != nil && p.Remainders != nil {
			told = told || p.Remainders.MembersVersion > before
		}
		return false
	})
	s.admin(m[0], membership.Remove, m[3])
	s.Run(s.TTL / 4)
	s.expect("c has told none", !told)
	s.await("c tells them once its disk has caught up", func() bool { return told })
}
