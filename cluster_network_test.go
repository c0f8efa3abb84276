package peerlock_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// A network is memory or loopback TCP under a name service. Every listener takes
// whatever port is free and registers it, so no test can lose a race for one.
type network struct {
	memory   *transport.Network // nil over TCP
	names    sync.Map           // from an address in a peer list to the real one
	isolated sync.Map           // hosts, over TCP
	noDNS    atomic.Bool
	latency  atomic.Int64 // of each write
}

func newNetwork(memory *transport.Network) *network { return &network{memory: memory} }

func (n *network) isolate(name string) {
	if n.memory != nil {
		n.memory.Isolate(name)
	} else {
		n.isolated.Store(name, true)
	}
}

func (n *network) heal() {
	if n.memory != nil {
		n.memory.Heal()
	}
	n.isolated.Clear()
}

func (n *network) host(name string) transport.Transport {
	if n.memory != nil {
		return host{n, n.memory.Host(name), name, ":0"}
	}
	return host{n, transport.TCP{}, name, "127.0.0.1:0"}
}

type host struct {
	*network
	base       transport.Transport
	name, bind string
}

func (h host) Listen(addr string) (net.Listener, error) {
	l, err := h.base.Listen(h.bind)
	if err != nil {
		return nil, err
	}
	h.names.Store(addr, l.Addr().String())
	return listener{l, h, addr}, nil
}

func (h host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	resolved, found := h.names.Load(addr)
	if !found || h.noDNS.Load() {
		return nil, &net.DNSError{Err: "no such host", Name: addr, IsNotFound: true}
	}
	return h.wrap(h.base.Dial(ctx, resolved.(string)))
}

func (h host) wrap(c net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return &link{Conn: c, host: h}, nil
}

type listener struct {
	net.Listener
	host host
	addr string
}

func (l listener) Accept() (net.Conn, error) { return l.host.wrap(l.Listener.Accept()) }

// Close forgets the port first, since a stranger may be given it next.
func (l listener) Close() error {
	l.host.names.CompareAndDelete(l.addr, l.Addr().String())
	return l.Listener.Close()
}

// A link adds latency to a stream, and drops its bytes once its host is isolated.
type link struct {
	net.Conn
	host host
	lost atomic.Bool
}

func (l *link) drops() bool {
	if _, isolated := l.host.isolated.Load(l.host.name); isolated {
		l.lost.Store(true)
	}
	return l.lost.Load()
}

func (l *link) Read(b []byte) (int, error) {
	for {
		if n, err := l.Conn.Read(b); err != nil || !l.drops() {
			return n, err
		}
	}
}

func (l *link) Write(b []byte) (int, error) {
	if l.drops() {
		return len(b), nil
	}
	time.Sleep(time.Duration(l.host.latency.Load()))
	return l.Conn.Write(b)
}
