package testcluster

import (
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/transport"
)

// Main is the TestMain of a package that uses clusters. It checks for leaked
// goroutines, and lets [Node.Exec] run the test binary as a member.
func Main(m *testing.M) {
	testproc.Role(memberRole, func() {
		if err := runMember(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	})
	goleak.VerifyTestMain(m)
}

// Algorithms and Elections are all that the library has.
var (
	Algorithms = every[peerlock.Algorithm]()
	Elections  = every[peerlock.Election]()
)

func every[T interface {
	~int
	MarshalText() ([]byte, error)
}]() (all []T) {
	for next := T(0); ErrOf(next.MarshalText()) == nil; next++ {
		all = append(all, next)
	}
	return all
}

// Simulate runs test in fake time, with the network and the stores in memory.
func Simulate(t *testing.T, a peerlock.Algorithm, test func(*Cluster), opts ...peerlock.Option) {
	synctest.Test(t, func(t *testing.T) { test(newCluster(t, a, newNetwork(transport.NewNetwork()), opts)) })
}

// OverTCP runs test in real time, on loopback and bbolt.
func OverTCP(t *testing.T, a peerlock.Algorithm, test func(*Cluster), opts ...peerlock.Option) {
	test(newCluster(t, a, newNetwork(nil), opts))
}

// EachBackend simulates test under every algorithm.
func EachBackend(t *testing.T, test func(*Cluster), opts ...peerlock.Option) {
	for _, a := range Algorithms {
		t.Run(a.String(), func(t *testing.T) {
			t.Parallel()
			Simulate(t, a, test, opts...)
		})
	}
}

// EachElection simulates test under every election.
func EachElection(t *testing.T, test func(*Cluster), opts ...peerlock.Option) {
	for _, e := range Elections {
		t.Run(e.String(), func(t *testing.T) {
			t.Parallel()
			Simulate(t, peerlock.Lin, test, append([]peerlock.Option{peerlock.WithElection(e)}, opts...)...)
		})
	}
}

// EachKindOfNode simulates test with that many members under every algorithm, and with that many
// clients and replicas under those that allow it.
func EachKindOfNode(t *testing.T, count int, test func(*Cluster, []*Node)) {
	t.Run("members", func(t *testing.T) {
		t.Parallel()
		EachBackend(t, func(c *Cluster) { test(c, c.Found(count)) })
	})
	t.Run("clients", func(t *testing.T) {
		t.Parallel()
		EachFleet(t, func(f *Fleet) {
			members, clients := f.Found(3), make([]*Node, count)
			for i := range clients {
				clients[i] = f.Client(fmt.Sprint("c", i), members[0])
			}
			test(f.Cluster, clients)
		})
	})
	t.Run("replicas", func(t *testing.T) {
		t.Parallel()
		EachFleet(t, func(f *Fleet) {
			replicas := f.Scale(count)
			f.Spread(replicas)
			test(f.Cluster, Nodes(replicas...))
		})
	})
}

// EachBackendOverTCP runs test under every algorithm at once, each with another
// election; turn shifts the pairing. These tests mostly wait for leases to expire, so
// they avoid t.Parallel, which would run only one for each CPU.
func EachBackendOverTCP(t *testing.T, turn int, test func(*Cluster)) {
	var all sync.WaitGroup
	for i, a := range Algorithms {
		e := Elections[(i+turn)%len(Elections)]
		all.Go(func() {
			t.Run(a.String()+"/"+e.String(), func(t *testing.T) { OverTCP(t, a, test, peerlock.WithElection(e)) })
		})
	}
	all.Wait()
}
