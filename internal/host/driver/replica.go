package driver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/internal/host/port"
	"github.com/peerlock/peerlock/internal/host/replica"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/transport"
)

// hosting is a client's part in a cluster of slots. It is zero on a member.
type hosting struct {
	dialer  *port.Dialer
	replica *replica.Replica // nil without a registry
	health  [slots.Count]slots.Health
}

// openTransport returns the mesh's transport and the address that it listens at. Under a
// registry that opens the replica's port.
func (d *Driver) openTransport(self peer.Incarnation) (t transport.Transport, listen string, err error) {
	c, h := d.config, &d.hosting
	switch {
	case !c.Client:
		return c.Transport, c.Listen, nil
	case c.Registry == nil:
		var seeds []string
		for _, m := range c.Peers {
			seeds = append(seeds, m.Addr)
		}
		h.dialer = port.NewDialer(c.Transport, seeds)
		return h.dialer, "", nil
	}
	h.replica, err = replica.New(replica.Config{
		Config: c, Incarnation: self, Client: tenant{d}, Start: d.startSlot, Report: d.monitor.Log,
		ReadyChanged: func() { d.step(d.changed.raise) },
	})
	if err != nil {
		return nil, "", err
	}
	h.dialer = &h.replica.Dialer
	return h.replica.ForClient(), "", nil
}

func (d *Driver) startSlot(s *replica.Slot) (replica.Node, <-chan struct{}, error) {
	member, err := launch(d.config.ForSlot(s.Index, s.Charter, d.hosting.replica.ForMember(), s), s)
	if err != nil {
		return nil, nil, err
	}
	return tenant{member}, member.closed, nil
}

// watch runs within each step, and tells the replica when the slots' health changes.
func (h *hosting) watch(n *node.Node) {
	if h.replica == nil {
		return
	}
	if health := n.SlotHealth(); health != h.health {
		h.health = health
		h.replica.Changed()
	}
}

// explain adds to a problem what the registry has to do with it.
func (h *hosting) explain(problem string) string {
	if r := h.replica; r != nil && problem != "" {
		return strings.TrimPrefix(r.Problem()+"; "+problem, "; ")
	}
	return problem
}

// explainLoss is explain for the error that ends a lock.
func (h *hosting) explainLoss(err error) error {
	if r := h.replica; r != nil && errors.Is(err, errs.ErrLost) && r.Problem() != "" {
		return fmt.Errorf("%w: %s", err, r.Problem())
	}
	return err
}

// hosts returns which replica hosts each member, by its address, if they are slots.
func (h *hosting) hosts() map[string]slots.Host {
	if h.dialer == nil {
		return nil
	}
	hosts := make(map[string]slots.Host)
	for slot, host := range h.dialer.Hosts() {
		hosts[slots.Addr(slot)] = host
	}
	return hosts
}

// A tenant is a Driver as its replica sees it.
type tenant struct{ driver *Driver }

func (t tenant) Health() [slots.Count]slots.Health {
	t.driver.mu.Lock()
	defer t.driver.mu.Unlock()
	return t.driver.node.SlotHealth()
}

func (t tenant) Redial() { t.driver.mesh.Hurry() }

func (t tenant) Close(reason error) { t.driver.step(func() { t.driver.node.Close(reason) }) }

func (t tenant) Abort() { t.driver.step(func() { t.driver.node.Abort(errs.ErrClosed) }) }
