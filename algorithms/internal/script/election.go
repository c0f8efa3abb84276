package script

import (
	"fmt"
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
)

// An Election is one election among processes, of which some are down.
type Election struct {
	network
	voters []*voter // nil for one that is down
}

// NewElection returns an election that nobody has called yet.
func NewElection(t *testing.T, method alg.ElectionMethod, size int, down ...int) *Election {
	e := &Election{network: network{t: t}, voters: make([]*voter, size)}
	for p := range size {
		if !slices.Contains(down, p) {
			v := &voter{election: e, number: p}
			v.elector, e.voters[p] = method.New(v), v
		}
	}
	return e
}

// Start has some processes call the election at the same moment.
func (e *Election) Start(starters ...int) {
	for _, p := range starters {
		e.voters[p].elector.Start()
	}
}

// ExpectWinner fails the test unless every live process has chosen winner, and
// never another.
func (e *Election) ExpectWinner(winner int) {
	e.t.Helper()
	for p, v := range e.voters {
		if v != nil && !slices.Equal(slices.Compact(v.chosen), []int{winner}) {
			e.t.Fatalf("%d chose %v, want %d", p, v.chosen, winner)
		}
	}
}

// A voter implements algorithms.Assembly.
type voter struct {
	election *Election
	number   int
	elector  alg.Elector
	chosen   []int
}

func (v *voter) Self() int         { return v.number }
func (v *voter) Size() int         { return len(v.election.voters) }
func (v *voter) Decide(winner int) { v.chosen = append(v.chosen, winner) }

func (v *voter) Send(to int, m alg.Message) bool {
	peer := v.election.voters[to]
	if peer == nil {
		return false
	}
	text := m.Kind.String()
	if len(m.Candidates) > 0 {
		text += fmt.Sprint(" ", m.Candidates)
	}
	v.election.post(v.number, to, text, func() { peer.elector.Receive(v.number, m) })
	return true
}
