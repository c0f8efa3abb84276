package core

import (
	"fmt"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/compact"
	"github.com/peerlock/peerlock/internal/group"
)

// MaxName is the longest name, in bytes.
const MaxName = 1024

var errTooMany = fmt.Errorf("peerlock: this node already holds or waits for its limit of %d locks", alg.MaxRequests)

// A line is this node's calls for one name. It is a fair readers-writer lock in
// front of the distributed one, so the cluster sees one request however many
// writers wait here, and each new request queues behind other nodes'.
type line struct {
	front   list // those that the algorithm may hear of
	waiting list
	writers int32 // in front
	held    int32

	tries  list // TryLocks that have not won; the algorithm hears of the first
	probes []probe
}

// A table is all of this node's calls.
type table struct {
	lines  compact.Map[string, *line]
	asking compact.Map[int64, *Call] // by stamp time
	ready  []*Call                   // may be in need of a clock tick
	barred error                     // why no call can succeed

	calls, held, tries int
	nextTrySweep       group.Time
}

// Counts returns how many calls hold a lock, and how many wait.
func (m *Machine) Counts() (held, waiting int) { return m.held, m.calls - m.held }

// Lock starts a call.
func (m *Machine) Lock(c *Call) {
	l := m.lines.Get(c.Name)
	switch {
	case m.barred != nil:
		c.Caller.Failed(m.barred)
		return
	case m.calls >= alg.MaxRequests:
		c.Caller.Failed(errTooMany)
		return
	case l == nil:
		l = &line{}
		m.lines.Set(c.Name, l)
	case c.Try && l.held > 0:
		c.Caller.Failed(ErrLocked)
		return
	}
	c.state, c.line, c.clock, c.at = queued, l, m.Group.Clock(), m.Group.Now()
	m.calls++
	if c.Try {
		m.tries++
		l.tries.push(c)
	} else {
		l.waiting.push(c)
	}
	m.admit(l)
}

// Unlock ends a call, whether it holds the lock or waits. It does nothing to one
// that has ended.
func (m *Machine) Unlock(c *Call) {
	l := c.line
	switch {
	case c.state == ended:
		return
	case c.Try && c.state != held:
		m.tries--
		l.tries.remove(c)
	case c.state == queued:
		l.waiting.remove(c)
	default:
		l.front.remove(c)
		if !c.Shared {
			l.writers--
		}
	}
	if c.state == asked {
		m.asking.Delete(c.Stamp.Time)
	}
	if c.state == held {
		l.held--
		m.held--
	}
	if c.state >= asked && m.mutex != nil {
		m.mutex.Release(c.Request)
	}
	c.state, c.line = ended, nil
	m.calls--
	if m.admit(l); l.front.head == nil && l.tries.head == nil {
		m.lines.Delete(c.Name)
	}
}

func (m *Machine) fail(c *Call, err error) {
	m.Unlock(c)
	c.Caller.Failed(err)
}

// admit moves calls to the front while they conflict with none that is there.
func (m *Machine) admit(l *line) {
	for c := l.waiting.head; c != nil && (l.front.head == nil || c.Shared && l.writers == 0); c = l.waiting.head {
		l.waiting.remove(c)
		l.toFront(c)
		m.enqueue(c, admitted)
	}
	if c := l.tries.head; c != nil && c.state == queued {
		m.enqueue(c, admitted)
	}
}

func (l *line) toFront(c *Call) {
	l.front.push(c)
	if !c.Shared {
		l.writers++
	}
}

// enqueue leaves the rest to serveCalls, so that an algorithm is never re-entered.
func (m *Machine) enqueue(c *Call, state callState) {
	if c.state = state; m.mutex != nil {
		m.ready = append(m.ready, c)
	}
}

// serveCalls gives out stamps and tokens. Both wait while the view's clock range
// is used up.
func (m *Machine) serveCalls() {
	m.expireTries()
	for i := 0; i < len(m.ready); i++ {
		c := m.ready[i]
		if c.state != admitted && c.state != won {
			continue
		}
		clock, ok := m.Group.Tick()
		if !ok {
			m.ready = m.ready[i:]
			return
		}
		if c.state == won {
			m.grant(c, clock)
			continue
		}
		c.state, c.Stamp = asked, alg.Stamp{Time: clock, Session: m.Group.Session()}
		m.asking.Set(clock, c)
		m.mutex.Acquire(c.Request)
	}
	if clear(m.ready); cap(m.ready) > 1024 {
		m.ready = nil
	}
	m.ready = m.ready[:0]
}

func (m *Machine) enter(r alg.Request) {
	if c := m.asking.Get(r.Stamp.Time); c != nil && c.Same(r) {
		m.asking.Delete(r.Stamp.Time)
		m.enqueue(c, won)
	}
}

// grant takes the fencing token from the Lamport clock. It is above every earlier
// conflicting holder's, because news of that holder's release led here, or else
// a view that dropped it lifted the clock.
func (m *Machine) grant(c *Call, token int64) {
	l := c.line
	if c.Try {
		m.tries--
		l.tries.remove(c)
		l.toFront(c)
	}
	c.state, c.clock, c.at = held, token, m.Group.Now()
	l.held++
	m.held++
	c.Caller.Granted(token)
	m.nowBusy(l)
}

// declareCalls tells a new Mutex what this session holds and wants.
func (m *Machine) declareCalls() {
	m.ready = nil
	m.eachCall(func(c *Call) {
		if c.state == asked {
			m.mutex.Acquire(c.Request)
		} else if c.state >= won {
			m.mutex.Resume(c.Request)
		}
		if c.state == admitted || c.state == won {
			m.ready = append(m.ready, c)
		}
	})
}

// loseLocks follows the end of a session. Waiters ask again under the next.
func (m *Machine) loseLocks() {
	m.ready, m.asking = nil, compact.Map[int64, *Call]{}
	m.eachCall(func(c *Call) {
		if c.state == held {
			m.fail(c, ErrLost)
		} else if c.state > admitted {
			c.state = admitted
		}
	})
}

// bar fails every call that waits, now or later.
func (m *Machine) bar(reason error) {
	m.barred = reason
	m.eachCall(func(c *Call) {
		if c.state != held {
			m.fail(c, reason)
		}
	})
}

// eachCall visits the calls in a fixed order. The visitor may end the one it has.
func (m *Machine) eachCall(visit func(*Call)) {
	var calls []*Call
	for _, name := range compact.Keys(&m.lines) {
		l := m.lines.Get(name)
		calls = l.tries.appendTo(l.waiting.appendTo(l.front.appendTo(calls[:0])))
		for _, c := range calls {
			visit(c)
		}
	}
}
