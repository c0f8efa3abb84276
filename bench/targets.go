package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// value returns a figure of one system at its largest size, or NaN.
func (rs results) value(part, system, column string) float64 {
	for _, t := range slices.Backward(rs.measured(part)) {
		if t.system.name == system {
			return t.value(column)
		}
	}
	return math.NaN()
}

// best returns the highest figure among a peer's set-ups, or NaN.
func (rs results) best(part, kind, column string) float64 {
	trials := rs.measured(part).where(func(t *trial) bool { return t.system.kind == kind })
	if len(trials) == 0 {
		return math.NaN()
	}
	return most(trials, func(t *trial) float64 { return t.value(column) })
}

// growth returns a figure at the largest size over that at the smallest, or NaN.
func (rs results) growth(part, system, column string) float64 {
	trials := rs.measured(part).where(func(t *trial) bool { return t.system.name == system })
	if len(trials) < 2 {
		return math.NaN()
	}
	return trials[len(trials)-1].value(column) / trials[0].value(column)
}

// A scorecard is the lines of the table of targets.
type scorecard [][]string

// add leaves out a target that wasn't measured.
func (s *scorecard) add(system, what string, got float64, target string, met bool) {
	if !math.IsNaN(got) {
		verdict := "**missed**"
		if met {
			verdict = "met"
		}
		*s = append(*s, []string{system, what, format(got), target, verdict})
	}
}

func (s *scorecard) atLeast(system, what string, got, want float64) {
	s.add(system, what, got, "≥ "+format(want), got >= want)
}

func (s *scorecard) atMost(system, what string, got, want float64) {
	s.add(system, what, got, "≤ "+format(want), got <= want)
}

func printTargets(out io.Writer, cfg config, rs results) {
	head := []string{"", "Figure", "Measured", "Target", ""}
	printTable(out, "Speed and failure targets", "Each ratio is against the better of that peer's set-ups.",
		2, head, speedTargets(cfg, rs))
	printTable(out, "Targets for the other calls", "A round trip takes 1 ms longer.", 2, head, callTargets(rs))
	printTable(out, "Growth targets", "Growth is the figure at the largest size over that at the smallest.",
		2, head, growthTargets(rs))

	trip := rs.value("floor", echo.name, colP50)
	var lines [][]string
	distance := func(part, system, what string) {
		if got := rs.value(part, system, colP50); !math.IsNaN(got / trip) {
			lines = append(lines, []string{system, what, format(got / trip)})
		}
	}
	distance("new", "lin", "a new name")
	distance("same", "lin", "one name")
	distance("same", "centralized", "one name")
	printTable(out, "Distance from the floor", "One caller's median wait, over a bare round trip.",
		2, []string{"", "Lock", "Ratio"}, lines)
}

// tlsShare is how much of a target for speed a cluster with a secret must reach.
const tlsShare = 0.8

