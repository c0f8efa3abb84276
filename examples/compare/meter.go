package main

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/test/sim"
)

// Every envelope takes one delay and nothing else takes any time, so a wait can
// be read as a number of message delays.
const (
	delay = time.Millisecond
	ttl   = 5 * time.Second // the library's default
)

func newWorld(members int, settings view.Settings) *sim.World {
	w := sim.New(sim.Config{Members: members, Settings: settings, TTL: ttl})
	w.Delay, w.DiskDelay = delay, 0
	return w
}

// settle waits until the cluster has formed, and the last of that has been said.
func settle(w *sim.World) {
	w.Settle()
	w.Run(ttl)
}

// traffic counts what the nodes of a world send.
type traffic struct {
	lock, election int // messages on the wire
	local          int // lock messages that a node addresses to itself
	acks           int // packets that only acknowledge
	heartbeats     int // pings, and their answers
}

// meter starts counting.
func meter(w *sim.World) *traffic {
	t := new(traffic)
	w.OnMessage = func(from, to *sim.Node, m alg.Message) {
		if from == to && m.Kind.ForMutex() {
			t.local++
		}
	}
	w.Intercept = func(_, _ *sim.Node, e *wire.Envelope) time.Duration {
		if e.Ping != nil || e.Pong != nil {
			t.heartbeats++
		} else if e.Data != nil {
			t.countPacket(e)
		}
		return 0
	}
	return t
}

func (t *traffic) countPacket(e *wire.Envelope) {
	messages := sim.Messages(e)
	if len(messages) == 0 {
		t.acks++
	}
	for _, m := range messages {
		if kind := m.Algorithm.Kind; kind.ForMutex() {
			t.lock++
		} else if kind.ForElection() {
			t.election++
		}
	}
}
