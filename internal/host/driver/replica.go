package driver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/port"
	"github.com/peerlock/peerlock/internal/host/replica"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/transport"
)

// hosting is a node's part in a cluster of replicas.
type hosting struct {
	replica *replica.Replica // on a replica's client

	changed func() // tells the replica of a new outlook; nil on a node that is part of none
	outlook fleet.Outlook

	dialer *port.Dialer  // on a client with a peer list
	listed chan struct{} // is told that the list has a replica in it
}

// openTransport returns the mesh's transport and the address that it listens at. Under a
// registry that opens the replica's port.
func (d *Driver) openTransport(self peer.Incarnation) (t transport.Transport, listen string, err error) {
	c, h := d.config, &d.hosting
	switch {
	case !c.Client:
		return c.Transport, c.Listen, nil
	case c.Registry == nil:
		h.dialer, h.listed = port.NewDialer(c.Transport), make(chan struct{}, 1)
		return h.dialer, "", nil
	}
	h.replica, err = replica.New(replica.Config{
		Config: c, Incarnation: self, Client: tenant{d}, Start: d.startMember, Report: d.monitor.Log,
		ReadyChanged: func() { d.step(d.changed.raise) },
	})
	if err != nil {
		return nil, "", err
	}
	h.changed = h.replica.Changed
	return h.replica.ForClient(), "", nil
}

func (d *Driver) startMember(c *config.Config) (replica.Node, <-chan struct{}, error) {
	c.Warning = d.standingWarning
	member, err := launch(c, d.hosting.changed)
	if err != nil {
		return nil, nil, err
	}
	return tenant{member}, member.closed, nil
}

// watch runs within each step, and tells the replica when the node's outlook changes.
func (h *hosting) watch(n *node.Node) {
	if h.changed == nil {
		return
	}
	if o := n.Outlook(); o != h.outlook {
		h.outlook = o
		h.changed()
	}
}

// explain adds to a problem what the registry has to do with it.
func (h *hosting) explain(problem string) string {
	if r := h.replica; r != nil && problem != "" {
		return strings.TrimPrefix(r.Problem()+"; "+problem, "; ")
	}
	return problem
}

// explained is a node whose reasons for not being ready include the registry.
type explained struct {
	*node.Node
	hosting *hosting
}

func (e explained) Unready() string { return e.hosting.explain(e.Node.Unready()) }

func (h *hosting) warning() string {
	if h.replica == nil {
		return ""
	}
	return h.replica.Warning()
}

// explainLoss is explain for the error that ends a lock.
func (h *hosting) explainLoss(err error) error {
	if r := h.replica; r != nil && errors.Is(err, errs.ErrLost) && r.Problem() != "" {
		return fmt.Errorf("%w: %s", err, r.Problem())
	}
	return err
}

// A tenant is a Driver as its replica sees it.
type tenant struct{ driver *Driver }

func (t tenant) Outlook() fleet.Outlook {
	t.driver.mu.Lock()
	defer t.driver.mu.Unlock()
	return t.driver.node.Outlook()
}

func (t tenant) Do(event func(*node.Node)) { receiver(t).step(func(d *Driver) { event(d.node) }) }

func (t tenant) Redial() { t.driver.mesh.Hurry() }
