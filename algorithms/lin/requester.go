package lin

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A requester collects votes for its session's requests.
type requester struct {
	env      alg.Env
	roster   *alg.Roster
	attempts compact.Table[int64, attempt] // by stamp time
	owners   []int                         // scratch
	thrift
}

type attempt struct {
	alg.Request
	coordinators alg.SeatSet
	asked        alg.SeatSet // those whose present sessions know of it
	votes        alg.SeatSet // once it has won: those that made it win, or were told that it had
	told         alg.SeatSet // the voters that have said that it is wanted
	won          bool
}

func (q *requester) Acquire(r alg.Request) {
	a := q.add(r)
	if r.Weight > 0 { // a semaphore's claims take over from each other, and a census must find one of them
		q.declare(a, a.coordinators)
	} else {
		q.askMajority(a)
	}
}

// Resume tells every coordinator, since a handover takes any one's word for what was won before.
func (q *requester) Resume(r alg.Request) {
	a := q.add(r)
	a.won = true
	q.declare(a, a.coordinators)
}

func (q *requester) add(r alg.Request) *attempt {
	a := q.attempts.Add(r.Stamp.Time)
	a.Request = r
	q.owners = q.roster.Ring.AppendOwners(q.owners[:0], a.Name, q.roster.Replicas)
	for _, seat := range q.owners {
		a.coordinators |= 1 << seat
	}
	return a
}

func (a *attempt) isMajority(seats alg.SeatSet) bool { return seats.Size() > a.coordinators.Size()/2 }

func (q *requester) Release(r alg.Request) {
	q.tell(q.attempts.Get(r.Stamp.Time).asked, alg.Release, r)
	q.attempts.Delete(r.Stamp.Time)
}

func (q *requester) Lighten(r alg.Request) {
	a := q.attempts.Get(r.Stamp.Time)
	a.Weight = r.Weight
	q.tell(a.asked, alg.Lighten, r)
}

// Watch has the voters that spoke of a waiter say so again, if it is still there.
func (q *requester) Watch(r alg.Request, _ bool) {
	a := q.attempts.Get(r.Stamp.Time)
	q.tell(a.told, alg.Held, a.Request)
	a.told = 0
}

func (q *requester) onVote(from alg.Session, r alg.Request, wanted bool) {
	a := q.attempts.Get(r.Stamp.Time)
	if a == nil || a.won { // a vote for a request that has ended crossed the release that frees it
		return
	}
	seat := alg.SeatOf(q.roster.Seats, from) & a.asked
	a.votes |= seat
	if wanted {
		a.told |= seat
	}
	if !a.isMajority(a.votes) {
		return
	}
	a.won = true
	q.noteWin(a)
	q.env.Enter(a.Request)
	// The waiter that one voter saw may since have won by the others' votes, and gone.
	if a.told != 0 {
		q.env.Wanted(a.Request, a.told == a.votes)
	}
}

// onWanted heeds only voters. No waiter can win without asking one of a winner's.
func (q *requester) onWanted(from alg.Session, r alg.Request) {
	a, seat := q.attempts.Get(r.Stamp.Time), alg.SeatOf(q.roster.Seats, from)
	if a == nil || a.votes&seat == 0 {
		return
	}
	a.told |= seat
	if a.won {
		q.env.Wanted(a.Request, true)
	}
}

func (q *requester) onInquire(from alg.Session, r alg.Request) {
	if a := q.attempts.Get(r.Stamp.Time); a != nil && !a.won {
		seat := alg.SeatOf(q.roster.Seats, from) & a.votes
		a.votes, a.told = a.votes&^seat, a.told&^seat
		q.tell(seat, alg.Yield, a.Request)
	}
}

// redeclare tells restarted coordinators what they have forgotten. They will
// take a request that has not won to have no vote, so it gives theirs up.
func (q *requester) redeclare(next *alg.Roster) {
	restarted := changed(q.roster, next)
	q.roster = next
	if restarted == 0 {
		return
	}
	for a := range q.attempts.All() {
		a.votes &^= restarted
		a.asked, a.told = a.asked&^restarted, a.told&^restarted
	}
	q.env.Defer(q.attempts.Walk(func(a *attempt) { q.declare(a, a.coordinators&restarted) }))
}

// changed returns the seats whose sessions differ.
func changed(was, is *alg.Roster) (seats alg.SeatSet) {
	for i, seat := range is.Seats {
		if seat.Session != was.Seats[i].Session {
			seats |= 1 << i
		}
	}
	return seats
}

// declare tells some coordinators of a request, unless they know of it.
func (q *requester) declare(a *attempt, to alg.SeatSet) {
	to &^= a.asked
	a.asked |= to
	if a.won {
		a.votes |= to
		q.tell(to, alg.Held, a.Request)
	} else {
		q.tell(to, alg.Ask, a.Request)
	}
}

func (q *requester) tell(to alg.SeatSet, kind alg.Kind, r alg.Request) {
	for i, seat := range q.roster.Seats {
		if to.Has(i) {
			q.env.Send(seat.Session, alg.Message{Kind: kind, Request: r})
		}
	}
}
