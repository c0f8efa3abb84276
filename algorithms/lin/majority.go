package lin

import alg "github.com/peerlock/peerlock/algorithms"

// A thrift lets a requester ask only a majority at first, and the rest if it has not won a moment later.
// It can't tell a silent coordinator from one whose vote is taken, and needs not: any majority will do.
type thrift struct {
	slow alg.SeatSet // the coordinators that were left out of the last win in which they were asked

	// The stamp times of the requests that began before and after the running timer was set.
	due, young []int64
}

// askMajority prefers the same coordinators for every name, so that its messages share packets. Its
// own costs no packet, so it is always asked, and soon recovers from being called slow.
func (q *requester) askMajority(a *attempt) {
	own := alg.SeatOf(q.roster.Seats, q.env.Self()) & a.coordinators
	prompt, chosen := a.coordinators&^q.slow, own&^q.slow
	for i, seat := range q.roster.Seats {
		if prompt.Has(i) && seat.Session != 0 && !a.isMajority(chosen) {
			chosen |= 1 << i
		}
	}
	if !a.isMajority(chosen) {
		chosen = a.coordinators
	}
	q.declare(a, own|chosen)
	switch {
	case a.asked == a.coordinators:
	case len(q.due) > 0:
		q.young = append(q.young, a.Stamp.Time)
	default:
		q.due = append(q.due, a.Stamp.Time)
		q.env.Later(q.askTheRest)
	}
}

func (q *requester) askTheRest() {
	due := q.due
	if q.due, q.young = q.young, nil; len(q.due) > 0 {
		q.env.Later(q.askTheRest)
	}
	q.env.Defer(func() bool {
		if a := q.attempts.Get(due[0]); a != nil && !a.won {
			q.declare(a, a.coordinators)
		}
		due = due[1:]
		return len(due) > 0
	})
}

func (q *requester) noteWin(a *attempt) { q.slow = (q.slow | a.asked) &^ a.votes }
