package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/test/sim"
)

const (
	name       = "invoice/42"
	apartTitle = "Locks: what is not counted above, idle / saturated"
)

var errStalled = errors.New("the lock was not granted")

// textbook has the messages for each entry, and the delays before an uncontended
// one. The books count a message sent to each of several nodes as that many delays.
var textbook = map[peerlock.Algorithm]struct{ idle, saturated, delays string }{
	peerlock.Lin:            {"3n", "3nk", "2n"},
	peerlock.Centralized:    {"3", "3", "2"},
	peerlock.RicartAgrawala: {"2(n-1)", "2(n-1)", "2(n-1)"},
	peerlock.TokenRing:      {"1 to ∞", "1", "0 to n-1"},
}

// A cost is what some entries took.
type cost struct {
	traffic
	pulse     float64 // heartbeats a second
	waits     []int   // message delays from each call to its entry
	handovers []int   // and from each exit to the next entry, when saturated
}

func (c cost) perEntry(count int) float64 { return float64(count) / float64(len(c.waits)) }

func spanOf(counts []int) span { return span{slices.Min(counts), slices.Max(counts)} }

// lockers returns a cluster of n members, and n nodes to lock from. Those are
// clients where the algorithm allows, since a coordinator's messages to itself
// would never reach the wire.
func lockers(a peerlock.Algorithm, n int) (*sim.World, []*sim.Node) {
	w := newWorld(n, view.Settings{Algorithm: a.String(), Replicas: n})
	if catalog.Backends[a].Clients {
		for range n {
			w.NewClient()
		}
	}
	settle(w)
	return w, w.Nodes[len(w.Nodes)-n:]
}

// idle has each node lock and unlock in turn, in a cluster that has gone quiet.
func idle(a peerlock.Algorithm, n int) (cost, error) {
	w, nodes := lockers(a, n)
	var c cost
	sent, start := meter(w), w.Now()
	for _, node := range nodes {
		call := node.Lock(name)
		if !w.Until(ttl, call.Held) {
			return c, cmp.Or(w.Err(), errStalled)
		}
		c.waits = append(c.waits, int((call.Acquired-call.Started)/delay))
		call.Unlock()
		w.Run(call.Started + ttl - w.Now())
	}
	c.traffic, c.pulse = *sent, float64(sent.heartbeats)/(w.Now()-start).Seconds()
	return c, w.Err()
}

// saturated has every node ask again as soon as it has unlocked. It counts whole
// rounds of the steady state, for a little over a heartbeat.
func saturated(a peerlock.Algorithm, n int) (cost, error) {
	w, nodes := lockers(a, n)
	var c cost
	var exited time.Duration
	var lock func(*sim.Node)
	lock = func(node *sim.Node) {
		call := node.Lock(name)
		call.Decided = func() {
			if call.Held() {
				c.waits = append(c.waits, int((call.Acquired-call.Started)/delay))
				c.handovers = append(c.handovers, int((call.Acquired-exited)/delay))
				exited = w.Now()
				call.Unlock()
				lock(node)
			}
		}
	}
	for _, node := range nodes {
		lock(node)
	}
	for range 2 { // the first time warms up
		c = cost{}
		sent, beat := meter(w), lease.Heartbeat(ttl)
		w.Run(beat)
		c.pulse = float64(sent.heartbeats) / beat.Seconds()
		rounds := len(c.waits)/n + 1
		if !w.Until(ttl, func() bool { return len(c.waits) == rounds*n }) {
			return c, cmp.Or(w.Err(), errStalled)
		}
		c.traffic = *sent
	}
	return c, nil
}

func lockTables(algorithms []peerlock.Algorithm, sizes []int) ([]table, error) {
	quiet := table{title: "Locks, idle: one caller at a time",
		legend: `messages: on the wire, for one entry and exit, on average over the callers
delays:   message delays from the call to the entry. Messages to several nodes
          travel together here; the textbook counts them one after another.
Under lin and centralized the callers are clients, since a member's messages to
itself never reach the wire. Under lin, all n members coordinate the name, and a
caller asks only a majority unless it has to wait.`}
	busy := table{title: "Locks, saturated: n callers, each asking again as it unlocks",
		legend: `handover: message delays from one exit to the next entry
k:        attempts. Lin's requests queue here, so there is only one.`}
	apart := table{title: apartTitle, legend: `to itself:  messages for each entry that stay inside a node
acks:       packets for each entry that only acknowledge; others ride along
heartbeats: pings and answers a second, from all members and clients, at a TTL
            of 5 s`}
	quiet.add("algorithm", "n", "messages", "textbook", "delays", "textbook")
	busy.add("algorithm", "n", "messages", "textbook", "delays", "handover")
	apart.add("algorithm", "n", "to itself", "acks", "heartbeats")

	for _, a := range algorithms {
		for _, n := range sizes {
			i, idleErr := idle(a, n)
			s, busyErr := saturated(a, n)
			if err := cmp.Or(idleErr, busyErr); err != nil {
				return nil, fmt.Errorf("%v with %d nodes: %w", a, n, err)
			}
			both := func(f func(cost) float64) string { return number(f(i)) + " / " + number(f(s)) }
			book, size := textbook[a], strconv.Itoa(n)
			quiet.add(a.String(), size, number(i.perEntry(i.lock)), book.idle, spanOf(i.waits).String(), book.delays)
			busy.add(a.String(), size, number(s.perEntry(s.lock)), book.saturated,
				spanOf(s.waits).String(), spanOf(s.handovers).String())
			apart.add(a.String(), size,
				both(func(c cost) float64 { return c.perEntry(c.local) }),
				both(func(c cost) float64 { return c.perEntry(c.acks) }),
				both(func(c cost) float64 { return c.pulse }))
		}
	}
	return []table{quiet, busy, apart}, nil
}
