package contract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

const megabit = 125_000 // in bytes a second

// onALine runs test with a client that has a line of its own, under each algorithm that
// has clients.
func onALine(t *testing.T, size int, test func(c *Cluster, members []*Node, client *Node, line *Line)) {
	for _, a := range []peerlock.Algorithm{peerlock.Lin, peerlock.Centralized} {
		t.Run(a.String(), func(t *testing.T) {
			t.Parallel()
			Simulate(t, a, func(c *Cluster) {
				members, line := c.Found(size), c.Line("client")
				client := c.Client("client", members[0])
				c.Pass(TTL)
				test(c, members, client, line)
			})
		})
	}
}

func numbered(count, length int) (names []string) {
	for i := range count {
		name := fmt.Sprint("name-", i)
		names = append(names, name+strings.Repeat(".", max(length-len(name), 0)))
	}
	return names
}

// holdAtOnce asks for all the names at the same instant.
func holdAtOnce(c *Cluster, n *Node, names []string) (held []*peerlock.Lock) {
	var calls []Waiter
	for _, name := range names {
		calls = append(calls, Spawn(c, func() (*peerlock.Lock, error) { return n.Take(c.Ctx, Write, name) }))
	}
	for _, call := range calls {
		held = append(held, call.Get())
	}
	return held
}

func unlockAll(c *Cluster, held []*peerlock.Lock) {
	c.Helper()
	for _, l := range held {
		c.OK(l.Unlock())
	}
}

func TestASlowClientKeepsItsLocksThroughARestart(t *testing.T) {
	for name, names := range map[string][]string{"many": numbered(5000, 0), "long": numbered(1000, 1024)} {
		t.Run(name, func(t *testing.T) {
			onALine(t, 3, func(c *Cluster, members []*Node, client *Node, line *Line) {
				held := holdAtOnce(c, client, names)
				c.Pass(time.Millisecond) // a lock is granted before its request has reached every coordinator
				line.Limit(megabit, 0)   // while its windows are those of a fast line
				members[1].Roll()
				c.Touch("another", client, members[1])
				c.Pass(4 * TTL)
				members[1].Refused(names[0])
				unlockAll(c, held)
			})
		})
	}
}

func TestASlowClientSendsABurstOnce(t *testing.T) {
	for _, size := range []int{3, 15} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onALine(t, size, func(c *Cluster, _ []*Node, client *Node, line *Line) {
				line.Limit(megabit, 10*time.Millisecond)
				witness, start := client.Hold(Write, "witness"), time.Now()
				c.Within(10*time.Second, func() {
					var calls []Future[struct{}]
					for _, name := range numbered(2000, 0) {
						calls = append(calls, Spawn(c, func() (struct{}, error) {
							l, err := client.Take(c.Ctx, Write, name)
							if err == nil {
								err = l.Unlock()
							}
							return struct{}{}, err
						}))
					}
					for _, call := range calls {
						call.Get()
					}
					c.Touch("behind the releases", client)
				})
				if c.Logf("%d bytes in %v", line.Sent(), time.Since(start)); line.Sent() > 1_200_000 {
					c.Error("that is too many bytes")
				}
				c.Pass(TTL)
				c.OK(witness.Unlock())
			})
		})
	}
}

func TestASlowClientKeepsItsLeaseWhileGrantsPourIn(t *testing.T) {
	onALine(t, 5, func(c *Cluster, members []*Node, client *Node, line *Line) {
		names, witness := numbered(1000, 1024), client.Hold(Write, "witness")
		held := holdAtOnce(c, members[0], names)
		waiting := Spawn(c, func() ([]*peerlock.Lock, error) { return holdAtOnce(c, client, names), nil })
		c.Pass(TTL)
		line.Limit(megabit, 0)
		unlockAll(c, held)
		unlockAll(c, waiting.Get())
		c.OK(witness.Unlock())
	})
}

// A link carries at most 2,048 messages in a round trip, so Lin needs five for these.
func TestALongFastLineIsSoonUsedInFull(t *testing.T) {
	const roundTrip = 200 * time.Millisecond
	onALine(t, 3, func(c *Cluster, _ []*Node, client *Node, line *Line) {
		line.Limit(0, roundTrip/2)
		c.Pass(TTL)
		var held []*peerlock.Lock
		start := time.Now()
		c.Within(9*roundTrip, func() { held = holdAtOnce(c, client, numbered(10_000, 0)) })
		c.Logf("%v", time.Since(start))
		unlockAll(c, held)
	})
}
