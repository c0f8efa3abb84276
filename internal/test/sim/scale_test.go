package sim

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/ring"
)

var scale = flag.Bool("scale", false, "measure 15 members with up to 2,000 clients")

// TestManyClients checks that clients which join, leave and die delay nobody's
// locks. Time is simulated: a message takes 0.25 ms, a commit 0.5 to 1 ms, and
// computing takes none.
func TestManyClients(t *testing.T) {
	members, sizes := 5, []int{40}
	if *scale {
		members, sizes = 15, []int{250, 500, 1000, 2000}
	}
	t.Log("| Algorithm | Clients | Lock p50 | p99 | Longest | Idle bytes/s per client | " +
		"The same under churn | Sent per member under churn | Heap per client |")
	t.Log("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, algorithm := range coordinated {
		for _, clients := range sizes {
			measureClients(t, algorithm, members, clients)
		}
	}
}

func measureClients(t *testing.T, algorithm string, members, size int) {
	s, m := newScriptFor(t, Config{
		Members: members, TTL: 5 * time.Second, Wire: true,
		Settings: view.Settings{Algorithm: algorithm, VirtualNodes: ring.DefaultVirtualNodes},
	})
	s.Delay = 250 * time.Microsecond
	before := heap()
	var clients []*Node
	for range size {
		clients = append(clients, s.NewClient())
		s.Run(time.Millisecond)
	}
	s.Settle()
	s.Run(s.TTL)
	clear(s.views) // the checker's, not the product's
	perClient := (heap() - before) / size

	steady, churning := clients[:size/2], clients[size/2:]
	const window = 10 * time.Second
	rate := func(nodes []*Node, count func(*Node) int) func() int {
		total := func() (sum int) {
			for _, n := range nodes {
				sum += count(n)
			}
			return sum
		}
		start := total()
		return func() int { return (total() - start) / len(nodes) / int(window/time.Second) }
	}
	both := func(n *Node) int { return n.BytesSent + n.BytesReceived }
	idleRate := rate(steady, both)
	s.Run(window)
	idle := idleRate()

	// Each second 10 clients leave or die, 10 join, and 100 locks are taken.
	lockers, bystanders := steady[:len(steady)/2], steady[len(steady)/2:]
	churnRate, memberRate := rate(bystanders, both), rate(m, func(n *Node) int { return n.BytesSent })
	var calls []*Call
	for i := range int(window / (10 * time.Millisecond)) {
		if i%10 == 0 {
			pick(s.World, churning[0].Close, churning[0].Crash)()
			churning = append(churning[1:], s.NewClient())
		}
		c := pick(s.World, lockers...).Lock(fmt.Sprint("name", i))
		c.Decided, calls = c.Unlock, append(calls, c)
		s.Run(10 * time.Millisecond)
	}
	var waits []time.Duration
	for _, c := range calls {
		s.expect("every lock is granted", c.Token != 0)
		waits = append(waits, (c.Acquired - c.Started).Round(10*time.Microsecond))
	}
	slices.Sort(waits)
	longest := waits[len(waits)-1]
	t.Logf("| %s | %d | %v | %v | %v | %d | %d | %d KB/s | %d KB |",
		algorithm, size, waits[len(waits)/2], waits[len(waits)*99/100], longest, idle,
		churnRate(), memberRate()/1000, perClient/1000)
	s.expect("no lock waits for more than a few round trips and commits", longest < 5*time.Millisecond)
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
