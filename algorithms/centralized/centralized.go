// Package centralized is mutual exclusion by one coordinator: request, grant,
// release, and a first-come queue. Each name has its own coordinator, the owner
// of that name on the hash ring of live members.
//
// # Departures from the textbook
//
//   - The leader plays no part. The load is spread, and a dead coordinator holds up only its own
//     names.
//   - Those names move by a handover. The queue was only in memory, so waiters queue anew, and
//     their order may change.
//   - A dead caller's requests are removed, or it would hold the lock for ever.
package centralized

import alg "github.com/peerlock/peerlock/algorithms"

// Backend describes the algorithm.
var Backend = alg.Backend{Name: "centralized", Clients: true, SeesWaiters: true, Seats: alg.SessionSeats, New: New}

type mutex struct {
	env    alg.Env
	roster *alg.Roster
	queues alg.Queues
}

// New starts an epoch.
func New(env alg.Env, roster *alg.Roster) alg.Mutex { return &mutex{env: env, roster: roster} }

func (m *mutex) Acquire(r alg.Request) { m.tell(alg.Ask, r) }
func (m *mutex) Resume(r alg.Request)  { m.tell(alg.Held, r) }
func (m *mutex) Release(r alg.Request) { m.tell(alg.Release, r) }
func (m *mutex) Lighten(r alg.Request) { m.tell(alg.Lighten, r) }

// Watch repeats the declaration, since a coordinator tells a holder only once that it is wanted.
func (m *mutex) Watch(r alg.Request, again bool) {
	if again {
		m.tell(alg.Held, r)
	}
}

func (m *mutex) tell(kind alg.Kind, r alg.Request) {
	m.env.Send(m.roster.Owner(r.Name), alg.Message{Kind: kind, Request: r})
}

func (m *mutex) Receive(from alg.Session, msg alg.Message) {
	switch r := msg.Request; msg.Kind {
	case alg.Grant:
		if from == m.roster.Owner(r.Name) {
			m.env.Enter(r)
			if msg.Wanted {
				m.env.Wanted(r, true)
			}
		}
	case alg.Wanted:
		if from == m.roster.Owner(r.Name) {
			m.env.Wanted(r, true)
		}
	case alg.Held:
		if !m.queues.Full(from) {
			m.queues.Hold(r)
			m.serve(r.Name)
		}
	case alg.Ask:
		if !m.queues.Full(from) {
			m.queues.Append(r)
			m.serve(r.Name)
		}
	case alg.Release:
		m.free(r)
	case alg.Lighten:
		m.queues.Lighten(r)
	}
}

func (m *mutex) Update(next *alg.Roster) {
	m.roster = next
	m.env.Defer(m.queues.Orphans(next.Live, m.free))
}

func (m *mutex) Coordinators() int { return 1 }
func (m *mutex) Loaded() bool      { return true }

func (m *mutex) Remembered() int { return m.queues.Len() }

func (m *mutex) Shares(name string) ([]alg.Share, bool) { return m.queues.Shares(name), true }

func (m *mutex) NamesOf(s alg.Session, visit func(string)) func() bool {
	return m.queues.NamesOf(s, visit)
}

func (m *mutex) free(r alg.Request) {
	m.queues.Remove(r)
	m.serve(r.Name)
}

// serve grants name to the head of its queue, while nothing stands in the way.
func (m *mutex) serve(name string) {
	q := m.queues.Get(name)
	if q == nil {
		return
	}
	for r, ok := q.Next(); ok; r, ok = q.Next() {
		m.env.Send(r.Stamp.Session, q.Admit())
	}
	q.Notify(m.env)
	q.Probe(m.env)
}
