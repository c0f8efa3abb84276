package lin

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Backend describes the algorithm.
var Backend = alg.Backend{Name: "lin", Clients: true, Majorities: true, SeesWaiters: true, Seats: seats, New: New}

// seats identifies coordinators by their disks, so a restart is no handover.
// While every member coordinates every name, a dead one is simply outvoted.
// With more members than that, two dead ones could be a majority of some name's
// coordinators, so the ring skips those that can't vote, and those that are
// flapping if it can spare them.
//
// A stored view keeps its epoch, and stored votes rest on its seats. So this must
// never give other seats for a view that an earlier release wrote.
func seats(c alg.Cluster) []alg.Seat {
	voters := c.Voters
	if len(voters) > c.Replicas {
		unable := func(v alg.Peer) bool { return v.Session == 0 || v.StoreFailing }
		voters = slices.DeleteFunc(slices.Clone(voters), unable)
		steady := slices.DeleteFunc(slices.Clone(voters), func(v alg.Peer) bool { return v.Flapping })
		if len(steady) >= c.Replicas {
			voters = steady
		}
	}
	var seats []alg.Seat
	for _, v := range voters {
		seats = append(seats, alg.Seat{ID: v.ID, Session: v.Session, Identity: v.Store})
	}
	return seats
}

type mutex struct {
	requester
	coordinator
}

// New starts an epoch, or rejoins one after a restart.
func New(env alg.Env, roster *alg.Roster) alg.Mutex {
	m := &mutex{requester{env: env, roster: roster}, coordinator{host: env, ledger: env.Ledger()}}
	m.recoverVotes(roster)
	return m
}

func (m *mutex) Receive(from alg.Session, msg alg.Message) {
	switch r := msg.Request; msg.Kind {
	case alg.Grant:
		m.onVote(from, r, msg.Wanted)
	case alg.Wanted:
		m.onWanted(from, r)
	case alg.Inquire:
		m.onInquire(from, r)
	case alg.Ask:
		m.onRequest(r)
	case alg.Yield:
		m.onYield(r)
	case alg.Release:
		m.onRelease(r)
	case alg.Held:
		m.onHeld(r)
	case alg.Lighten:
		m.queues.Lighten(r)
	case alg.Declared:
		m.dropRecovered(from)
	}
}

func (m *mutex) Coordinators() int { return m.roster.Replicas }

func (m *mutex) Remembered() int {
	return m.attempts.Len() + m.queues.Len() + m.unstored.Len() + len(m.recovered) + m.blocked.Len()
}

func (m *mutex) Update(next *alg.Roster) {
	m.redeclare(next)
	m.freeVotesOfDead(next)
}
