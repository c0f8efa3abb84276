// Package nowait gives a TCP connection writes that never wait, so that the goroutine which
// has something to send can send it without waking another.
//
// It works beneath TLS too. Package tls can't resume a record that was written in part, so
// a [Socket] takes all that it is given, and keeps what the kernel has no room for.
package nowait

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
)

// maxBacklog is far above what a user gives a Socket between two calls of Drain. It bounds
// what TLS writes of its own accord to a peer that never reads.
const maxBacklog = 16 << 20

var errBacklog = errors.New("the peer is not reading")

// A Socket is a TCP connection that behaves as usual until it is given to [Start].
// It is safe for concurrent use, but for Drain, which only one goroutine may call.
type Socket struct {
	net.Conn
	raw syscall.RawConn

	mu       sync.Mutex
	started  bool
	backlog  []byte // taken by Write, and not yet by Drain
	draining bool   // earlier bytes are on their way, and nothing may overtake them
	err      error  // the first, after which the stream has a gap and nothing more is sent

	// The argument and result of attempt are kept here, so that a write allocates nothing.
	attempt func(fd uintptr) (done bool)
	unsent  []byte
}

// Wrap returns c as a [Socket] if it can be one, and otherwise as it is. Only a bare TCP
// connection can: writing to the descriptor of any other would go around its Write.
func Wrap(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok || !supported {
		return c
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return c
	}
	s := &Socket{Conn: c, raw: raw}
	s.attempt = func(fd uintptr) bool {
		s.unsent = s.unsent[writeSome(fd, s.unsent):]
		return true
	}
	return s
}

// A Layer is a stream whose Write waits for nothing but that of the stream beneath it.
type Layer interface {
	Beneath() net.Conn
}

// Start returns a writer for stream. If the Socket is not nil, that writer never waits, and
// the caller must drain the Socket whenever a write has left it behind.
func Start(stream net.Conn) (io.Writer, *Socket) {
	stream = Wrap(stream)
	for c := stream; ; {
		switch inner := c.(type) {
		case Layer:
			c = inner.Beneath()
		case *Socket:
			inner.mu.Lock()
			inner.started = true
			inner.mu.Unlock()
			return stream, inner
		default:
			return stream, nil
		}
	}
}

// Write gives the kernel as much of b as that has room for, and keeps a copy of the rest.
func (s *Socket) Write(b []byte) (int, error) {
	s.mu.Lock()
	if !s.started {
		s.mu.Unlock()
		return s.Conn.Write(b)
	}
	defer s.mu.Unlock()
	rest := b
	if s.err == nil && len(s.backlog) == 0 && !s.draining {
		s.unsent = b
		s.err = s.raw.Write(s.attempt)
		rest, s.unsent = s.unsent, nil
	}
	if s.err == nil && len(s.backlog)+len(rest) > maxBacklog {
		s.err = errBacklog
	}
	if s.err != nil {
		return len(b) - len(rest), s.err
	}
	s.backlog = append(s.backlog, rest...)
	return len(b), nil
}

// Behind reports whether there is something for Drain to write.
func (s *Socket) Behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.backlog) > 0
}

// Drain waits until the kernel has all that was written.
func (s *Socket) Drain() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && len(s.backlog) > 0 {
		batch := s.backlog
		s.backlog, s.draining = nil, true
		s.mu.Unlock()
		_, err := s.Conn.Write(batch)
		s.mu.Lock()
		s.err, s.draining = cmp.Or(s.err, err), false
	}
	return s.err
}
