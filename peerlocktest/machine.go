package peerlocktest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/store"
)

// A machine is a host of a cluster's network, which runs one process after another.
type machine struct {
	cluster  *Cluster
	host     string
	opts     []peerlock.Option
	store    store.Store // nil unless it is a member with a peer list
	isolated atomic.Bool

	mu      sync.Mutex
	runs    int
	current *process
}

// A process is one run of a machine's node.
type process struct {
	*testnet.Process
	faults config.Faults
	access access // to the registry, if there is one
}

func (p *process) crash() {
	p.access.crashed.Store(true)
	p.Crash()
	p.faults.Abort()
}

func (m *machine) process() *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

// review tells the machine's process of a change in what is broken.
func (m *machine) review() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.applyFaults()
}

// applyFaults makes a node deaf where the network can't do it: a lone member is its own majority, and
// a fleet's members still have their grace.
func (m *machine) applyFaults() {
	alone := m.isolated.Load() && len(m.current.Status().Members) <= 1
	m.current.faults.SetDeaf(alone || m.cluster.registryLost.Load())
}

// restart crashes the machine's process, if it has one, and starts the next.
func (m *machine) restart() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current != nil {
		m.current.crash()
	}
	c, id := m.cluster, m.host
	if m.runs++; m.runs > 1 && c.registry != nil {
		// Or it would wait for its namesake's lease, as no replica does by default.
		id = fmt.Sprintf("%s.%d", id, m.runs)
	}
	p := &process{access: access{Registry: c.registry, down: &c.registryDown, isolated: &m.isolated}}
	attach := func(o *config.Options) {
		o.Started = func(f config.Faults) { p.faults = f }
		if c.registry != nil {
			o.Registry, o.UseRegistry = &p.access, true
		}
	}
	network := config.Fresh{Transport: c.network.Host(m.host), TokenLead: c.tokenLead}
	opts := slices.Concat(c.opts, []peerlock.Option{peerlock.WithID(id)}, m.opts, []peerlock.Option{attach})
	if p.Process, err = testnet.Start(c.t, network, m.store, opts...); err != nil {
		return err
	}
	c.t.Cleanup(p.crash)
	m.current = p
	m.applyFaults()
	return nil
}
