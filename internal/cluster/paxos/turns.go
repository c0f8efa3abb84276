package paxos

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// turns decides when a proposer may start. Proposers go by rank, and wait for longer with
// each rank and each time that one displaces another, so that one of them is left alone for
// as long as it needs. A ballot's round is no measure of that: a lone proposer raises it
// whenever its quorum changes.
type turns struct {
	peers     Peers
	acceptors peer.Voters
	tick      time.Duration
	earliest  peer.Time

	since peer.Time // when it began to want a turn, or 0
	due   peer.Time // when that turn comes, or 0

	round     uint64           // the highest seen
	rival     peer.Incarnation // the proposer that it last yielded to
	notBefore peer.Time        // the end of that back-off
	displaced int              // how often it has seen a proposer displace another, or begin
}

func (t *turns) waiting() bool { return t.since != 0 }

// come reports whether the last call of queue found that the turn has come.
func (t *turns) come() bool { return t.due == 0 }

// queue asks for a turn, or goes on waiting for one, and works out when it is due.
func (t *turns) queue(now peer.Time) {
	if t.since == 0 {
		t.since = max(now, t.earliest)
	}
	if !t.peers.Reachable(t.rival) { // it may have died at the end of a long duel
		t.notBefore = min(t.notBefore, now+t.byRank(1)<<4)
	}
	t.due = max(t.since+2*t.byRank(0), t.notBefore)
	if now >= t.due {
		t.due = 0
	}
}

func (t *turns) nextRound(promised Ballot) uint64 {
	t.round = max(t.round, promised.Round) + 1
	return t.round
}

// yield backs off for the proposer of b. Collided tells that this one had an attempt under way.
func (t *turns) yield(now peer.Time, b Ballot, collided bool) {
	if b.Round > t.round || collided {
		if collided || b.Proposer != t.rival {
			t.displaced++
		}
		t.notBefore = now + t.byRank(1)<<min(t.displaced, 12)
	}
	t.round, t.rival = b.Round, b.Proposer
}

// byRank returns a tick for each rank, and some more.
func (t *turns) byRank(more int) time.Duration {
	return time.Duration(t.peers.Rank(t.acceptors)+more) * t.tick
}
