package core

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
)

// A TryLock is a Lock that gives up on proof that the name was held during the
// call. The algorithm says whom to probe. Only a caller's own node knows whether
// it holds: a vote or a deferred OK may belong to a request that never wins.

// A probe waits at a node that wants a name, in case it comes to hold it.
type probe struct {
	from alg.Session // the answer goes back this way: clients can't reach each other
	try  alg.Request
}

func (m *Machine) onProbe(from alg.Session, try alg.Request) {
	l := m.lines.Get(try.Name)
	if l == nil {
		return // the algorithm will hear of the release, and probe whoever is next
	}
	if l.holders.head != nil {
		m.send(from, alg.Message{Kind: alg.Busy, Request: try})
		return
	}
	// A node asks with one TryLock at a time, so its newest probe is the only live one.
	l.probes = slices.DeleteFunc(l.probes, func(p probe) bool {
		return p.from == from && p.try.Stamp.Session == try.Stamp.Session && !try.Stamp.Before(p.try.Stamp)
	})
	if len(l.probes) == maxProbes {
		l.probes = l.probes[1:]
	}
	l.probes = append(l.probes, probe{from, try})
}

const maxProbes = 4 * group.MaxSessions

// nowBusy follows a grant.
func (m *Machine) nowBusy(l *line) {
	for _, p := range l.probes {
		m.send(p.from, alg.Message{Kind: alg.Busy, Request: p.try})
	}
	for l.probes = nil; l.tries.head != nil; {
		m.fail(l.tries.head, ErrLocked)
	}
}

// onBusy fails the TryLocks that had begun when the probed request was made.
func (m *Machine) onBusy(try alg.Request) {
	if try.Stamp.Session != m.Group.Session() {
		if m.cfg.Disk != 0 {
			m.send(try.Stamp.Session, alg.Message{Kind: alg.Busy, Request: try})
		}
		return
	}
	l := m.lines.Get(try.Name)
	for l != nil && l.tries.head != nil && l.tries.head.clock < try.Stamp.Time {
		m.fail(l.tries.head, ErrLocked)
	}
	if l != nil && l.try.state == asked && l.try.stamp == try.Stamp {
		m.release(l, &l.try) // later ones need a probe of their own
		m.review(l)
	}
}

// expireTries fails TryLocks that are about to have waited a TTL, if the node has
// no majority. Those that are nearly due go too, so that a stream of them doesn't cost
// a look at every name for each.
func (m *Machine) expireTries() {
	now := m.Group.Now()
	if m.tries == 0 || now < m.nextTrySweep || m.Group.Ready() {
		return
	}
	m.nextTrySweep = m.Group.WithinTTL(now)
	m.eachCall(func(c *Call) {
		if limit := m.Group.WithinTTL(c.at); c.list == &c.line.tries && now >= limit-m.cfg.TTL/32 {
			m.fail(c, fmt.Errorf("%w: %s", ErrNoQuorum, m.Group.Problem()))
		} else if c.list == &c.line.tries {
			m.nextTrySweep = min(m.nextTrySweep, limit)
		}
	})
}
