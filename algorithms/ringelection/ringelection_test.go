package ringelection_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/internal/script"
	"github.com/peerlock/peerlock/algorithms/ringelection"
)

// coordinatorLaps is how the textbook's case ends under either method. Each
// message names its starter, then the winner.
const coordinatorLaps = `
	2 -> 3 COORDINATOR [2 6]
	5 -> 6 COORDINATOR [5 6]
	3 -> 4 COORDINATOR [2 6]
	6 -> 0 COORDINATOR [5 6]
	4 -> 5 COORDINATOR [2 6]
	0 -> 1 COORDINATOR [5 6]
	5 -> 6 COORDINATOR [2 6]
	1 -> 2 COORDINATOR [5 6]
	6 -> 0 COORDINATOR [2 6]
	2 -> 3 COORDINATOR [5 6]
	0 -> 1 COORDINATOR [2 6]
	3 -> 4 COORDINATOR [5 6]
	1 -> 2 COORDINATOR [2 6]
	4 -> 5 COORDINATOR [5 6]
`

// The textbook's case: of 0 to 7, 7 is down, and 2 and 5 start together.
func TestRingCollectsEveryNumber(t *testing.T) {
	e := script.NewElection(t, ringelection.Method, 8, 7)
	e.Start(2, 5)
	e.Expect(`
		2 -> 3 ELECTION [2]
		5 -> 6 ELECTION [5]
		3 -> 4 ELECTION [2 3]
		6 -> 0 ELECTION [5 6]   # 7 is skipped
		4 -> 5 ELECTION [2 3 4]
		0 -> 1 ELECTION [5 6 0]
		5 -> 6 ELECTION [2 3 4 5]
		1 -> 2 ELECTION [5 6 0 1]
		6 -> 0 ELECTION [2 3 4 5 6]
		2 -> 3 ELECTION [5 6 0 1 2]
		0 -> 1 ELECTION [2 3 4 5 6 0]
		3 -> 4 ELECTION [5 6 0 1 2 3]
		1 -> 2 ELECTION [2 3 4 5 6 0 1]   # both lists are back
		4 -> 5 ELECTION [5 6 0 1 2 3 4]
	` + coordinatorLaps)
	e.ExpectWinner(6)
}

// The same case. A message names its starter, then the highest so far.
func TestRingMaxCarriesOnlyTheHighest(t *testing.T) {
	e := script.NewElection(t, ringelection.MaxMethod, 8, 7)
	e.Start(2, 5)
	e.Expect(`
		2 -> 3 ELECTION [2]
		5 -> 6 ELECTION [5]
		3 -> 4 ELECTION [2 3]
		6 -> 0 ELECTION [5 6]
		4 -> 5 ELECTION [2 4]
		0 -> 1 ELECTION [5 6]
		5 -> 6 ELECTION [2 5]
		1 -> 2 ELECTION [5 6]
		6 -> 0 ELECTION [2 6]
		2 -> 3 ELECTION [5 6]
		0 -> 1 ELECTION [2 6]
		3 -> 4 ELECTION [5 6]
		1 -> 2 ELECTION [2 6]
		4 -> 5 ELECTION [5 6]
	` + coordinatorLaps)
	e.ExpectWinner(6)
}
