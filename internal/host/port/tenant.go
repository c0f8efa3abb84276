package port

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/transport"
)

// ForClient returns the Transport of the replica's own client.
func (p *Port) ForClient() transport.Transport { return tenant{p, p.cfg.Self} }

// ForMember returns the Transport of a slot's member, which listens at the slot's address.
func (p *Port) ForMember() transport.Transport { return tenant{port: p} }

// A tenant is the Transport of one of the nodes behind a port.
type tenant struct {
	port *Port
	from slots.Host
}

func (t tenant) Listen(addr string) (net.Listener, error) {
	p := t.port
	l := &listener{port: p, slot: slots.At(addr), calls: make(chan net.Conn), closed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members[l.slot] = l
	return l, nil
}

// Dial reaches a slot of this replica in memory, so that one replica needs no network.
func (t tenant) Dial(ctx context.Context, addr string) (net.Conn, error) {
	p, slot := t.port, slots.At(addr)
	if slot < 0 {
		return nil, errors.New("it is no slot, so it belongs to a cluster without a registry")
	}
	if member := p.member(slot); member != nil {
		if near, far := net.Pipe(); member.offer(ctx, far) {
			return near, nil
		}
	}
	if p.Hosts()[slot] == p.cfg.Self && p.cfg.Self.Addr != "" {
		return nil, errors.New("it is not running on this replica")
	}
	defer p.cfg.Changed()
	return p.join(ctx, slot, t.from)
}

// A listener takes the calls for one slot's member.
type listener struct {
	port   *Port
	slot   int
	calls  chan net.Conn
	closed chan struct{}
	once   sync.Once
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
	l.port.mu.Lock()
	defer l.port.mu.Unlock()
	if l.port.members[l.slot] == l {
		l.port.members[l.slot] = nil
	}
	return nil
}

func (l *listener) Addr() net.Addr { return l.port.cfg.Listener.Addr() }
