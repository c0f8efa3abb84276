package testnet

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/peerlock/peerlock/transport"
)

// A crashableTransport closes all its listeners and connections when its node crashes.
type crashableTransport struct {
	transport.Transport
	mu   sync.Mutex
	open map[io.Closer]bool // nil after the crash
}

func newCrashableTransport(base transport.Transport) *crashableTransport {
	return &crashableTransport{Transport: base, open: map[io.Closer]bool{}}
}

func (t *crashableTransport) crashed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open == nil
}

func (t *crashableTransport) crash() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.open {
		_ = c.Close()
	}
	t.open = nil
}

// track records c for the crash to close, or closes it now if the crash is past.
func (t *crashableTransport) track(c io.Closer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		_ = c.Close()
		return net.ErrClosed
	}
	t.open[c] = true
	return nil
}

func (t *crashableTransport) adopt(c net.Conn, err error) (net.Conn, error) {
	if err == nil {
		err = t.track(c)
	}
	if err != nil {
		return nil, err
	}
	return conn{c, t}, nil
}

func (t *crashableTransport) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return t.adopt(t.Transport.Dial(ctx, addr))
}

func (t *crashableTransport) Listen(addr string) (net.Listener, error) {
	l, err := t.Transport.Listen(addr)
	if err != nil {
		return nil, err
	}
	if err := t.track(l); err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	return listener{l, t, closed, sync.OnceFunc(func() { close(closed) })}, nil
}

type listener struct {
	net.Listener
	owner      *crashableTransport
	closed     chan struct{} // by the node itself
	markClosed func()
}

// Accept keeps the crash from the node until that closes the listener itself. A killed process
// does not live to see its port fail, and so logs no error about it.
func (l listener) Accept() (net.Conn, error) {
	c, err := l.owner.adopt(l.Listener.Accept())
	if err != nil && l.owner.crashed() {
		<-l.closed
	}
	return c, err
}

func (l listener) Close() error {
	l.markClosed()
	return l.Listener.Close()
}

type conn struct {
	net.Conn
	owner *crashableTransport
}

func (s conn) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s.Conn)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}
