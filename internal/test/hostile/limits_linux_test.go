//go:build !race

package hostile

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/transport"
)

var (
	heavy  = flag.Bool("heavy", false, "also try the limits that take long to reach")
	capped = flag.Int("capped", 0, "be the child process, with this many MiB")
	filled = flag.String("filled", "", "as the child, take its own node past this `limit`")
)

// The limits as docs/operations.md gives them.
const (
	maxFrame       = 4 << 20
	maxHandshakes  = 1024
	maxConnections = 16_384
	maxClients     = 9_872
	maxLocks       = 2_097_152
	maxName        = 1024
	maxLabel       = 256
	maxParts       = 10_000 // names in a LockAll, and permits in a semaphore
	maxJobs        = 1024
	maxJobBytes    = 64 << 10
	maxFleetJobs   = 10_000 // under a registry
	maxShards      = 16_384
	maxEdges       = 65_536
	maxRoles       = 2_097_152
)

var limits = []struct {
	name  string
	heavy bool
	mib   int
	try   func(t *testing.T, addr string)         // from outside the child
	fill  func(t *testing.T, node *peerlock.Node) // or in it
}{
	{"frames", false, 384, tryFrames, nil},
	{"handshakes", false, 384, tryHandshakes, nil},
	{"connections", true, 768, tryConnections, nil},
	{"clients", true, 384, tryClients, nil},
	{"locks", true, 3072, nil, tryLocks},
	{"jobs", false, 384, nil, tryJobs},
	{"fleet-jobs", true, 384, nil, tryFleetJobs},
	{"shards", true, 384, nil, tryShards},
	{"names", false, 384, nil, tryLockAll},
	{"permits", false, 384, nil, tryPermits},
	{"labels", false, 384, nil, tryLabels},
	{"edges", true, 768, nil, tryEdges},
	{"roles", true, 3072, nil, tryRoles},
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			if limit.heavy && !*heavy {
				t.Skip("needs -heavy")
			}
			cmd := testproc.Self("capped", "-test.run=^TestCappedNode$", "-test.v",
				fmt.Sprint("-capped=", limit.mib), "-filled="+limit.name, fmt.Sprint("-heavy=", limit.heavy))
			cmd.Env = append(cmd.Env, "GOMAXPROCS=2") // each thread's stack counts towards the cap
			child := testproc.Start(t, cmd)
			child.Stdout.Await(t, "listening on ")
			if limit.try != nil {
				limit.try(t, child.Stdout.Await(t, "\n"))
			}
			must(t, child.Stdin.Close())
			if status := child.Wait(); status != 0 {
				t.Fatalf("the child's exit status is %d", status)
			}
			peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
			t.Logf("%speak resident memory: %d MiB, under a cap of %d", child.Stdout.String(), peak, limit.mib)
		})
	}
}

// TestCappedNode is the child. It holds a lock until its input ends.
func TestCappedNode(t *testing.T) {
	if *capped == 0 {
		t.Skip("TestLimits runs it")
	}
	size := uint64(*capped) << 20
	must(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: size, Max: size}))
	debug.SetMemoryLimit(int64(size) / 8 * 7) // or the collector would let the heap double, whatever the cap

	p := newPort(t)
	lease := patience / 12
	if *heavy {
		lease = patience / 2
	}
	node := startNode(t, lease, peerlock.WithID("a"), peerlock.WithPeers("a="+p.addr()), peerlock.WithTransport(p),
		peerlock.WithAlgorithm(peerlock.Centralized))
	held, err := node.Lock(bounded(t), heldName)
	must(t, err)
	defer func() { must(t, held.Unlock()) }()
	for _, limit := range limits {
		if limit.name == *filled && limit.fill != nil {
			limit.fill(t, node)
		}
	}
	fmt.Println("listening on", p.addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	must(t, err)
}

// timed reports how long a refusal took.
func timed(t *testing.T, refusal func()) {
	t.Helper()
	start := time.Now()
	refusal()
	t.Logf("refused in %v", time.Since(start).Round(time.Microsecond))
}

