package ricartagrawala_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/internal/script"
	"github.com/peerlock/peerlock/algorithms/ricartagrawala"
)

func newCluster(t *testing.T) *script.Cluster {
	return script.NewCluster(t, ricartagrawala.Backend, 3, 0)
}

// The textbook's case: 0 asks at time 8, and 2 at time 12.
func TestTheLowerStampWins(t *testing.T) {
	c := newCluster(t)
	c.Lock(0, 8)
	c.Lock(2, 12)
	c.Expect(`
		0 -> 1 REQUEST 8
		0 -> 2 REQUEST 8
		2 -> 0 REQUEST 12   # 0 defers it, as 8 is lower
		2 -> 1 REQUEST 12
		1 -> 0 OK 8         # 1 wants nothing, so it answers both
		2 -> 0 OK 8         # 2 gives way
		0 enters
		1 -> 2 OK 12
	`)
	c.Unlock(0)
	c.Expect(`
		0 -> 2 OK 12
		2 enters
	`)
	c.Unlock(2)
	c.Expect(``)
}

func TestEntryIsInStampOrder(t *testing.T) {
	c := newCluster(t)
	c.Lock(0, 9)
	c.Lock(1, 7)
	c.Lock(2, 7) // a tie goes to the lower session
	c.Expect(`
		0 -> 1 REQUEST 9
		0 -> 2 REQUEST 9
		1 -> 0 REQUEST 7
		1 -> 2 REQUEST 7
		2 -> 0 REQUEST 7
		2 -> 1 REQUEST 7
		0 -> 1 OK 7
		2 -> 1 OK 7
		1 enters
		0 -> 2 OK 7
	`)
	c.Unlock(1)
	c.Expect(`
		1 -> 0 OK 9
		1 -> 2 OK 7
		2 enters
	`)
	c.Unlock(2)
	c.Expect(`
		2 -> 0 OK 9
		0 enters
	`)
}

func TestADeadHoldersOKIsNotAwaited(t *testing.T) {
	c := newCluster(t)
	c.Lock(0, 1)
	c.Run()
	c.Lock(1, 2)
	c.Expect(`
		1 -> 0 REQUEST 2
		1 -> 2 REQUEST 2
		2 -> 1 OK 2
	`)
	c.Crash(0)
	c.Expect(`1 enters`)
}

func TestACancelledRequestIsWithdrawn(t *testing.T) {
	c := newCluster(t)
	c.Lock(0, 1)
	c.TryLock(1, 2)
	c.Run()
	c.Unlock(1)
	c.Expect(`1 -> 0 RELEASE 2   # only to the member that defers it`)
	c.Unlock(0)
	c.Expect(``)
}

func TestReadersShareButDoNotOvertakeAWriter(t *testing.T) {
	c := newCluster(t)
	c.RLock(0, 1)
	c.Lock(1, 2)
	c.Run()
	c.RLock(2, 3)
	c.Expect(`
		2 -> 0 REQUEST 3
		2 -> 1 REQUEST 3   # the waiting writer defers it
		0 -> 2 OK 3        # the reader inside does not
	`)
	c.Unlock(0)
	c.Expect(`
		0 -> 1 OK 2
		1 enters
	`)
}
