package testcluster

import (
	"context"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// A Network is an in-memory network or loopback TCP, with a name service on top. Every listener takes
// whatever port is free and registers it, so no test can lose a race for one.
type Network struct {
	Memory  *transport.Network // nil over TCP
	NoDNS   atomic.Bool        // fails every dial
	Latency atomic.Int64       // added to each write, in nanoseconds

	mu       sync.Mutex
	names    map[string]string // from an address in a peer list to the real one
	isolated map[string]bool   // by host; used only over TCP
	lines    map[string]*Line  // by host
	cached   map[string]answer // by address in a peer list
}

func newNetwork(memory *transport.Network) *Network {
	return &Network{
		Memory:   memory,
		names:    map[string]string{},
		isolated: map[string]bool{},
		lines:    map[string]*Line{},
		cached:   map[string]answer{},
	}
}

func (n *Network) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// Listeners returns the real address of each listener, by its address in peer lists.
func (n *Network) Listeners() (names map[string]string) {
	n.locked(func() { names = maps.Clone(n.names) })
	return names
}

func (n *Network) register(addr, resolved string) { n.locked(func() { n.names[addr] = resolved }) }

// Forward makes dials of an address lead to one that [Network.Listeners] gives, as a mapped port does.
func (n *Network) Forward(addr, to string) { n.register(addr, to) }

// forget unregisters addr, unless a later listener has registered it again.
func (n *Network) forget(addr, resolved string) {
	n.locked(func() {
		if n.names[addr] == resolved {
			delete(n.names, addr)
		}
	})
}

func (n *Network) isolate(name string) {
	if n.Memory != nil {
		n.Memory.Isolate(name)
	} else {
		n.locked(func() { n.isolated[name] = true })
	}
}

// Heal ends every isolation and cut.
func (n *Network) Heal() {
	if n.Memory != nil {
		n.Memory.Heal()
	}
	n.locked(func() { clear(n.isolated) })
}

// Host returns the transport of the machine with that name.
func (n *Network) Host(name string) transport.Transport {
	if n.Memory != nil && net.ParseIP(name) != nil {
		return host{n, n.Memory.Host(name), name, ":" + port}
	}
	if n.Memory != nil {
		return host{n, n.Memory.Host(name), name, ":0"}
	}
	return host{n, transport.TCP{}, name, "127.0.0.1:0"}
}

type host struct {
	*Network
	base       transport.Transport
	name, bind string
}

func (h host) Listen(addr string) (net.Listener, error) {
	l, err := h.base.Listen(h.bind)
	if err != nil {
		return nil, err
	}
	h.register(addr, l.Addr().String())
	return listener{l, h, addr}, nil
}

func (h host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	resolved, found := h.resolve(addr)
	if !found || h.NoDNS.Load() {
		return nil, &net.DNSError{Err: "no such host", Name: addr, IsNotFound: true}
	}
	return h.wrap(h.base.Dial(ctx, resolved))
}

func (h host) wrap(c net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	h.locked(func() {
		if line := h.lines[h.name]; line != nil {
			c = line.attach(c)
		}
	})
	return &link{Conn: c, host: h}, nil
}

type listener struct {
	net.Listener
	host host
	addr string
}

func (l listener) Accept() (net.Conn, error) { return l.host.wrap(l.Listener.Accept()) }

// Close unregisters the port first, since another program may get it next.
func (l listener) Close() error {
	l.host.forget(l.addr, l.Addr().String())
	return l.Listener.Close()
}

// A link adds latency to a stream, and drops its bytes once its host is isolated.
type link struct {
	net.Conn
	host host
	lost bool // stays set after a heal, as the stream has a gap; guarded by Network.mu
}

func (l *link) drops() (lost bool) {
	l.host.locked(func() {
		l.lost = l.lost || l.host.isolated[l.host.name]
		lost = l.lost
	})
	return lost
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
	time.Sleep(time.Duration(l.host.Latency.Load()))
	return l.Conn.Write(b)
}
