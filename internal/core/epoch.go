package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/ring"
)

// An epoch runs a lock algorithm for as long as its coordinators stay the same.
//
// When they change, every node starts a new Mutex and declares its calls to it.
// A coordinator holds back all other messages until every session has declared
// or died. That barrier is the whole of failover, for every algorithm.
type epoch struct {
	number uint64
	mutex  alg.Mutex // nil without a session
	roster *alg.Roster
	ring   *ring.Ring

	clients bool // take part

	epochChores chores
	sweeping    bool

	undeclared map[alg.Session]bool // non-nil while the barrier stands
	heldBack   []letter
	begunAt    group.Time
}

type letter struct {
	from alg.Session
	alg.Message
}

func (m *Machine) followView(backend *alg.Backend) {
	v, prev := m.Group.View(), m.roster
	next := m.newRoster(backend, v)
	if m.mutex != nil && m.number == v.Epoch {
		m.roster = next
		m.mutex.Update(next)
	} else {
		prev = &alg.Roster{}
		m.beginEpoch(backend, v, next)
	}
	for _, seat := range next.Seats {
		if !prev.Seated(seat.Session) {
			m.epochChores.then(func() { m.send(seat.Session, alg.Message{Kind: alg.Declared}) })
		}
	}
	maps.DeleteFunc(m.undeclared, func(s alg.Session, _ bool) bool { return !v.Has(s) })
	m.liftBarrier()
}

func (m *Machine) newRoster(backend *alg.Backend, v *group.View) *alg.Roster {
	r := &alg.Roster{Cluster: v.Peers(), Live: v.Has}
	r.Seats = backend.Seats(r.Cluster)
	ids := make([]string, len(r.Seats))
	for i, seat := range r.Seats {
		ids[i] = seat.ID
	}
	if m.ring == nil || !slices.Equal(ids, m.ring.Members()) {
		m.ring = ring.New(ids, v.Settings.VirtualNodes)
	}
	r.Ring = m.ring
	return r
}

func (m *Machine) beginEpoch(backend *alg.Backend, v *group.View, roster *alg.Roster) {
	m.epoch = epoch{number: v.Epoch, roster: roster, ring: m.ring, clients: backend.Clients, begunAt: m.Group.Now()}
	// A session that joins later holds nothing from before, so it is not awaited.
	if settled := m.ledger.Begin(v.Epoch); !settled && roster.Seated(m.Group.Session()) {
		m.undeclared = make(map[alg.Session]bool)
		for _, s := range v.Sessions {
			if s.Disk != 0 || backend.Clients {
				m.undeclared[s.ID] = true
			}
		}
	}
	m.mutex = backend.New((*env)(m), roster)
	m.declareCalls()
}

func (m *Machine) deliverToMutex(from alg.Session, view uint64, msg alg.Message) {
	switch {
	case m.mutex == nil || view < m.number || forged(from, msg):
	case !m.clients && !slices.ContainsFunc(m.roster.Peers, func(p alg.Peer) bool { return p.Session == from }):
	case (m.undeclared != nil || len(m.heldBack) > 0) && msg.Kind != alg.Held && msg.Kind != alg.Declared:
		m.heldBack = append(m.heldBack, letter{from, msg})
	default:
		m.mutex.Receive(from, msg)
		if msg.Kind == alg.Declared {
			delete(m.undeclared, from)
			m.liftBarrier()
		}
	}
}

// forged reports whether a session is speaking for another's request.
func forged(from alg.Session, msg alg.Message) bool {
	switch msg.Kind {
	case alg.Ask, alg.Release, alg.Yield, alg.Held, alg.Watch, alg.Drained:
		return msg.Stamp.Session != from
	}
	return false
}

func (m *Machine) liftBarrier() {
	if m.undeclared == nil || len(m.undeclared) > 0 {
		return
	}
	if _, ok := m.mutex.(alg.Durable); ok {
		m.ledger.Settle()
	}
	m.undeclared = nil
	m.replay()
}

// replay hands over the messages that were held back. Those that arrive meanwhile
// queue behind them, and behind other chores, which they would otherwise starve.
func (m *Machine) replay() {
	left := len(m.heldBack)
	if left == 0 {
		m.heldBack = nil
		return
	}
	m.epochChores.add(func() bool {
		l := m.heldBack[0]
		if m.heldBack = m.heldBack[1:]; m.roster.Live(l.from) {
			m.mutex.Receive(l.from, l.Message)
		}
		if left--; left == 0 {
			m.replay()
		}
		return left > 0
	})
}

// Holdup names the node with the longest TTL of those that this coordinator's barrier
// awaits, and tells for how long it has stood. It returns "" if there is none.
func (m *Machine) Holdup() (why string, age time.Duration) {
	if m.undeclared == nil {
		return "", 0
	}
	var slowest group.Session
	for _, s := range m.Group.View().Sessions {
		if m.undeclared[s.ID] && s.TTL > slowest.TTL {
			slowest = s
		}
	}
	return fmt.Sprintf("a handover waits for %q to say what it holds, or for its lease of %v to end", slowest.Node, slowest.TTL), m.Group.Now() - m.begunAt
}

// env is a Machine as a lock algorithm sees it.
type env Machine

func (e *env) Self() alg.Session                    { return e.Group.Session() }
func (e *env) Send(to alg.Session, msg alg.Message) { (*Machine)(e).send(to, msg) }
func (e *env) Enter(r alg.Request)                  { (*Machine)(e).enter(r) }
func (e *env) Gradually(chore func() bool)          { e.epochChores.add(chore) }
func (e *env) Ledger() alg.Ledger                   { return e.ledger }

func (e *env) Probe(holder alg.Session, try alg.Request) {
	e.Send(holder, alg.Message{Kind: alg.Probe, Request: try})
}
