package bully_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/bully"
	"github.com/peerlock/peerlock/algorithms/internal/script"
)

// The textbook's case: of 0 to 7, 7 is down and 4 starts.
func TestTheHighestLiveProcessWins(t *testing.T) {
	e := script.NewElection(t, bully.Method, 8, 7)
	e.Start(4)
	e.Expect(`
		4 -> 5 ELECTION [4]
		4 -> 6 ELECTION [4]
		5 -> 4 OK
		5 -> 6 ELECTION [5]
		6 -> 4 OK
		6 -> 0 COORDINATOR [6]   # 7 is known to be down, so 6 needs no timeout
		6 -> 1 COORDINATOR [6]
		6 -> 2 COORDINATOR [6]
		6 -> 3 COORDINATOR [6]
		6 -> 4 COORDINATOR [6]
		6 -> 5 COORDINATOR [6]
		6 -> 5 OK
	`)
	e.ExpectWinner(6)

	e = script.NewElection(t, bully.Method, 8) // 7 returns, which starts a new election
	e.Start(7)
	e.Expect(`
		7 -> 0 COORDINATOR [7]
		7 -> 1 COORDINATOR [7]
		7 -> 2 COORDINATOR [7]
		7 -> 3 COORDINATOR [7]
		7 -> 4 COORDINATOR [7]
		7 -> 5 COORDINATOR [7]
		7 -> 6 COORDINATOR [7]
	`)
	e.ExpectWinner(7)
}

func TestSimultaneousStartersEachChallengeOnce(t *testing.T) {
	e := script.NewElection(t, bully.Method, 3)
	e.Start(0, 1)
	e.Expect(`
		0 -> 1 ELECTION [0]
		0 -> 2 ELECTION [0]
		1 -> 2 ELECTION [1]
		1 -> 0 OK
		2 -> 0 OK
		2 -> 0 COORDINATOR [2]
		2 -> 1 COORDINATOR [2]
		2 -> 1 OK
	`)
	e.ExpectWinner(2)
}
