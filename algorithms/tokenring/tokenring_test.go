package tokenring_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/internal/script"
	"github.com/peerlock/peerlock/algorithms/tokenring"
)

// newCluster has members 0 to 2, of which 0 owns the name.
func newCluster(t *testing.T) *script.Cluster { return script.NewCluster(t, tokenring.Backend, 3, 0) }

func TestATokenIsMintedPassedAndRetired(t *testing.T) {
	c := newCluster(t)
	for time := range int64(2) { // a retired token is minted afresh
		c.Lock(2, 1+time)
		c.Expect(`
			2 -> 0 REQUEST   # the owner mints the token
			0 -> 1 TOKEN
			1 -> 2 TOKEN
			2 enters
		`)
		c.Unlock(2)
		c.Expect(`
			2 -> 0 TOKEN   # that lap was used, so another follows
			0 -> 1 TOKEN
			1 -> 2 TOKEN
			2 -> 0 TOKEN   # this one was idle, so the owner retires the token
		`)
	}
}

func TestABusyRingCostsOneMessageForEachEntry(t *testing.T) {
	c := newCluster(t)
	for p := range 3 {
		c.Lock(p, 1)
	}
	c.Expect(`
		0 enters
		1 -> 0 REQUEST
		2 -> 0 REQUEST   # there is a token already, so these mint none
	`)
	for turn, want := range []string{
		"0 -> 1 TOKEN\n1 enters",
		"1 -> 2 TOKEN\n2 enters",
		"2 -> 0 TOKEN\n0 enters",
		"0 -> 1 TOKEN\n1 enters",
	} {
		c.Unlock(turn % 3)
		c.Lock(turn%3, int64(2+turn))
		c.Expect(want)
	}
}

func TestReadersLetTheTokenGoAndAWriterDrainsThem(t *testing.T) {
	c := newCluster(t)
	c.RLock(1, 1)
	c.RLock(2, 2)
	c.Expect(`
		1 -> 0 REQUEST
		2 -> 0 REQUEST
		0 -> 1 TOKEN
		1 enters
		1 -> 2 TOKEN [1]
		2 enters
		2 -> 0 TOKEN [1 2]
		0 -> 1 TOKEN [1 2]
		1 -> 2 TOKEN [1 2]
		2 -> 0 TOKEN [1 2]   # retired, and the owner keeps its list
	`)
	c.Lock(0, 3)
	c.Expect(`
		0 -> 1 DRAIN 1
		0 -> 2 DRAIN 2
	`)
	c.Unlock(1)
	c.RLock(1, 4)
	c.Expect(`
		1 -> 0 DRAINED 1
		1 -> 0 REQUEST   # the writer keeps the token, so this reader waits
	`)
	c.Unlock(2)
	c.Expect(`
		2 -> 0 DRAINED 2
		0 enters
		2 -> 0 REQUEST   # to come off the token's list
	`)
}

func TestALostTokenIsReplacedAndTheDeadAreSkipped(t *testing.T) {
	c := newCluster(t)
	c.Lock(1, 1)
	c.Lock(2, 2)
	c.Run()
	c.Crash(1) // with the token
	c.Expect(`
		0 -> 2 DECLARED
		2 -> 0 REQUEST
		2 -> 0 DECLARED
		0 -> 2 TOKEN
		2 enters
	`)
}

func TestANewTokenWaitsForTheHolderOfTheOld(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Run()
	c.Lock(1, 2)
	c.Crash(0) // the owner, so 1 takes over
	c.Expect(`
		1 -> 2 DECLARED
		2 -> 1 HELD 1
		2 -> 1 DECLARED
		1 -> 2 DRAIN 1
	`)
	c.Unlock(2)
	c.Expect(`
		2 -> 1 DRAINED 1
		1 enters
		2 -> 1 REQUEST
	`)
}

func TestATryLockIsAnnouncedToAll(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Run()
	c.TryLock(1, 2)
	c.Expect(`
		1 -> 0 WATCH 2
		0 probes 0 for 2
		1 -> 2 WATCH 2
		2 probes 2 for 2
		1 -> 0 REQUEST
	`)
	c.Unlock(1)
	c.Expect(`
		1 -> 0 RELEASE 2
		1 -> 2 RELEASE 2
	`)
}

func TestAHolderThatWatchesHearsOfAWaiter(t *testing.T) {
	c := newCluster(t)
	c.Lock(1, 1)
	c.Run()
	c.Watch(1)
	c.Expect(`
		1 -> 0 WATCH 1
		1 -> 2 WATCH 1
	`)
	c.Lock(2, 2)
	c.Expect(`
		2 -> 1 WANTED 1
		1 is wanted
		2 -> 0 REQUEST
	`)
}
