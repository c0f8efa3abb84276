package core

import alg "github.com/peerlock/peerlock/algorithms"

type claimState uint8

const (
	unused claimState = iota
	wanted            // in need of a stamp
	asked             // known to the algorithm
	won
)

// A claim is a request to the algorithm, on behalf of a list of calls.
type claim struct {
	stamp       alg.Stamp
	state       claimState
	shared, try bool
}

// A line is this node's calls for one name. However many there are, the cluster
// sees at most three requests: for those that hold, for those next in line here, and
// for the TryLocks. Each new one queues behind those of other nodes.
type line struct {
	name  string
	mutex uint64 // the last Mutex that it was declared to

	holders list
	held    claim
	batch   list // the next writer, or the next readers
	next    claim
	waiting list

	tries  list // TryLocks, which wait behind nobody here
	try    claim
	probes []probe
}

func (l *line) request(c *claim) alg.Request {
	return alg.Request{Name: l.name, Stamp: c.stamp, Shared: c.shared, Try: c.try}
}

// review brings a line's claims into step with its calls.
func (m *Machine) review(l *line) {
	if l.holders.head == nil {
		m.release(l, &l.held)
	}
	if l.batch.head == nil {
		m.release(l, &l.next)
		if c := l.waiting.head; c != nil {
			l.next = claim{state: wanted, shared: c.Shared}
			for l.batch.push(c); c.Shared && l.waiting.head != nil && l.waiting.head.Shared; {
				l.batch.push(l.waiting.head)
			}
			m.enqueue(l)
		}
	}
	if l.tries.head == nil {
		m.release(l, &l.try)
	} else if l.try.state == unused {
		l.try = claim{state: wanted, try: true}
		m.enqueue(l)
	}
	if l.held.state == unused && l.next.state == unused && l.try.state == unused {
		m.lines.Delete(l.name)
	}
}

func (m *Machine) release(l *line, c *claim) {
	if c.state >= asked && m.declared(l) {
		m.mutex.Release(l.request(c))
	}
	*c = claim{}
}

// serve gives a line's claims their stamps and tokens. It reports false if the
// view's clock range ran out first.
func (m *Machine) serve(l *line) bool {
	for _, c := range [...]*claim{&l.next, &l.try} {
		if c.state != wanted && c.state != won {
			continue
		}
		clock, ok := m.Group.Tick()
		switch {
		case !ok:
			return false
		case c.state == won:
			m.grant(l, c, clock)
		default:
			c.state, c.stamp = asked, alg.Stamp{Time: clock, Session: m.Group.Session()}
			m.mutex.Acquire(l.request(c))
		}
	}
	return true
}

func (m *Machine) enter(r alg.Request) {
	l := m.lines.Get(r.Name)
	if l == nil || !m.declared(l) {
		return
	}
	for _, c := range [...]*claim{&l.next, &l.try} {
		if c.state == asked && c.stamp == r.Stamp {
			c.state = won
			m.enqueue(l)
		}
	}
}

// grant takes the fencing token from the Lamport clock. It is above every earlier
// conflicting holder's, because news of that holder's release led here, or else a
// view that dropped it lifted the clock.
func (m *Machine) grant(l *line, c *claim, token int64) {
	admit := func(call *Call) {
		l.holders.push(call)
		call.clock, call.at = token, m.Group.Now()
		m.held++
		call.Caller.Granted(token)
	}
	if c.try {
		m.tries--
		admit(l.tries.head)
	}
	for !c.try && l.batch.head != nil {
		admit(l.batch.head)
	}
	// Readers that hold already come under the new claim.
	m.release(l, &l.held)
	l.held, *c = *c, claim{}
	m.nowBusy(l)
	m.review(l)
}
