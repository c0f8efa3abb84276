package mesh

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/transport"
)

// RemoteIP returns the IP address of the newest connection to a process. It is not valid
// if there is no connection, or the Transport has other kinds of address.
func (m *Mesh) RemoteIP(incarnation uint64) netip.Addr {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if p := m.peers[incarnation]; p != nil && len(p.conns) > 0 {
		return p.conns[0].ip
	}
	return netip.Addr{}
}

// remoteIP drops the zone, which means nothing on another machine.
func remoteIP(stream net.Conn) netip.Addr {
	remote := stream.RemoteAddr()
	if remote == nil {
		return netip.Addr{}
	}
	at, _ := netip.ParseAddrPort(remote.String())
	return at.Addr().Unmap().WithZone("")
}

// maxDetours bounds those of one address.
const maxDetours = 8

// A detour is a dialer that tries one guess at where a process is.
type detour struct {
	dialer
	incarnation uint64
	ip          netip.Addr
}

// Detour dials a kept address once, with ip in place of its host name, for when resolvers
// still have an old answer. If that very process answers, the connection stands for the
// address while it lasts. Different guesses are tried side by side, since a wrong one may
// hang. Detour does nothing if the address has no name.
func (m *Mesh) Detour(addr string, incarnation uint64, ip netip.Addr) {
	host, port, err := net.SplitHostPort(addr)
	if hasName := err == nil && net.ParseIP(host) == nil; !hasName {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.dialers[addr]
	if d == nil || !m.started || m.ctx.Err() != nil {
		return
	}
	sameGuess := func(t *detour) bool { return t.incarnation == incarnation && t.ip == ip }
	if len(d.detours) == maxDetours || slices.ContainsFunc(d.detours, sameGuess) {
		return
	}
	t := &detour{dialer{mesh: m, addr: addr, ctx: d.ctx}, incarnation, ip}
	d.detours = append(d.detours, t)
	m.workers.Go(func() {
		t.visit(port)
		m.mu.Lock()
		defer m.mu.Unlock()
		d.detours = slices.DeleteFunc(d.detours, func(other *detour) bool { return other == t })
	})
}

// visit reports no failure, since the address was only a guess.
func (t *detour) visit(port string) {
	m := t.mesh
	ctx, cancel := context.WithTimeout(transport.WithListedAddr(t.ctx, t.addr), m.setupTime())
	stream, err := m.cfg.Transport.Dial(ctx, net.JoinHostPort(t.ip.String(), port))
	cancel()
	if err != nil {
		return
	}
	if c, err := m.handshake(t.ctx, stream, &t.dialer); err == nil && c.incarnation == t.incarnation {
		m.serve(t.ctx, c)
	} else {
		_ = stream.Close()
	}
}

// route returns the connection that stands for the address, or nil. The newest detour comes
// first, since the name may lead to whoever has the old IP address now. The caller holds the
// Mesh's lock.
func (d *dialer) route() *conn {
	for _, t := range slices.Backward(d.detours) {
		if t.conn != nil {
			return t.conn
		}
	}
	return d.conn
}
