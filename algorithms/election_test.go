package algorithms_test

import (
	"fmt"
	"math/bits"
	"testing"

	"github.com/peerlock/peerlock/algorithms/internal/script"
	"github.com/peerlock/peerlock/internal/base/catalog"
)

// Every set of live processes among five, with every set of starters among those.
func TestSimultaneousStartersAgreeOnTheHighest(t *testing.T) {
	const size, everyone = 5, 1<<5 - 1
	list := func(set uint) (processes []int) {
		for p := range size {
			if set&(1<<p) != 0 {
				processes = append(processes, p)
			}
		}
		return processes
	}
	for _, method := range catalog.Elections {
		for live := uint(1); live <= everyone; live++ {
			for starters := live; starters != 0; starters = (starters - 1) & live {
				t.Run(fmt.Sprintf("%s/live=%05b/starters=%05b", method.Name, live, starters), func(t *testing.T) {
					e := script.NewElection(t, method, size, list(everyone&^live)...)
					e.Start(list(starters)...)
					e.Run()
					e.ExpectWinner(bits.Len(live) - 1)
				})
			}
		}
	}
}
