package changroberts_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/changroberts"
	"github.com/peerlock/peerlock/algorithms/internal/script"
)

// The worst case for one starter, which is the winner's successor.
func TestTheWorstCase(t *testing.T) {
	e := script.NewElection(t, changroberts.Method, 4)
	e.Start(0)
	e.Expect(`
		0 -> 1 ELECTION [0]   # N-1 to reach the winner, each replacing the last
		1 -> 2 ELECTION [1]
		2 -> 3 ELECTION [2]

		3 -> 0 ELECTION [3]   # N for its number to come back
		0 -> 1 ELECTION [3]
		1 -> 2 ELECTION [3]
		2 -> 3 ELECTION [3]

		3 -> 0 ELECTED [3]    # N to say so
		0 -> 1 ELECTED [3]
		1 -> 2 ELECTED [3]
		2 -> 3 ELECTED [3]
	`)
	e.ExpectWinner(3)
}

func TestOneStarterCostsAtMost3NMinus1(t *testing.T) {
	for _, n := range []int{2, 3, 5, 8, 9, 64} {
		for starter := range n {
			e := script.NewElection(t, changroberts.Method, n)
			e.Start(starter)
			if got, want := len(e.Run()), 3*n-1-starter; got != want {
				t.Errorf("of %d, %d starts: %d messages, want %d", n, starter, got, want)
			}
			e.ExpectWinner(n - 1)
		}
	}
}

func TestAParticipantDropsASmallerNumber(t *testing.T) {
	e := script.NewElection(t, changroberts.Method, 4, 3)
	e.Start(0, 1)
	e.Expect(`
		0 -> 1 ELECTION [0]   # dropped
		1 -> 2 ELECTION [1]   # replaced
		2 -> 0 ELECTION [2]   # 3 is down, and skipped
		0 -> 1 ELECTION [2]
		1 -> 2 ELECTION [2]
		2 -> 0 ELECTED [2]
		0 -> 1 ELECTED [2]
		1 -> 2 ELECTED [2]
	`)
	e.ExpectWinner(2)
}
