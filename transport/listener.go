package transport

import (
	"net"
	"sync"
	"sync/atomic"
)

// maxBacklog is how many streams may await Accept before dials are refused.
const maxBacklog = 4096

// A listener accepts the streams of a [Network].
type listener struct {
	owner  string
	addr   address
	closed atomic.Bool // set under mu; the Network reads it without

	mu      sync.Mutex
	changed sync.Cond
	backlog []*stream
}

func newListener(owner string, addr address) *listener {
	l := &listener{owner: owner, addr: addr}
	l.changed.L = &l.mu
	return l
}

// offer queues s for Accept, and reports whether it could.
func (l *listener) offer(s *stream) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed.Load() || len(l.backlog) == maxBacklog {
		return false
	}
	l.backlog = append(l.backlog, s)
	l.changed.Signal()
	return true
}

func (l *listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.closed.Load() {
			return nil, l.addr.fail("accept", net.ErrClosed)
		}
		l.changed.Wait()
	}
	s := l.backlog[0]
	l.backlog[0], l.backlog = nil, l.backlog[1:]
	return s, nil
}

func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed.Store(true)
	for _, s := range l.backlog {
		_ = s.Close()
	}
	l.backlog = nil
	l.changed.Broadcast()
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }
