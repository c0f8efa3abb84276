package lin_test

import (
	"testing"

	"github.com/peerlock/peerlock/algorithms/internal/script"
	"github.com/peerlock/peerlock/algorithms/lin"
)

// newCluster has coordinators 0 to 2, and clients 3 to 5.
func newCluster(t *testing.T) *script.Cluster { return script.NewCluster(t, lin.Backend, 3, 3) }

// askAll has a process lock, and ask every coordinator before any has answered.
func askAll(c *script.Cluster, p int, time int64) {
	c.Lock(p, time)
	c.Wait(p)
}

// vote lets the requests arrive and the coordinators commit.
func vote(c *script.Cluster) {
	c.Run()
	c.Commit(0, 1, 2)
}

func TestAVoteIsSentOnlyAfterItsCommit(t *testing.T) {
	c := newCluster(t)
	askAll(c, 3, 1)
	c.Expect(`
		3 -> 0 REQUEST 1
		3 -> 1 REQUEST 1
		3 -> 2 REQUEST 1
	`)
	c.Commit(0)
	c.Expect(`0 -> 3 GRANT 1`)
	c.Commit(2)
	c.Expect(`
		2 -> 3 GRANT 1
		3 enters   # a majority is enough, however slow 1's disk is
	`)
	c.Commit(1)
	c.Expect(`1 -> 3 GRANT 1`)
	c.Unlock(3)
	c.Expect(`
		3 -> 0 RELEASE 1
		3 -> 1 RELEASE 1
		3 -> 2 RELEASE 1
	`)
}

func TestLockingAgainNeedsNoCommit(t *testing.T) {
	c := newCluster(t)
	askAll(c, 3, 1)
	vote(c)
	c.Unlock(3)
	c.Run()
	askAll(c, 3, 2)
	c.Expect(`
		3 -> 0 REQUEST 2
		3 -> 1 REQUEST 2
		3 -> 2 REQUEST 2
		0 -> 3 GRANT 2
		1 -> 3 GRANT 2
		3 enters
		2 -> 3 GRANT 2
	`)
}

func TestASplitVoteGoesToTheOldestRequest(t *testing.T) {
	c := newCluster(t)
	c.Delay(3, 1, 2)
	c.Delay(4, 0, 2)
	c.Delay(5, 0, 1)
	askAll(c, 3, 1)
	askAll(c, 4, 2)
	askAll(c, 5, 3)
	vote(c)
	c.Expect(`
		0 -> 3 GRANT 1
		1 -> 4 GRANT 2
		2 -> 5 GRANT 3   # one vote each: the textbook would back off and retry
	`)
	c.CatchUp()
	c.Expect(`
		3 -> 1 REQUEST 1
		3 -> 2 REQUEST 1
		4 -> 0 REQUEST 2
		4 -> 2 REQUEST 2
		5 -> 0 REQUEST 3
		5 -> 1 REQUEST 3
		1 -> 4 INQUIRE 2
		1 -> 4 WANTED 2
		2 -> 5 INQUIRE 3   # once, though two older requests have come
		2 -> 5 WANTED 3
		0 -> 3 WANTED 1
		4 -> 1 YIELD 2
		5 -> 2 YIELD 3
	`)
	c.Commit(0, 1, 2)
	c.Expect(`
		1 -> 3 GRANT 1 wanted
		3 enters
		2 -> 3 GRANT 1 wanted
	`)
	c.Unlock(3)
	c.Expect(`
		3 -> 0 RELEASE 1
		3 -> 1 RELEASE 1
		3 -> 2 RELEASE 1
		0 -> 4 GRANT 2 wanted   # those that yielded kept their places
		1 -> 4 GRANT 2 wanted
		4 enters
		2 -> 4 GRANT 2 wanted
	`)
}

func TestAWinnerDoesNotYield(t *testing.T) {
	c := newCluster(t)
	askAll(c, 4, 2)
	vote(c)
	c.Run()
	askAll(c, 3, 1)
	c.Expect(`
		3 -> 0 REQUEST 1
		3 -> 1 REQUEST 1
		3 -> 2 REQUEST 1
		0 -> 4 INQUIRE 2
		0 -> 4 WANTED 2
		1 -> 4 INQUIRE 2
		1 -> 4 WANTED 2
		2 -> 4 INQUIRE 2
		2 -> 4 WANTED 2
	`)
}

// bareMajority has 3 inside with the votes of 0 and 1, and 4 waiting with the
// vote of 2. Then 1 restarts, while news from 3 is slow to reach it.
func bareMajority(t *testing.T) *script.Cluster {
	c := newCluster(t)
	c.Delay(3, 2)
	askAll(c, 3, 1)
	askAll(c, 4, 2)
	vote(c)
	c.Expect(`
		0 -> 3 GRANT 1 wanted
		1 -> 3 GRANT 1 wanted
		3 enters
		2 -> 4 GRANT 2
	`)
	c.Delay(3, 1)
	c.Restart(1)
	c.Expect(`
		0 -> 1 DECLARED
		1 -> 0 DECLARED
		1 -> 2 DECLARED
		2 -> 1 DECLARED
		4 -> 1 REQUEST 2   # a coordinator that had forgotten would now let 4 in
		4 -> 1 DECLARED
		5 -> 1 DECLARED
	`)
	c.Commit(1)
	c.Expect(``)
	return c
}

