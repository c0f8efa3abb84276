// Package catalog lists the algorithms that this release has.
package catalog

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/algorithms/bully"
	"github.com/peerlock/peerlock/algorithms/centralized"
	"github.com/peerlock/peerlock/algorithms/changroberts"
	"github.com/peerlock/peerlock/algorithms/lin"
	"github.com/peerlock/peerlock/algorithms/ricartagrawala"
	"github.com/peerlock/peerlock/algorithms/ringelection"
	"github.com/peerlock/peerlock/algorithms/tokenring"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/ring"
)

// Backends lists the lock algorithms, in the order of their public constants.
var Backends = []alg.Backend{
	lin.Backend,
	centralized.Backend,
	ricartagrawala.Backend,
	tokenring.Backend,
}

// Elections lists the elections, in the order of their public constants.
var Elections = []alg.ElectionMethod{
	bully.Method,
	ringelection.Method,
	ringelection.MaxMethod,
	changroberts.Method,
}

// Defaults are the settings of a cluster whose founders ask for no others.
var Defaults = view.Settings{
	Algorithm: Backends[0].Name, Election: Elections[0].Name,
	Replicas: 3, VirtualNodes: ring.DefaultVirtualNodes,
}

// Lookup returns the algorithms that the settings name, or nil for one that this
// release lacks.
func Lookup(s view.Settings) (backend *alg.Backend, method *alg.ElectionMethod) {
	for i := range Backends {
		if Backends[i].Name == s.Algorithm {
			backend = &Backends[i]
		}
	}
	for i := range Elections {
		if Elections[i].Name == s.Election {
			method = &Elections[i]
		}
	}
	return backend, method
}

// Seats picks the coordinators of a view.
func Seats(v *view.View) []alg.Seat {
	backend, _ := Lookup(v.Settings)
	if backend == nil {
		return nil // the node is stopping
	}
	return backend.Seats(v.Peers())
}
