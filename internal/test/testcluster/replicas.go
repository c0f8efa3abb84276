package testcluster

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/test/testnet"
)

// The registry's lease and grace in every fleet, unless a test says otherwise.
const (
	RegistryLease = fleet.DefaultLease
	RegistryGrace = fleet.DefaultGrace
)

// A Fleet is stateless replicas that share a registry.
type Fleet struct {
	*Cluster
	Registry *Registry // of the replicas that are launched from now on
	launched []Replica
}

// Fleet returns one with no replicas yet.
func (c *Cluster) Fleet() *Fleet { return &Fleet{Cluster: c, Registry: NewRegistry()} }

// EachFleet simulates test under each algorithm that works with a registry.
func EachFleet(t *testing.T, test func(*Fleet), opts ...peerlock.Option) {
	for _, a := range []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized} {
		t.Run(a.String(), func(t *testing.T) {
			t.Parallel()
			Simulate(t, a, func(c *Cluster) { test(c.Fleet()) }, opts...)
		})
	}
}

// A Replica is a node of a fleet, on a machine of its own. It runs once, so of the
// methods of Node it must not use those that start it.
type Replica struct {
	*Node
	Access *Access // its way to the registry
}

// launch starts a replica on the host, or else on a new one. They are named r0, r1 and so on.
func (f *Fleet) launch(host string, opts []peerlock.Option) Replica {
	f.Helper()
	id := fmt.Sprint("r", len(f.launched))
	r := Replica{(&Node{c: f.Cluster, ID: id}).Move(cmp.Or(host, id)), f.Registry.Access()}
	own := []peerlock.Option{
		peerlock.WithRegistry(r.Access), peerlock.WithID(id), peerlock.WithListen(r.Addr),
		peerlock.WithAlgorithm(f.Algorithm), f.withLogger(),
	}
	var err error
	r.Process, err = testnet.Start(f.T, f.Net.Host(r.Host), nil, slices.Concat(own, f.Opts, opts)...)
	f.OK(err)
	r.current.Store(r.Process.Node)
	crash := r.Crash
	r.Crash = func() {
		r.Access.Cut.Store(true)
		crash()
	}
	f.launched = append(f.launched, r)
	f.Cleanup(func() { // all at once, or the others would run on while each winds up
		for _, r := range f.launched {
			r.Crash()
		}
	})
	return r
}

// Launch starts a replica, and does not wait for it.
func (f *Fleet) Launch(opts ...peerlock.Option) Replica {
	f.Helper()
	return f.launch("", opts)
}

// LaunchAt is Launch at the address of a replica that has ended.
func (f *Fleet) LaunchAt(old Replica, opts ...peerlock.Option) Replica {
	f.Helper()
	return f.launch(old.Host, opts)
}

// Scale starts that many more replicas at once, and waits until they are ready.
func (f *Fleet) Scale(more int, opts ...peerlock.Option) (replicas []Replica) {
	f.Helper()
	for range more {
		replicas = append(replicas, f.Launch(opts...))
	}
	for _, r := range replicas {
		r.AwaitReady()
	}
	return replicas
}

// CutOff isolates the replica from the others and from the registry. To them, a frozen
// one looks the same.
func (r Replica) CutOff() {
	r.Isolate()
	r.Access.Cut.Store(true)
}

// Spread waits until all the replicas see as many members up as there should be.
// It returns their hosts, and the other replicas.
func (f *Fleet) Spread(replicas []Replica) (hosts, others []Replica) {
	f.Helper()
	f.Eventually("the members are complete", func() bool {
		members := replicas[0].Status().Members
		hosts, others = nil, slices.Clone(replicas)
		for _, m := range members {
			hosting := func(r Replica) bool { return r.ID == m.Host && r.Addr == m.Addr }
			if i := slices.IndexFunc(replicas, hosting); i >= 0 && m.Up && m.Voting {
				hosts, others = append(hosts, replicas[i]), slices.DeleteFunc(others, hosting)
			}
		}
		differs := func(r Replica) bool {
			s := r.Status()
			return !s.Ready || !slices.Equal(s.Members, members)
		}
		return len(hosts) == min(len(replicas), fleet.Size) && len(members) == len(hosts) &&
			!slices.ContainsFunc(replicas, differs)
	})
	return hosts, others
}

// Nodes returns the replicas as the harness's other helpers take them.
func Nodes(replicas ...Replica) (nodes []*Node) {
	for _, r := range replicas {
		nodes = append(nodes, r.Node)
	}
	return nodes
}
