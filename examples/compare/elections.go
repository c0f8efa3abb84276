package main

import (
	"fmt"
	"strconv"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/view"
)

// allStart is each election's cost when all n processes start it, as members do.
var allStart = map[peerlock.Election]string{
	peerlock.Bully:        "n²-1",
	peerlock.Ring:         "2n²",
	peerlock.RingMax:      "2n²",
	peerlock.ChangRoberts: "3n-1",
}

// elect counts the messages with which n members replace a leader that crashed.
func elect(e peerlock.Election, n int) (int, error) {
	w := newWorld(n+1, view.Settings{Election: e.String()})
	settle(w)
	sent := meter(w)
	w.Nodes[n].Crash()
	settle(w)
	return sent.election, w.Err()
}

func electionTable(elections []peerlock.Election, sizes []int) (table, error) {
	t := table{
		title:  "Elections: the leader crashes, and n members are left",
		legend: "Every member learns of the crash from the same view, so all n start at once.",
	}
	t.add("election", "n", "messages", "formula")
	for _, e := range elections {
		for _, n := range sizes {
			messages, err := elect(e, n)
			if err != nil {
				return t, fmt.Errorf("%v with %d nodes: %w", e, n, err)
			}
			t.add(e.String(), strconv.Itoa(n), strconv.Itoa(messages), allStart[e])
		}
	}
	return t, nil
}
