package port

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/transport"
)

// ForClient returns the Transport of the replica's own client.
func (p *Port) ForClient() transport.Transport { return tenant{p, p.generation.Load} }

// ForMember returns the Transport of a member of that generation.
func (p *Port) ForMember(generation uint64) transport.Transport {
	return tenant{p, func() uint64 { return generation }}
}

// A tenant is the Transport of one of the nodes behind a port.
type tenant struct {
	port       *Port
	generation func() uint64
}

func (t tenant) Listen(string) (net.Listener, error) {
	l := &listener{port: t.port, generation: t.generation(), calls: make(chan net.Conn), closed: make(chan struct{})}
	t.port.member.Store(l)
	return l, nil
}

// Dial reaches the replica's own member in memory, so that one replica needs no network.
func (t tenant) Dial(ctx context.Context, addr string) (net.Conn, error) {
	h, onReplica := fleet.HostAt(addr)
	if !onReplica {
		return nil, errors.New("it runs on no replica, so it belongs to a cluster without a registry")
	}
	if addr != t.port.cfg.Self.MemberAddr() {
		return t.port.join(ctx, h, t.generation())
	}
	if member := t.port.memberOf(t.generation()); member != nil {
		if near, far := net.Pipe(); member.offer(ctx, far) {
			return near, nil
		}
	}
	return nil, errors.New("it is not running on this replica")
}

// A listener takes the calls for the member.
type listener struct {
	port       *Port
	generation uint64
	calls      chan net.Conn
	closed     chan struct{}
	once       sync.Once
}

// offer hands c to the member, or closes it.
func (l *listener) offer(ctx context.Context, c net.Conn) bool {
	select {
	case l.calls <- c:
		return true
	case <-l.closed:
	case <-ctx.Done():
	}
	_ = c.Close()
	return false
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.calls:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	l.port.member.CompareAndSwap(l, nil)
	return nil
}

func (l *listener) Addr() net.Addr { return l.port.cfg.Listener.Addr() }
