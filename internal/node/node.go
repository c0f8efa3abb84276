// Package node joins the cluster layer and the service into one pure state machine. The library
// drives it with real sockets, disks and clocks, and the simulator with false ones.
//
// All that a node does happens within [Node.Step]. Beside that, this package has only what needs
// both layers: whether the node is ready, and the order in which it shuts down.
package node

import (
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/store"
)

// Config describes a node to each of its layers.
type Config struct {
	Cluster cluster.Config
	Service service.Config
}

// A Host carries out a Node's effects. Its methods must not call the Node.
type Host interface {
	cluster.Network

	// Commit starts to store changes. The host answers with [Node.Committed] or
	// [cluster.Cluster.CommitFailed], and gets no more until then.
	Commit(changes []store.Record)

	// LeaderChanged reports that a term has ended or begun.
	LeaderChanged(service.Leader)
}

// A Node is one process's part in a cluster. News from the network and the disk goes to the
// embedded Cluster, and users' calls to the Service. Methods that change anything must be called
// from a step's event.
type Node struct {
	*cluster.Cluster
	Service *service.Service

	host     Host
	draining bool
	shutdown shutdown
}

// New returns a node that starts at Time 0 with what it had stored, in key order.
func New(cfg Config, host Host, records []store.Record) (*Node, error) {
	c, err := cluster.New(cfg.Cluster, host, records)
	if err != nil {
		return nil, err
	}
	s, err := service.New(cfg.Service, c.Base(), host.LeaderChanged, records)
	if err != nil {
		return nil, err
	}
	if cfg.Cluster.MayRenew != nil {
		s.NeverLead() // its replica does
	}
	n := &Node{Cluster: c, Service: s, host: host, shutdown: shutdown{ttl: cfg.Cluster.TTL}}
	c.Start(s.Upcalls(), n.stop)
	return n, nil
}

// Committed reports that the host has stored the last changes.
func (n *Node) Committed() {
	n.Stored(n.shutdown.finished)
	if !n.shutdown.finished {
		n.Service.Stored()
	}
}
