package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// One member grows to three while a client reaches only the first, and is kept from
// learning of it. Its lease must end, for the other two are now a majority.
func TestAPromiseCountsOnlyWithTheMembersView(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	x := s.client()
	held, b, c := s.hold(x, "n"), s.spare(), s.spare()
	s.drop(func(_, to *Node, e *wire.Envelope) bool {
		if to == x {
			e.News = nil
		}
		return to == x && e.Pong == nil
	})
	s.admin(m[0], membership.Add, b)
	s.admin(m[0], membership.Add, c)
	s.hold(b, "n")
	s.expect("the old holder has stopped", held.Ended)
}

// The client's lease rests on a alone, and b and c have never promised it anything.
func TestNewMembersAssumeThatTheyPromisedEveryone(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	x, b, c := s.client(), s.spare(), s.spare()
	held := s.hold(x, "n")
	s.Run(2 * s.TTL)
	s.Partition(x)
	s.admin(m[0], membership.Add, b)
	s.admin(m[0], membership.Add, c)
	s.Run(s.TTL / 4)
	s.expect("the lock is still held", held.Held())
	s.hold(b, "n")
}

func TestAViewChangesOneMember(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	d, e := s.spare(), s.spare()
	s.Run(s.TTL / 4)
	m[0].StallDisk(s.TTL / 4) // so that the orders gather
	m[1].StallDisk(s.TTL / 4)
	s.NewClient()
	orders := []*Operation{m[0].Admin(membership.Add, d), m[1].Admin(membership.Add, e)}
	s.await("both are added", func() bool { return orders[0].Done && orders[1].Done })
	s.expect("five members", len(s.View().Members) == 5)
}

func TestABlankDiskIsSwappedInByTwoViews(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	held := s.hold(m[0], "n")
	m[1].Wipe()
	m[1].Start()
	s.await("the old disk goes", func() bool { return s.View().Member("b").Store == 0 })
	s.await("the new one comes", func() bool { return s.View().Member("b").Store == m[1].disk.identity })
	s.Settle()
	s.expect("the holder is undisturbed", held.Held())
}

func TestABlankDiskMakesNoMajority(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[1].Wipe()
	m[1].Start()
	s.Partition(m[1], m[2])
	before, calls := s.View(), []*Call{m[1].Lock("n"), m[2].Lock("m")}
	s.Run(5 * s.TTL)
	s.expectHeld(calls, false)
	s.expect("no new view", s.View() == before)
}

func TestNewMembersFoundNoSecondCluster(t *testing.T) {
	s, m := newScript(t, "lin", 1)
	b, c := s.NewMember(), s.NewMember()
	b.Peers, c.Peers = s.Nodes, s.Nodes
	s.Partition(m[0])
	b.Start()
	c.Start()
	s.Run(5 * s.TTL)
	s.expect("neither has a view", b.proc.View().Number+c.proc.View().Number == 0)
}

// a chooses the view that removes it, and its word of that is lost for a while.
// Without a, b could never learn that it no longer needs a.
func TestARemovedMemberStaysUntilTheOthersKnow(t *testing.T) {
	s, m := newScript(t, "lin", 2)
	a, b := m[0], m[1]
	s.drop(func(from, _ *Node, _ *wire.Envelope) bool { return from == a && !a.proc.IsVoter() })
	o := a.Admin(membership.Remove, a)
	s.Run(2 * s.TTL)
	s.expect("the order is still open", !o.Done)
	a.Crash()
	s.Run(time.Second)
	s.Intercept = nil
	a.Start()
	s.await("a stops for good", func() bool { return a.removed })
	s.hold(b, "n")
}

// It has stored its removal, so it could never start again.
func TestARemovedDiskIsNotAddedAgain(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	s.hold(m[2], "n") // keeps it closing for a while
	s.admin(m[0], membership.Remove, m[2])
	o := m[0].Admin(membership.Add, m[2])
	s.await("a refusal", func() bool { return o.Err != nil })
	s.expect("two members", len(s.View().Members) == 2)
}

func TestAnOrderThatWasSentAndIsThenBlockedEnds(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	d := s.spare()
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return e.Admin != nil })
	o := s.client().Admin(membership.Add, d)
	s.Run(s.TTL / 4)
	d.Kill()
	s.await("a refusal", func() bool { return o.Err != nil })
	s.hold(m[0], "n")
}

func TestAMemberPastTheLimitIsRefused(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: view.MaxMembers})
	o := m[0].Admin(membership.Add, s.spare())
	s.await("a refusal", func() bool { return o.Err != nil && strings.Contains(o.Err.Error(), "limit of 64 members") })
	s.hold(m[len(m)-1], "n")
}

// x's order is held up while c is added and removed, of which x hears only the end.
func TestALateOrderDoesNotAddARemovedDisk(t *testing.T) {
	s, m := newScript(t, "lin", 2)
	x, c := s.client(), s.spare()
	s.Run(s.TTL / 4)
	s.drop(func(from, _ *Node, e *wire.Envelope) bool { return from == x && e.Admin != nil })
	late := x.Admin(membership.Add, c)
	s.Run(s.TTL / 16)
	s.drop(func(from, to *Node, e *wire.Envelope) bool { return from == x && e.Admin != nil || to == x })
	s.admin(m[0], membership.Add, c)
	s.Intercept = func(from, to *Node, _ *wire.Envelope) time.Duration {
		if to == x || to == c && s.view.Member(c.ID) == nil && s.view.Number > s.view.MembersVersion {
			return Drop // so c lingers, as it would for a moment anyway
		}
		return 0
	}
	s.admin(m[0], membership.Remove, c)
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		if to == c {
			e.News = nil
		}
		return from == c && to == x
	})
	s.await("the order ends", func() bool { return late.Done })
	s.expect("c is not a member again", late.Err != nil && s.view.Member(c.ID) == nil)
}
