package replica

import (
	"fmt"
	"net"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

// locateSelf fills in where this replica is, given the address at which it listens.
func (r *Replica) locateSelf(bound net.Addr) (err error) {
	h := &r.self
	if h.Addr, err = r.cfg.Advertised(bound); err != nil {
		return err
	}
	if len(h.MemberAddr()) > view.MaxAddr {
		return fmt.Errorf("the ID and the advertised address have over %d bytes together; shorten one", view.MaxAddr)
	}
	host, _, _ := net.SplitHostPort(h.Addr)
	kernel, namespace := network()
	h.Machine, h.Listen = host, r.cfg.Listening(bound)
	if kernel == "" {
		return nil
	}
	// Machines that were cloned while running share a kernel's identity, but not an address.
	h.Network = kernel + "/" + namespace + "/" + host
	if r.cfg.OverTCP() {
		h.Machine = kernel
	}
	return nil
}

// provedDead reports whether another process's port is free on this very network, or has gone to this one. It
// tries to listen there, since a refused dial may be a firewall's doing, or that of a full backlog.
func (r *Replica) provedDead(h fleet.Host) bool {
	if h.Network == "" || h.Network != r.self.Network {
		return false
	}
	if h.Listen == r.self.Listen {
		return h.Incarnation != r.self.Incarnation
	}
	l, err := r.cfg.Transport.Listen(h.Listen)
	if err == nil {
		_ = l.Close()
	}
	return err == nil
}
