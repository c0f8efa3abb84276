package transport

import (
	"context"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// firstFreePort is where the search for a port starts when port 0 is asked for.
const firstFreePort = 49152

// A Network joins hosts in memory, for tests and for peerlock.InProcess. It uses no port,
// and works under testing/synctest if it is created inside the bubble.
type Network struct {
	mu        sync.RWMutex
	listeners map[address]*listener // closed ones stay, to tell whose address it was
	cut       map[route]bool
	isolated  map[string]bool
}

// A route is one direction between two hosts.
type route struct{ from, to string }

func (r route) reverse() route { return route{r.to, r.from} }

// NewNetwork returns a network on which every host reaches every other.
func NewNetwork() *Network {
	return &Network{listeners: map[address]*listener{}, cut: map[route]bool{}, isolated: map[string]bool{}}
}

// Host returns the Transport of the named host. An address belongs to the host
// that listens on it; one such as ":7000" stands for "name:7000".
func (n *Network) Host(name string) Transport { return host{n, name} }

// Cut silently drops whatever one host sends to another. Nothing is reset:
// dials between the two hang until their context ends, and a stream that has
// lost bytes never delivers later ones, even after [Network.Heal].
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[route{from, to}] = true
}

// Isolate cuts both directions between a host and all others, present or future.
func (n *Network) Isolate(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[name] = true
}

// Heal undoes every Cut and Isolate.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
	clear(n.isolated)
}

func (n *Network) drops(r route) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.cut[r] || r.from != r.to && (n.isolated[r.from] || n.isolated[r.to])
}

type address struct{ host, port string }

func (address) Network() string  { return "memory" }
func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

func (a address) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: a.Network(), Addr: a, Err: err}
}

type host struct {
	net  *Network
	name string
}

func (h host) resolve(addr string) (address, error) {
	name, port, err := net.SplitHostPort(addr)
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = h.name
	}
	return address{name, port}, err
}

func (h host) Listen(addr string) (net.Listener, error) {
	a, err := h.resolve(addr)
	if err != nil {
		return nil, err
	}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	for port := firstFreePort; a.port == "0"; port++ {
		if free := (address{a.host, strconv.Itoa(port)}); h.net.listeners[free] == nil {
			a = free
		}
	}
	if old := h.net.listeners[a]; old != nil && !old.closed {
		return nil, a.fail("listen", syscall.EADDRINUSE)
	}
	l := &listener{owner: h, addr: a, backlog: make(chan *stream, maxBacklog)}
	h.net.listeners[a] = l
	return l, nil
}

func (h host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	a, err := h.resolve(addr)
	if err != nil {
		return nil, err
	}
	h.net.mu.RLock()
	l := h.net.listeners[a]
	h.net.mu.RUnlock()
	out := route{h.name, a.host}
	if l != nil {
		out.to = l.owner.name
	}
	if h.net.drops(out) || h.net.drops(out.reverse()) {
		<-ctx.Done()
	}
	if err := ctx.Err(); err != nil {
		return nil, a.fail("dial", err)
	}
	up, down := newPipe(h.net, out), newPipe(h.net, out.reverse())
	local := address{h.name, "0"}
	if l == nil || !l.offer(&stream{in: up, out: down, local: a, remote: local}) {
		return nil, a.fail("dial", syscall.ECONNREFUSED)
	}
	return &stream{in: down, out: up, local: local, remote: a}, nil
}
