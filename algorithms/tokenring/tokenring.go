package tokenring

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// Backend describes the algorithm. The ring is the seats, in order.
var Backend = alg.Backend{Name: "token-ring", Seats: alg.SessionSeats, New: New}

type mutex struct {
	env    alg.Env
	roster *alg.Roster
	names  compact.Map[string, *station]
}

// A station is one member's state for one name.
type station struct {
	name    string
	waiting []alg.Request
	holding []alg.Request
	token   *alg.Token // while it is here
	inside  bool       // a writer keeps it here
	due     bool       // it will come by without being asked for

	mint
	absentees
	audience
	watchers []alg.Request // other members' TryLocks
}

// New starts an epoch, with no tokens.
func New(env alg.Env, roster *alg.Roster) alg.Mutex { return &mutex{env: env, roster: roster} }

func (m *mutex) Update(next *alg.Roster) { m.roster = next }

func (m *mutex) Remembered() int { return m.names.Len() }

func (m *mutex) Acquire(r alg.Request) {
	s := m.station(r.Name)
	s.waiting = append(s.waiting, r)
	m.announceTry(alg.Watch, r)
	// A writer that waits keeps the token from a TryRLock for as long as readers hold.
	writer := func(r alg.Request) bool { return !r.Shared && !r.Try }
	if writer(r) {
		m.probe(s)
	} else if r.Shared && r.Try && slices.ContainsFunc(s.waiting, writer) {
		m.env.Probe(m.env.Self(), r)
	}
	m.notify(s)
	m.summon(s)
}

func (m *mutex) Resume(r alg.Request) {
	s := m.station(r.Name)
	s.holding = append(s.holding, r)
	m.send(m.roster.Owner(r.Name), alg.Held, r)
}

func (m *mutex) Release(r alg.Request) {
	s := m.station(r.Name)
	defer m.tidy(s)
	if i := slices.IndexFunc(s.waiting, r.Same); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		m.announceTry(alg.Release, r)
		m.use(s)
		return
	}
	s.holding = slices.DeleteFunc(s.holding, r.Same)
	m.unwatch(s, r)
	if len(s.holding) > 0 {
		return
	}
	m.answerDrains(s)
	if s.inside {
		s.inside = false
		m.pass(s)
	} else {
		m.summon(s) // so that the token's list stops naming this member
	}
}

func (m *mutex) Receive(from alg.Session, msg alg.Message) {
	s := m.station(msg.Name)
	defer m.tidy(s)
	switch r := msg.Request; msg.Kind {
	case alg.Pass:
		if msg.Token != nil && s.token == nil {
			m.arrive(s, alg.Token{Used: msg.Token.Used, Holders: slices.Clone(msg.Token.Holders)})
		}
	case alg.Ask:
		m.onDemand(s)
	case alg.Held:
		s.retired = enlist(s.retired, r)
	case alg.Drain:
		m.onDrain(s, from, r)
	case alg.Drained:
		m.onDrained(s, r)
	case alg.Watch:
		m.onWatch(s, r)
	case alg.Wanted:
		m.env.Wanted(r, true)
	case alg.Release:
		s.watchers = slices.DeleteFunc(s.watchers, r.Same)
		s.listeners = slices.DeleteFunc(s.listeners, r.Same)
	}
}

func (m *mutex) onWatch(s *station, r alg.Request) {
	if r.Try {
		s.watchers = append(s.watchers, r)
		m.env.Probe(m.env.Self(), r)
	} else if !slices.ContainsFunc(s.listeners, r.Same) {
		s.listeners = append(s.listeners, r)
		m.notify(s)
	}
}

func (m *mutex) arrive(s *station, t alg.Token) {
	s.due = false
	if len(s.holding) == 0 {
		t.Holders = delist(t.Holders, m.env.Self())
	}
	if m.roster.Owner(s.name) == m.env.Self() {
		if s.idleLap(t) {
			s.minted, s.retired = false, t.Holders
			return
		}
		t.Used, s.demanded = false, false
	}
	s.token = &t
	m.use(s)
}

// use lets the first waiter in, and keeps the token for a writer. Readers put
// themselves on its list instead, and let it travel on.
func (m *mutex) use(s *station) {
	if s.token == nil || s.inside {
		return
	}
	for turn := 0; len(s.waiting) > 0 && (turn == 0 || s.waiting[0].Shared); turn++ {
		r := s.waiting[0]
		s.token.Used, s.due = true, true
		if free := m.drain(s, r); !free {
			return
		}
		s.waiting, s.holding = s.waiting[1:], append(s.holding, r)
		m.enter(s, r)
		if !r.Shared {
			s.inside = true
			return
		}
		s.token.Holders = enlist(s.token.Holders, r)
	}
	m.pass(s)
}

func (m *mutex) pass(s *station) {
	seats := m.roster.Seats
	self := slices.IndexFunc(seats, func(seat alg.Seat) bool { return seat.Session == m.env.Self() })
	successor := seats[(self+1)%len(seats)].Session
	m.env.Send(successor, alg.Message{Kind: alg.Pass, Request: alg.Request{Name: s.name}, Token: s.token})
	s.token, s.drainingFor = nil, alg.Stamp{}
}

func (m *mutex) enter(s *station, r alg.Request) {
	m.env.Enter(r)
	m.announceTry(alg.Release, r)
	m.probe(s)
}

func (m *mutex) probe(s *station) {
	for _, try := range s.watchers {
		m.env.Probe(m.env.Self(), try)
	}
}

// announceTry tells every member about a TryLock, since none knows who has the
// token.
func (m *mutex) announceTry(kind alg.Kind, r alg.Request) {
	if r.Try {
		m.announce(kind, r)
	}
}

func (m *mutex) announce(kind alg.Kind, r alg.Request) {
	for _, seat := range m.roster.Seats {
		if seat.Session != m.env.Self() {
			m.send(seat.Session, kind, r)
		}
	}
}

func (m *mutex) send(to alg.Session, kind alg.Kind, r alg.Request) {
	m.env.Send(to, alg.Message{Kind: kind, Request: r})
}

func (m *mutex) station(name string) *station {
	s := m.names.Get(name)
	if s == nil {
		s = &station{name: name}
		m.names.Set(name, s)
	}
	return s
}

// tidy forgets a station that has no request to remember, and no token to pass, await or retire.
func (m *mutex) tidy(s *station) {
	requests := len(s.waiting) + len(s.holding) + len(s.watchers) + len(s.listeners) + len(s.retired)
	circulating := s.token != nil || s.due || s.minted
	if requests == 0 && !circulating {
		m.names.Delete(s.name)
	}
}
