package lin

import (
	"cmp"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Backend describes the algorithm.
var Backend = alg.Backend{Name: "lin", Clients: true, Majorities: true, SeesWaiters: true, Seats: seats, New: New}

// seats identifies coordinators by their disks, so a restart is no handover.
// While every member coordinates every name, a dead one is simply outvoted.
// With more members than that, two dead ones could be a majority of some name's
// coordinators, so the ring skips those that can't vote, and as many of
// those that are flapping as it can spare.
func seats(c alg.Cluster) []alg.Seat {
	voters := c.Voters
	if len(voters) > c.Replicas {
		unable := func(v alg.Peer) bool { return v.Session == 0 || v.StoreFailing }
		voters = withoutFlapping(slices.DeleteFunc(slices.Clone(voters), unable), c.Replicas)
	}
	var seats []alg.Seat
	for _, v := range voters {
		seats = append(seats, alg.Seat{ID: v.ID, Session: v.Session, Identity: v.Store})
	}
	return seats
}

// withoutFlapping removes flapping voters while more than the needed are left. The last to join goes
// first, since one that has stayed up for longer may have stopped crashing.
func withoutFlapping(voters []alg.Peer, needed int) []alg.Peer {
	flapping := slices.DeleteFunc(slices.Clone(voters), func(v alg.Peer) bool { return !v.Flapping })
	slices.SortStableFunc(flapping, func(a, b alg.Peer) int { return cmp.Compare(b.Joined, a.Joined) })
	spared := flapping[:min(len(flapping), max(len(voters)-needed, 0))]
	return slices.DeleteFunc(voters, func(v alg.Peer) bool { return slices.Contains(spared, v) })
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