func TestARecoveredVoteStandsUntilItsHolderDeclares(t *testing.T) {
	c := bareMajority(t)
	c.CatchUp()
	c.Expect(`
		3 -> 2 REQUEST 1
		3 -> 1 HELD 1
		3 -> 1 DECLARED
		2 -> 4 INQUIRE 2
		2 -> 4 WANTED 2
		1 -> 3 WANTED 1
		4 -> 2 YIELD 2
	`)
	c.Unlock(3)
	c.Expect(`
		3 -> 0 RELEASE 1
		3 -> 1 RELEASE 1
		3 -> 2 RELEASE 1
		0 -> 4 GRANT 2
		1 -> 4 GRANT 2
		4 enters
		2 -> 4 GRANT 2
	`)
}

func TestARecoveredVoteEndsWithItsHolder(t *testing.T) {
	c := bareMajority(t)
	c.Crash(3)
	c.Expect(`
		0 -> 4 GRANT 2
		4 enters
		1 -> 4 GRANT 2
	`)
}

func TestARequesterForgetsARestartedCoordinatorsVote(t *testing.T) {
	c := newCluster(t)
	c.Delay(4, 1, 2)
	askAll(c, 4, 2)
	vote(c)
	c.Expect(`0 -> 4 GRANT 2`)

	c.Delay(3, 1)
	askAll(c, 3, 1)
	c.Restart(0)
	vote(c)
	c.Expect(`
		0 -> 3 GRANT 1 wanted   # 4 has declared that it has not won, so the vote is free
		2 -> 3 GRANT 1
		3 enters
	`)

	c.CatchUp()
	c.Delay(3, 1)
	vote(c)
	c.Expect(`1 -> 4 GRANT 2   # with 0's old vote, this would be a second majority`)
}

func TestADeadCoordinatorIsOutvoted(t *testing.T) {
	c := newCluster(t)
	c.Crash(0)
	askAll(c, 3, 1)
	c.Run()
	c.Commit(1, 2)
	c.Expect(`
		1 -> 3 GRANT 1
		2 -> 3 GRANT 1
		3 enters
	`)
}

func TestAWinnerAsksAgainAboutAWaiterThatOnlySomeVotersSaw(t *testing.T) {
	c := newCluster(t)
	c.Watch(3)
	c.Delay(3, 0, 1)
	askAll(c, 3, 1)
	askAll(c, 4, 2)
	vote(c)
	c.Expect(`
		0 -> 4 GRANT 2
		1 -> 4 GRANT 2
		4 enters
		2 -> 3 GRANT 1 wanted   # by 4, which does not need this vote
	`)
	c.Unlock(4)
	c.CatchUp()
	vote(c)
	c.Expect(`
		0 -> 3 GRANT 1
		3 enters
		1 -> 3 GRANT 1
	`)
	c.Watch(3)
	c.Expect(`3 -> 2 HELD 1`)
	c.Delay(5, 0, 1)
	askAll(c, 5, 3)
	c.Expect(`
		5 -> 2 REQUEST 3
		2 -> 3 WANTED 1
		3 is wanted
	`)
}

func TestAMajorityIsAskedFirstAndASilentCoordinatorOnlyOnce(t *testing.T) {
	c := newCluster(t)
	c.Delay(3, 1)
	c.Lock(3, 1)
	c.Expect(`3 -> 0 REQUEST 1`)
	c.Wait(3)
	c.Expect(`3 -> 2 REQUEST 1`)
	c.Commit(0, 2)
	c.Run()
	c.Unlock(3)
	c.Run()

	c.Lock(3, 2)
	c.Expect(`
		3 -> 0 REQUEST 2
		3 -> 2 REQUEST 2
		0 -> 3 GRANT 2
		2 -> 3 GRANT 2
		3 enters
	`)
	c.Wait(3)
	c.Unlock(3)
	c.Expect(`
		3 -> 0 RELEASE 2
		3 -> 2 RELEASE 2
	`)
}

func TestAMemberCountsItsOwnVote(t *testing.T) {
	c := newCluster(t)
	c.Lock(2, 1)
	c.Expect(`2 -> 0 REQUEST 1`)
	c.Commit(0, 2)
	c.Expect(`
		0 -> 2 GRANT 1
		2 enters
	`)
}

func TestAHolderHearsOfAWaiterAfterAllItsVotersHaveRestarted(t *testing.T) {
	c := newCluster(t)
	c.Lock(3, 1)
	vote(c)
	c.Run()
	c.Watch(3)
	c.Restart(0)
	c.Restart(1)
	c.Run()
	c.Lock(4, 2)
	c.Expect(`
		4 -> 0 REQUEST 2
		4 -> 1 REQUEST 2
		0 -> 3 WANTED 1
		3 is wanted
		1 -> 3 WANTED 1
		3 is wanted
	`)
}