func tryFrames(t *testing.T, addr string) {
	w := greet(t, transport.TCP{}, addr, stranger)
	for range 100 { // more in all than the cap
		w.send(make([]byte, maxFrame))
	}
	w.ping(0, wire.Ping{TTL: ttl})
	for i := range uint64(200) { // a header alone must cost nothing
		_, err := greet(t, transport.TCP{}, addr, (i+1)<<32).Write(header(maxFrame))
		must(t, err)
	}
	timed(t, func() { w.refused(header(maxFrame + 1)) })
}

func tryHandshakes(t *testing.T, addr string) {
	oldest := dial(t, transport.TCP{}, addr)
	for range maxHandshakes - 1 {
		dial(t, transport.TCP{}, addr)
	}
	timed(t, func() {
		greet(t, transport.TCP{}, addr, stranger).ping(0, wire.Ping{TTL: ttl})
		// Were it still open, the node would answer this.
		_, _ = oldest.Write(hello(stranger << 1))
		if n, _ := oldest.Read(make([]byte, 1)); n > 0 {
			t.Error("the oldest handshake was not closed")
		}
	})
}

// spread dials from several loopback addresses, because the kernel's search for a
// free port crawls once half of one address's are taken.
type spread struct{ transport.TCP }

func (spread) Dial(ctx context.Context, addr string) (net.Conn, error) {
	from := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1+rand.N[byte](64))}
	return (&net.Dialer{LocalAddr: from}).DialContext(ctx, "tcp", addr)
}

func tryConnections(t *testing.T, addr string) {
	var open []rawConn
	for spoke := time.Now(); len(open) < maxConnections; {
		open = append(open, greet(t, spread{}, addr, uint64(len(open)+1)<<32))
		if time.Since(spoke) > 2*time.Second || len(open) == maxConnections {
			spoke = time.Now()
			for _, w := range open {
				w.send(nil) // a keep-alive
			}
		}
	}
	timed(t, func() {
		w := dial(t, transport.TCP{}, addr)
		_, _ = w.Write(hello(stranger)) // the refusal may come first
		if n, _ := w.Read(make([]byte, 1)); n > 0 {
			t.Error("a connection past the limit was answered")
		}
	})
	open[0].ping(0, wire.Ping{TTL: ttl})
}

// tryClients joins each client by hand, with a lease that needs no renewal.
func tryClients(t *testing.T, addr string) {
	var cluster uint64
	join := func(i uint64) {
		w := greet(t, spread{}, addr, i<<32)
		defer w.Close()
		join := membership.SessionRequest{Join: true}
		cluster = w.ping(cluster, wire.Ping{Node: fmt.Sprint("client-", i), TTL: time.Hour, Request: join}).Cluster
	}
	join(1)                                 // only learns which cluster it is
	for i := range uint64(maxClients - 2) { // the member's own session counts too
		join(i + 1)
	}
	start := func() *peerlock.Node {
		quiet := peerlock.WithLogger(slog.New(slog.DiscardHandler))
		return startNode(t, patience, peerlock.AsClient(), peerlock.WithPeers(addr), quiet)
	}
	must(t, start().Ready(bounded(t)))
	timed(t, func() {
		next := start()
		for limit := bounded(t); limit.Err() == nil; {
			moment, cancel := context.WithTimeout(limit, time.Millisecond)
			err := next.Ready(moment)
			if cancel(); err == nil {
				t.Fatal("a client past the limit has joined")
			} else if strings.Contains(err.Error(), "limit") {
				t.Log(err)
				return
			}
		}
		t.Error("Ready never named the limit")
	})
}

// tryLocks fills a node that holds one lock already.
func tryLocks(t *testing.T, node *peerlock.Node) {
	locks := make([]*peerlock.Lock, 0, maxLocks)
	defer func() {
		for _, l := range locks {
			must(t, l.Unlock())
		}
	}()
	for i := range maxLocks - 1 {
		l, err := node.Lock(t.Context(), strconv.Itoa(i))
		must(t, err)
		locks = append(locks, l)
	}
	t.Logf("live heap: %d MiB", liveHeap()>>20)
	for _, name := range []string{"free", heldName} {
		refused(t, "limit", func() error { _, err := node.Lock(bounded(t), name); return err })
	}
}
