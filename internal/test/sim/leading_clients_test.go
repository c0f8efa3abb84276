package sim

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func (s script) expectLeader(n *Node) {
	s.t.Helper()
	s.Settle()
	for _, other := range s.Nodes {
		if s.Hosted && !other.Client {
			continue // a replica's member has no callers to tell
		}
		l := other.Leader()
		s.expect(other.ID+" names "+n.ID, other.proc == nil ||
			l.ID == n.ID && l.Addr == n.Addr && l.Self == (other == n))
	}
}

func TestAClientThatStandsRanksBetweenTheMembers(t *testing.T) {
	eachElection(t, true, func(s script, a, _, c *Node) {
		low, high := s.client(), s.client()
		s.expectLeader(c)
		for _, n := range []*Node{low, high, a} {
			n.Stand(true)
			s.expectLeader(n)
		}
		for _, pair := range [][2]*Node{{a, high}, {high, low}, {low, c}} {
			pair[0].Stand(false)
			s.expectLeader(pair[1])
		}
	})
}

func TestAClientAtWorkStaysAndIsWaitedFor(t *testing.T) {
	eachElection(t, false, func(s script, a, _, _ *Node) {
		s.windUp = func() time.Duration { return time.Hour }
		low, high := s.client(), s.client()
		low.Stand(true)
		term := s.awaitWork(low)
		high.Stand(true)
		a.Stand(true)
		s.Run(3 * s.TTL)
		s.expect("its term goes on", high.Leader().ID == low.ID && high.Leader().Term == term)
		a.Stand(false)
		low.Stand(false)
		s.Run(3 * s.TTL)
		s.expect("the next waits", !high.Leader().Self)
		low.Crash()
		s.expect("terms rise", s.awaitWork(high) > term)
	})
}

func TestALeadingClientHearsThatItIsOutrankedInTwoWays(t *testing.T) {
	for _, byHeartbeat := range []bool{false, true} {
		eachElection(t, true, func(s script, _, _, _ *Node) {
			low, high := s.client(), s.client()
			low.Stand(true)
			s.awaitWork(low)
			s.drop(func(_, to *Node, e *wire.Envelope) bool {
				return to == low && e.News != nil && (e.Pong == nil) == byHeartbeat
			})
			high.Stand(true)
			s.expect("it steps down", s.Until(s.TTL/2, func() bool { return !low.Leader().Self }))
		})
	}
}

func TestUnderARegistryOnlyReplicasAndClientsThatStandLead(t *testing.T) {
	s := script{New(Config{Members: 3, Hosted: true}), t}
	s.Settle()
	s.Run(s.TTL)
	s.expect("no member leads", s.View().Leader == 0)
	low, high, plain := s.NewReplica(), s.NewReplica(), s.NewClient()
	s.expectLeader(high)
	plain.Stand(true)
	s.expectLeader(plain)
	low.Stand(true)
	high.Kill()
	s.NewClient().Stand(true)
	s.Settle()
	plain.Stand(false)
	s.expectLeader(low)
	s.expect("no promise is broken", s.Err() == nil)
}

func TestClientsThatComeToStandSendTheOthersNoViews(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	first, bystander := s.client(), s.client()
	first.Stand(true)
	s.awaitWork(first)
	s.Settle()
	version, views := s.View().ClientVersion, 0
	s.drop(func(_, to *Node, e *wire.Envelope) bool {
		if to == bystander && e.News != nil {
			views++
		}
		return false
	})
	clients := 50
	if *scale {
		clients = 2000
	}
	for range clients {
		s.NewClient().Stand(true)
		s.Run(2 * time.Millisecond)
	}
	s.Settle()
	s.expect("no view concerned all", s.View().ClientVersion == version && views == 0)
	first.Stand(false)
	s.expectLeader(s.Nodes[len(s.Nodes)-1])
	s.expect("the succession took one view", views <= 2*s.Members)
}
