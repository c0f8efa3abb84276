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

// A table is all of this node's calls.
type table struct {
	lines  compact.Table[string, line]
	ready  []*line // may be in need of a clock tick
	barred error   // why no call can succeed

	mutexes uint64 // how many there have been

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
		l = m.lines.Add(c.Name)
		l.name, l.mutex = c.Name, m.mutexes
	case c.Try && l.holders.head != nil:
		c.Caller.Failed(ErrLocked)
		return
	}
	c.line, c.clock, c.at = l, m.Group.Clock(), m.Group.Now()
	m.calls++
	if c.Try {
		m.tries++
		l.tries.push(c)
	} else {
		l.waiting.push(c)
	}
	m.review(l)
}

// Unlock ends a call, whether it holds the lock or waits. It does nothing to one
// that has ended.
func (m *Machine) Unlock(c *Call) {
	if l := c.line; l != nil {
		m.forget(c)
		m.review(l)
	}
}

func (m *Machine) forget(c *Call) {
	switch {
	case c.held():
		m.held--
	case c.Try:
		m.tries--
	}
	m.calls--
	c.unlist()
	c.line = nil
}

func (m *Machine) fail(c *Call, err error) {
	m.Unlock(c)
	c.Caller.Failed(err)
}

// enqueue leaves the rest to serveCalls, so that an algorithm is never re-entered.
func (m *Machine) enqueue(l *line) {
	if m.declared(l) {
		m.ready = append(m.ready, l)
	}
}

func (m *Machine) serveCalls() {
	m.expireTries()
	for i := 0; i < len(m.ready); i++ {
		if !m.serve(m.ready[i]) {
			m.ready = m.ready[i:]
			return
		}
	}
	if clear(m.ready); cap(m.ready) > 1024 {
		m.ready = nil
	}
	m.ready = m.ready[:0]
}

// declared reports whether there is a Mutex, and it knows of l's claims. Until then
// the line waits, and a claim that ends is simply never declared.
func (m *Machine) declared(l *line) bool { return m.mutex != nil && l.mutex == m.mutexes }

// declareCalls tells a new Mutex what this session holds and wants.
func (m *Machine) declareCalls() {
	m.ready = nil
	m.mutexes++
	m.epochChores.add(m.lines.Walk(func(l *line) {
		l.mutex = m.mutexes
		for _, c := range [...]*claim{&l.held, &l.next, &l.try} {
			switch c.state {
			case asked:
				m.mutex.Acquire(l.request(c))
			case won:
				m.mutex.Resume(l.request(c))
			}
		}
		m.enqueue(l)
	}))
}

// loseLocks follows the end of a session. Waiters ask again under the next. Every
// holder must hear before the others can be granted, so tidying up waits.
func (m *Machine) loseLocks() {
	m.ready = nil
	for l := range m.lines.All() {
		for l.holders.head != nil {
			c := l.holders.head
			m.forget(c)
			c.Caller.Failed(ErrLost)
		}
		l.held, l.next.state, l.try.state = claim{}, min(l.next.state, wanted), min(l.try.state, wanted)
	}
	m.chores.add(m.lines.Walk(m.review))
}

// bar fails every call that waits, now or later.
func (m *Machine) bar(reason error) {
	m.barred = reason
	m.eachCall(func(c *Call) {
		if !c.held() {
			m.fail(c, reason)
		}
	})
}

// eachCall visits the calls in a fixed order. The visitor may end the one it has.
func (m *Machine) eachCall(visit func(*Call)) {
	var calls []*Call
	for l := range m.lines.All() {
		calls = calls[:0]
		for _, list := range [...]list{l.holders, l.batch, l.waiting, l.tries} {
			for c := list.head; c != nil; c = c.next {
				calls = append(calls, c)
			}
		}
		for _, c := range calls {
			visit(c)
		}
	}
}
