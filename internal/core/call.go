package core

import "github.com/peerlock/peerlock/internal/group"

// A Caller hears what becomes of a Call. It must not call the Machine.
type Caller interface {
	// Granted hands over the lock.
	Granted(token int64)

	// Failed ends the wait, or the lock if it was granted.
	Failed(err error)
}

// A Call is one wish for a lock, used once.
type Call struct {
	Name        string
	Shared, Try bool
	Caller      Caller

	line       *line
	list       *list // of line; nil once the call has ended
	prev, next *Call
	// Until it is granted, these are the Lamport clock and the time at which the
	// call arrived. Then they are its token and the time of the grant.
	clock int64
	at    group.Time
}

func (c *Call) held() bool { return c.list == &c.line.holders }

// A list is a queue of calls that can drop any of them at once.
type list struct{ head, tail *Call }

// push moves c here from the list that it is in, if any.
func (l *list) push(c *Call) {
	if c.list != nil {
		c.unlist()
	}
	if c.list, c.prev = l, l.tail; l.tail == nil {
		l.head = c
	} else {
		l.tail.next = c
	}
	l.tail = c
}

func (c *Call) unlist() {
	if c.prev == nil {
		c.list.head = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		c.list.tail = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.list, c.prev, c.next = nil, nil, nil
}
