package centralized_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/centralized"
	"github.com/peerlock/peerlock/algorithms/internal/script"
)

// newCluster has members 0 and 1, of which 0 coordinates, and clients 2 to 4.
func newCluster(t *testing.T) *script.Cluster {
	return script.NewCluster(t, centralized.Backend, 2, 3)
}

func TestRequestGrantRelease(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Expect(`
		2 -> 0 REQUEST 1
		0 -> 2 GRANT 1
		2 enters
	`)
	c.Unlock(2)
	c.Expect(`2 -> 0 RELEASE 1`)
}

func TestWaitersAreServedAsTheyCame(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Run()
	c.Lock(3, 9)
	c.Lock(4, 5) // an older stamp counts for nothing here
	c.Unlock(2)
	c.Expect(`
		3 -> 0 REQUEST 9
		4 -> 0 REQUEST 5
		2 -> 0 RELEASE 1
		0 -> 2 WANTED 1
		0 -> 3 GRANT 9 wanted
		3 enters
	`)
	c.Crash(3)
	c.Expect(`
		0 -> 4 GRANT 5
		4 enters
	`)
}

func TestReadersEnterTogether(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.RLock(3, 2)
	c.RLock(4, 3)
	c.Run()
	c.Unlock(2)
	c.Expect(`
		2 -> 0 RELEASE 1
		0 -> 3 GRANT 2
		3 enters
		0 -> 4 GRANT 3
		4 enters
	`)
}

func TestAHolderOutlivesItsCoordinator(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Lock(3, 2)
	c.Run()
	c.Crash(0)
	c.Expect(`
		2 -> 1 HELD 1
		2 -> 1 DECLARED
		3 -> 1 REQUEST 2
		3 -> 1 DECLARED
		4 -> 1 DECLARED
		1 -> 2 WANTED 1
	`)
	c.Unlock(2)
	c.Expect(`
		2 -> 1 RELEASE 1
		1 -> 3 GRANT 2
		3 enters
	`)
}

func TestATryLockProbesEachHolderInItsWay(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Lock(3, 2)
	c.Run()
	c.TryLock(4, 3)
	c.Unlock(2)
	c.Expect(`
		4 -> 0 REQUEST 3
		0 probes 2 for 3
		2 -> 0 RELEASE 1
		0 probes 3 for 3
		0 -> 3 GRANT 2
		3 enters
	`)
}
