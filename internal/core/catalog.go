package core

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/algorithms/bully"
	"github.com/peerlock/peerlock/algorithms/centralized"
	"github.com/peerlock/peerlock/algorithms/changroberts"
	"github.com/peerlock/peerlock/algorithms/lin"
	"github.com/peerlock/peerlock/algorithms/ricartagrawala"
	"github.com/peerlock/peerlock/algorithms/ringelection"
	"github.com/peerlock/peerlock/algorithms/tokenring"
	"github.com/peerlock/peerlock/internal/group"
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

// lookUp returns the algorithms that the settings name, or nil for one that this
// release lacks.
func lookUp(s group.Settings) (backend *alg.Backend, method *alg.ElectionMethod) {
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

func seats(v *group.View) []alg.Seat {
	backend, _ := lookUp(v.Settings)
	if backend == nil {
		return nil // the node is stopping
	}
	return backend.Seats(v.Peers())
}