func speedTargets(cfg config, rs results) (s scorecard) {
	const (
		lin      = "lin lin/client"
		everyLin = lin + " lin/tls"
	)
	for _, t := range []struct {
		systems, part, what, column string
		peer, peersPart             string
		times                       float64
	}{
		{everyLin, "new", "One caller, new names", colPairs, "redsync", "new", 2.3},
		{everyLin, "new", "One caller, new names", colPairs, "etcd", "new", 15},
		{everyLin, "same", "One caller, one name", colPairs, "postgres", "same", 30},
		{everyLin, "rlock", "Three readers, one name", colPairs, "postgres", "same", 30},
		{everyLin, "new64", "64 callers", colPairs, "redsync", "new64", 9},
		{everyLin, "new64", "64 callers", colPairs, "postgres", "new64", 2.7},
		{"centralized", "new64", "64 callers", colPairs, "postgres", "new64", 4},
		{everyLin, "hot", "Hot name", colHandoffs, "redsync", "hot", 8},
		{everyLin, "hot", "Hot name", colHandoffs, "postgres", "hot", 0.8},
	} {
		for system := range strings.FieldsSeq(t.systems) {
			want := t.times
			if strings.HasSuffix(system, "/tls") {
				want *= tlsShare
			}
			ratio := rs.value(t.part, system, t.column) / rs.best(t.peersPart, t.peer, t.column)
			s.atLeast(system, t.what+": "+t.column+", times "+t.peer, ratio, want)
		}
	}
	for system := range strings.FieldsSeq(lin) {
		s.atMost(system, "One caller, new names: "+colSyncs, rs.value("new", system, colSyncs), 0.01)
		s.atMost(system, "One caller, new names: "+colMessages, rs.value("new", system, colMessages), 6.1)
		s.atMost(system, "One caller, one name: "+colMessages, rs.value("same", system, colMessages), 0.01)
		s.atMost(system, "64 callers: "+colSyncs, rs.value("new64", system, colSyncs), 0.01)
		s.atMost(system, "Over a network: "+colTrips, rs.value("network", system, colTrips), 1.2)
	}
	for _, system := range []string{"lin", "centralized", "token-ring"} {
		s.atLeast(system, "Hot name: fairness", rs.value("hot", system, colFairness), 0.99)
	}
	stall := func(system string) float64 { return rs.value("stall", system, colStall) }
	s.atLeast("lin", "Coordinator killed: etcd's stall over this one", stall("etcd")/stall("lin"), 30)
	s.atMost("centralized", "Coordinator killed: stall in TTLs", stall("centralized")/1e3/cfg.ttl.Seconds(), 1.1)
	for _, system := range []string{"lin", "centralized"} {
		s.atMost(system, "Holder killed: free after, in TTLs", rs.value("holder", system, colFreeTTL), 1.1)
	}
	return s
}

func callTargets(rs results) (s scorecard) {
	for _, t := range rs.measured("far-lockall") {
		what := fmt.Sprintf("LockAll of %d names: ", t.size)
		if t.size <= 100 {
			s.atMost(t.system.name, what+colTrips, t.value(colTrips), 3)
		} else {
			s.atMost(t.system.name, what+"p50 ms", t.value(colP50)/1e3, 20)
		}
	}
	for _, t := range rs.measured("far-permit") {
		what := fmt.Sprintf("The last permit of %d: ", t.size)
		s.atMost(t.system.name, what+colTrips, t.value(colTrips), 5)
		s.atMost(t.system.name, what+colMessages, t.value(colMessages), 100)
	}
	for _, t := range rs.measured("far-permits") {
		s.atLeast(t.system.name, "64 callers on a semaphore: "+colPairs, t.value(colPairs), 10_000)
	}
	return s
}

func growthTargets(rs results) (s scorecard) {
	const (
		flat    = 1.5 // for CPU, which caches alone move that much
		exact   = 1.1 // for counts
		slackKB = 100 // a tenth of a byte for each of a million names
	)
	for _, sys := range systems {
		name := sys.name
		s.atMost(name, "Held names: growth of CPU per pair", rs.growth("held", name, colCPU), flat)
		s.atMost(name, "Held names: bytes each", rs.value("held", name, colPerName), 1000)
		s.atMost(name, "Held names: others' lost when a member dies", rs.value("upheaval", name, colLost), 0)
		s.atMost(name, "Waiting goroutines: growth of CPU per pair", rs.growth("waiters", name, colCPU), flat)
		gained := func(before, after string) float64 {
			return rs.value("once", name, after) - rs.value("once", name, before)
		}
		s.atMost(name, "Names used once: KB of heap gained", gained(colHeapBefore, colHeapAfter), slackKB)
		s.atMost(name, "Names used once: KB of file gained", gained(colFileBefore, colFileAfter), slackKB)
		s.atMost(name, "Names used once: votes left", rs.value("once", name, colVotes), 0)
		s.atMost(name, "Idle: % of a core", rs.value("idle", name, colIdle), 1)
		s.atMost(name, "Overload: locks lost", rs.value("overload", name, colLost), 0)
		if sys.client {
			s.atMost(name, "More members: growth of messages per lock", rs.growth("members", name, colMessages), exact)
			s.atMost(name, "Clients come and go: others' locks lost", rs.value("clients", name, colLost), 0)
		}
	}
	return s
}
