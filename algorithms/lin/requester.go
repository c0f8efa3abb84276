package lin

import (
	"math/bits"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/compact"
)

// A requester collects votes for its session's requests.
type requester struct {
	env      alg.Env
	roster   *alg.Roster
	attempts compact.Map[int64, *attempt] // by stamp time
	owners   []int                        // scratch
}

// A seatSet has one bit for each seat of the roster.
type seatSet uint64

func (s seatSet) has(seat int) bool { return s&(1<<seat) != 0 }
func (s seatSet) size() int         { return bits.OnesCount64(uint64(s)) }

type attempt struct {
	alg.Request
	asked seatSet // the name's coordinators
	votes seatSet
	won   bool
}

func (q *requester) Acquire(r alg.Request) { q.start(&attempt{Request: r}) }
func (q *requester) Resume(r alg.Request)  { q.start(&attempt{Request: r, won: true}) }

func (q *requester) start(a *attempt) {
	q.owners = q.roster.Ring.AppendOwners(q.owners[:0], a.Name, q.roster.Replicas)
	for _, seat := range q.owners {
		a.asked |= 1 << seat
	}
	q.attempts.Set(a.Stamp.Time, a)
	q.declare(a, a.asked)
}

func (q *requester) Release(r alg.Request) {
	q.tell(q.attempts.Get(r.Stamp.Time).asked, alg.Release, r)
	q.attempts.Delete(r.Stamp.Time)
}

func (q *requester) onVote(from alg.Session, r alg.Request) {
	// A vote for a request that has ended crossed the release that frees it.
	if a := q.attempts.Get(r.Stamp.Time); a != nil && !a.won {
		a.votes |= q.seatOf(from) & a.asked
		if a.votes.size() > a.asked.size()/2 {
			a.won = true
			q.env.Enter(a.Request)
		}
	}
}

func (q *requester) onInquire(from alg.Session, r alg.Request) {
	if a := q.attempts.Get(r.Stamp.Time); a != nil && !a.won {
		seat := q.seatOf(from) & a.votes
		a.votes &^= seat
		q.tell(seat, alg.Yield, a.Request)
	}
}

// redeclare tells restarted coordinators what they have forgotten. They will
// take a request that has not won to have no vote, so it gives theirs up.
func (q *requester) redeclare(next *alg.Roster) {
	var restarted seatSet
	for i, seat := range next.Seats {
		if seat.Session != q.roster.Seats[i].Session {
			restarted |= 1 << i
		}
	}
	q.roster = next
	if restarted == 0 {
		return
	}
	for _, time := range compact.Keys(&q.attempts) {
		a := q.attempts.Get(time)
		a.votes &^= restarted
		q.declare(a, a.asked&restarted)
	}
}

func (q *requester) declare(a *attempt, to seatSet) {
	if a.won {
		q.tell(to, alg.Held, a.Request)
	} else {
		q.tell(to, alg.Ask, a.Request)
	}
}

func (q *requester) tell(to seatSet, kind alg.Kind, r alg.Request) {
	for i, seat := range q.roster.Seats {
		if to.has(i) {
			q.env.Send(seat.Session, alg.Message{Kind: kind, Request: r})
		}
	}
}

// seatOf is empty for a coordinator's earlier session, whose votes are void.
func (q *requester) seatOf(s alg.Session) seatSet {
	for i, seat := range q.roster.Seats {
		if seat.Session == s {
			return 1 << i
		}
	}
	return 0
}
