// Package peer names the processes of a cluster and counts their majorities. Every
// protocol speaks in these terms.
package peer

import (
	"slices"
	"time"
)

// An Incarnation names one process, from its start to its exit. It is random.
type Incarnation uint64

// A StoreID names one member's durable state. It is random, so that an empty store
// can't pass for the one that it replaces. A client has none, which is 0.
type StoreID uint64

// A Process is a running node.
type Process struct {
	Incarnation Incarnation
	Store       StoreID
}

// Time is a reading of one process's clock: the time since it started. Readings of
// different processes are never compared.
type Time = time.Duration

// Voters are the stores that have a vote. A vote belongs to a store and not to a
// name, because only the store remembers how it was used.
type Voters []StoreID

// Has reports whether s has a vote.
func (v Voters) Has(s StoreID) bool { return slices.Contains(v, s) }

// Majority reports whether more than half of the voters pass the test.
func (v Voters) Majority(test func(StoreID) bool) bool {
	passed := 0
	for _, s := range v {
		if test(s) {
			passed++
		}
	}
	return 2*passed > len(v)
}
