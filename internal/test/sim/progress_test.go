package sim

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func (s script) clientWithTTL(ttl time.Duration) *Node {
	n := s.NewClient()
	n.Crash()
	n.TTL = ttl
	n.Start()
	s.Settle()
	return n
}

// Members pace themselves by the shortest lease, which may be little more than a
// round trip or a commit.
func TestAShortLeaseDoesNotStopEvictions(t *testing.T) {
	for name, slow := range map[string]func(script){
		"network": func(s script) { s.Delay = 22 * time.Millisecond },
		"disks":   func(s script) { s.DiskDelay = 300 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			s, m := newScript(t, "lin", 3)
			x := s.clientWithTTL(view.MinTTL)
			s.hold(x, "n")
			slow(s)
			x.Kill()
			s.hold(m[0], "n")
		})
	}
}

func TestARemovalCountsNoFailedDiskAsLive(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[2].FailDisk()
	s.client()
	o := m[0].Admin(membership.Remove, m[1])
	s.await("a refusal", func() bool { return o.Err != nil })
	s.hold(m[2], "n")
}

func TestAClientEvictsOneThatJoinedAfterIt(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	x, y := s.client(), s.client()
	held := s.hold(y, "n")
	s.admin(x, membership.Evict, y)
	s.expect("the lock is lost", held.Ended)
}

func TestARunningNodeIsEvictedInATenthOfItsTTL(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x := s.clientWithTTL(10 * s.TTL)
	s.hold(x, "n")
	start := s.Now()
	s.admin(m[0], membership.Evict, x)
	s.expect("it had that long to stop", s.Now()-start >= s.TTL)
}

func TestAMemberIsAddedWhateverTheTTLs(t *testing.T) {
	for i := range 10 {
		s, _ := newScriptFor(t, Config{Members: 3, TTL: view.MinTTL})
		x, d := s.clientWithTTL(time.Minute), s.NewMember()
		d.TTL = time.Minute
		d.Start()
		s.Run(time.Second + time.Duration(i)*17*time.Millisecond)
		s.admin(x, membership.Add, d)
	}
}

// The last member to close has nobody to tell, so it tells them at its next start.
func TestACleanRestartOfAllLeavesNoSessionBehind(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	for _, n := range m {
		n.Close()
		s.Run(s.TTL / 4)
	}
	m[2].Start()
	m[2].Close()
	s.Run(s.TTL / 4)
	for _, n := range m {
		n.Start()
	}
	s.Run(s.TTL / 16)
	s.expect("only the new sessions", len(s.View().Sessions) == len(m))
	s.Run(s.TTL)
	s.expectHeld(s.lockMany(m[0]), true)
}

func TestADeadCoordinatorCostsNoMemoryForEachLock(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[2].Close()
	s.Run(s.TTL)
	m[2].TTL = time.Hour
	m[2].Start()
	s.Settle()
	m[2].Pause(time.Minute)
	s.drop(func(_, to *Node, _ *wire.Envelope) bool { return to == m[2] })
	s.Delay = 2 * time.Millisecond // so that every request goes on to the third coordinator
	const locks = 10_000
	before := heap()
	for i := range locks {
		s.hold(m[0], "abcd"[i%4:]).Unlock() // too seldom for a claim to be kept
	}
	s.expect("under 50 bytes for each", heap()-before < 50*locks)
	runtime.KeepAlive(s)

	s.Intercept = nil
	s.Run(time.Minute)
	s.await("it catches up, and is left with nothing", func() bool { return !m[2].remembers() })
}

func TestTryLockGivesUpWhenNoMajorityCanStore(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[1].FailDisk()
	m[2].StallDisk(time.Hour)
	try := m[0].Call(alg.Request{Name: "n", Try: true})
	s.await("ErrNoQuorum", func() bool { return errors.Is(try.Err, errs.ErrNoQuorum) })
	s.expect("it says why", strings.Contains(try.Err.Error(), "disk"))
}

func TestReadersOfOneNodeShareRequests(t *testing.T) {
	s, m := newScript(t, "centralized", 1)
	x, writer := s.client(), s.hold(m[0], "n")
	open, most := 0, 0
	s.OnMessage = func(from, _ *Node, msg alg.Message) {
		if from == x {
			open += map[alg.Kind]int{alg.Ask: 1, alg.Release: -1}[msg.Kind]
			most = max(most, open)
		}
	}
	var readers []*Call
	for i := range 500 {
		readers = append(readers, x.Call(alg.Request{Name: "n", Shared: true}))
		s.Run(s.Delay)
		if i == 250 {
			writer.Unlock()
		}
	}
	s.Run(s.TTL / 16)
	s.expectHeld(readers, true)
	s.expect("at most two requests at a time", most == 2)
}

// Proposers back off for longer and longer while no view can be chosen.
func TestALongOutageLeavesNoLongBackOff(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	m[0].FailDisk()
	m[1].FailDisk()
	m[2].Lock("fails")
	s.Run(10 * time.Minute)
	for _, n := range m[:2] {
		n.Kill()
		n.Start()
	}
	s.hold(m[2], "n")
}

func TestClientsWithOneIDGetOneSessionAndBlockNobody(t *testing.T) {
	s, m := newScript(t, "lin", 3)
	for range 300 {
		n := &Node{ID: "same", Client: true, TTL: s.TTL, w: s.World}
		s.Nodes = append(s.Nodes, n)
		n.Start()
	}
	s.Run(s.TTL / 2)
	s.expect("one has joined", len(s.View().Sessions) == len(m)+1)
	refused := 0
	for _, n := range s.Nodes[len(m):] {
		if strings.Contains(n.proc.Problem(), `the ID "same" is in use`) {
			refused++
		}
	}
	s.expect("the rest are told why not", refused == 299)
	s.hold(s.NewClient(), "n")
}

func TestASessionThatTakesNoMessagesIsEvicted(t *testing.T) {
	s, m := newScript(t, "centralized", 3)
	x := s.client()
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == x && e.Data != nil })
	x.Lock("n") // its grant never arrives
	s.Run(s.TTL)
	rival := m[0].Lock("n")
	s.Run(6 * s.TTL)
	s.expect("it is given time", !rival.Held())
	s.await("and then evicted", rival.Held)
}

func TestADiskThatStaysSlowCausesOneHandover(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 5})
	var stall func()
	slow := true
	stall = func() {
		if slow {
			m[4].StallDisk(2 * s.TTL)
			s.After(s.TTL/8, stall)
		}
	}
	stall()
	s.lockMany(m[4]) // which always asks itself
	s.Run(3 * s.TTL)
	epoch := s.View().Epoch
	s.Run(10 * s.TTL)
	s.expect("no further handover", s.View().Epoch == epoch)
	slow = false
	s.Run(2 * s.TTL)
	s.await("it coordinates again", func() bool { return s.View().Epoch > epoch })
}

// x has more than a packet to declare. It misses a view that only adds a client, and
// the one acknowledgement that carries it.
func TestAClientAsksForTheViewOfAMessageThatItPostponed(t *testing.T) {
	s, m := newScriptFor(t, Config{Members: 1, Packet: 4})
	a, x := m[0], s.client()
	held := s.lockMany(x)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool { return between(e, x, a) })
	a.Kill()
	a.Start()
	s.Settle()
	y := s.client()
	s.Run(s.TTL / 4)
	lost := false
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		lost = lost || between(e, a, x)
		return between(e, a, x)
	})
	s.await("an acknowledgement is lost", func() bool { return lost })
	s.Intercept = nil
	held[0].Unlock()
	s.hold(y, held[0].request.Name)
}
