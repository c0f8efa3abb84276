package core

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
)

// A Caller hears what becomes of a Call. It must not call the Machine.
type Caller interface {
	// Granted hands over the lock.
	Granted(token int64)

	// Failed ends the wait, or the lock if it was granted.
	Failed(err error)
}

type callState uint8

const (
	ended    callState = iota
	queued             // behind others on this node
	admitted           // first in line here, and in need of a stamp
	asked              // known to the algorithm
	won                // in need of a token
	held
)

// A Call is one wish for a lock, used once. Its owner fills in the Caller and all
// of the Request but the stamp.
type Call struct {
	alg.Request
	Caller Caller

	state      callState
	line       *line
	prev, next *Call
	// Until it is granted, these are the Lamport clock and the time at which the
	// call arrived. Then they are its token and the time of the grant.
	clock int64
	at    group.Time
}

// A list is a queue of calls that can drop any of them at once.
type list struct{ head, tail *Call }

func (l *list) push(c *Call) {
	if c.prev = l.tail; l.tail == nil {
		l.head = c
	} else {
		l.tail.next = c
	}
	l.tail = c
}

func (l *list) remove(c *Call) {
	if c.prev == nil {
		l.head = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		l.tail = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.prev, c.next = nil, nil
}

func (l *list) appendTo(calls []*Call) []*Call {
	for c := l.head; c != nil; c = c.next {
		calls = append(calls, c)
	}
	return calls
}
