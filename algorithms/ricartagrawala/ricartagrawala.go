// Package ricartagrawala is mutual exclusion by asking everyone: a request
// carries a Lamport stamp and wins when all members have said OK. A member puts
// off its OK while it holds the name, or wants it with an older stamp.
//
// # Departures from the textbook
//
//   - A dead member's OK is no longer awaited, or one crash would block everyone for ever.
//   - A newcomer's OK is never needed: a view lifts every clock, so its stamps are above all that
//     were made without knowing of it.
//   - A caller that gives up sends RELEASE to those that have not answered, who would otherwise
//     keep its request for as long as they hold the name.
package ricartagrawala

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// Backend describes the algorithm. It has no coordinators, so only one epoch.
var Backend = alg.Backend{
	Name: "ricart-agrawala", SeesWaiters: true, Seats: func(alg.Cluster) []alg.Seat { return nil }, New: New,
}

type mutex struct {
	env    alg.Env
	roster *alg.Roster
	names  compact.Table[string, state]
}

// A state exists while this session holds or wants a name.
type state struct {
	own      []*attempt
	deferred []alg.Request
}

type attempt struct {
	alg.Request
	awaited []alg.Session // empty once it has won
}

// New starts the algorithm.
func New(env alg.Env, roster *alg.Roster) alg.Mutex { return &mutex{env: env, roster: roster} }

// Acquire asks this session too, which settles conflicts among its own requests
// by the same rule. That message does not leave the process.
func (m *mutex) Acquire(r alg.Request) {
	a := m.add(r)
	for _, p := range m.roster.Peers {
		a.awaited = append(a.awaited, p.Session)
		m.env.Send(p.Session, alg.Message{Kind: alg.Ask, Request: r})
	}
}

func (m *mutex) Resume(r alg.Request) { m.add(r) }

func (m *mutex) Remembered() int { return m.names.Len() }

func (m *mutex) add(r alg.Request) *attempt {
	s := m.names.Get(r.Name)
	if s == nil {
		s = m.names.Add(r.Name)
	}
	a := &attempt{Request: r}
	s.own = append(s.own, a)
	return a
}

func (m *mutex) Release(r alg.Request) {
	s := m.names.Get(r.Name)
	i := s.find(r)
	for _, p := range s.own[i].awaited { // so that they stop deferring it
		m.env.Send(p, alg.Message{Kind: alg.Release, Request: r})
	}
	s.own = slices.Delete(s.own, i, i+1)
	s.deferred = slices.DeleteFunc(s.deferred, func(d alg.Request) bool { return m.answer(s, d) })
	if len(s.own) == 0 {
		m.names.Delete(r.Name)
	}
}

func (m *mutex) Receive(from alg.Session, msg alg.Message) {
	r := msg.Request
	s := m.names.Get(r.Name)
	switch {
	case msg.Kind == alg.Ask:
		m.onRequest(s, r)
	case s == nil: // about a request that has ended
	case msg.Kind == alg.OK:
		if i := s.find(r); i >= 0 {
			m.excuse(s.own[i], func(p alg.Session) bool { return p == from })
		}
	case msg.Kind == alg.Release:
		s.deferred = slices.DeleteFunc(s.deferred, r.Same)
	}
}

// onRequest answers r or defers it. The state is nil if this session has no interest in the name.
func (m *mutex) onRequest(s *state, r alg.Request) {
	answered := m.answer(s, r)
	if answered || len(s.deferred) >= alg.MaxRequests {
		return
	}
	s.deferred = append(s.deferred, r)
	if r.Try {
		m.env.Probe(m.env.Self(), r)
	}
	for _, a := range s.own {
		if len(a.awaited) == 0 && r.WaitsFor(a.Request) {
			m.env.Wanted(a.Request, true)
		}
	}
}

// Watch needs no message, since every waiter has asked this member too.
func (m *mutex) Watch(r alg.Request, _ bool) {
	if slices.ContainsFunc(m.names.Get(r.Name).deferred, func(d alg.Request) bool { return d.WaitsFor(r) }) {
		m.env.Wanted(r, true)
	}
}

func (m *mutex) Update(next *alg.Roster) {
	var died []alg.Session
	for _, p := range m.roster.Peers {
		if !next.Live(p.Session) {
			died = append(died, p.Session)
		}
	}
	m.roster = next
	if died == nil {
		return
	}
	dead := func(p alg.Session) bool { return slices.Contains(died, p) }
	m.env.Defer(m.names.Walk(func(s *state) {
		s.deferred = slices.DeleteFunc(s.deferred, func(d alg.Request) bool { return dead(d.Stamp.Session) })
		for _, a := range s.own {
			m.excuse(a, dead)
		}
	}))
}

// answer says OK to r, unless one of this session's requests goes first.
func (m *mutex) answer(s *state, r alg.Request) bool {
	first := func(a *attempt) bool {
		return a.Conflicts(r) && (len(a.awaited) == 0 || a.Stamp.Before(r.Stamp))
	}
	if s != nil && slices.ContainsFunc(s.own, first) {
		return false
	}
	m.env.Send(r.Stamp.Session, alg.Message{Kind: alg.OK, Request: r})
	return true
}

// excuse stops awaiting some members, and enters if they were the last.
func (m *mutex) excuse(a *attempt, done func(alg.Session) bool) {
	if len(a.awaited) == 0 {
		return
	}
	a.awaited = slices.DeleteFunc(a.awaited, done)
	if len(a.awaited) == 0 {
		m.env.Enter(a.Request)
		m.Watch(a.Request, false)
	}
}

func (s *state) find(r alg.Request) int {
	return slices.IndexFunc(s.own, func(a *attempt) bool { return a.Same(r) })
}
