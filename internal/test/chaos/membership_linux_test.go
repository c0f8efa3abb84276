package chaos

import (
	"context"
	"encoding/json"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"github.com/peerlock/peerlock"
)

// memberFaults lose disks and change the members, within the assumptions of docs/guarantees.md:
// all nodes have one TTL, a process is dead before its disk is wiped, and disks are wiped only
// while the peer list is right.
func memberFaults(c *cluster, rng *rand.Rand) []fault {
	// The pause lets whatever strikes next do so in the middle of the change.
	pause := func() { c.sleep(upTo(rng, ttl/4)) }
	return []fault{
		{kind: "wipe", prepare: c.restore, inject: func(order []int) { c.wipe(membersIn(order)[:1]...) }},
		// On loopback a new cluster waits only a second, which a stopped holder's lease may outlast.
		{kind: "wipe-majority", prepare: c.restore, alone: c.net == nil, inject: func(order []int) {
			c.wipe(membersIn(order)[:members-rng.IntN(members-members/2)]...)
		}},
		{kind: "remove", prepare: c.restore, inject: func(order []int) {
			c.remove(membersIn(order)[0])
			pause()
		}},
		{kind: "add", prepare: func() {
			if c.removed == nobody {
				c.restore()
				c.remove(rng.IntN(members))
				c.awaitChange()
			}
		}, inject: func([]int) {
			c.addBack()
			pause()
		}},
	}
}

// restore waits until all five are members that vote.
func (c *cluster) restore() {
	if c.removed != nobody {
		c.addBack()
		c.awaitChange()
	}
	c.awaitReady()
}

// remove starts to remove a member. It stays out, through other faults, until addBack.
func (c *cluster) remove(i int) {
	c.removed = i
	c.startChange(change{ID: nodeID(i)})
}

func (c *cluster) addBack() {
	i := c.removed
	c.removed = nobody
	c.wipe(i)
	c.start(i)
	c.startChange(change{ID: nodeID(i), Addr: c.hosts[i].addr})
}

// adminRole makes the test binary a client that makes one change. It reads that from
// standard input.
const adminRole = "chaos admin"

// A change adds a member, or removes it if Addr is empty.
type change struct {
	ID, Addr string
	Client   nodeConfig
}

func (c *cluster) startChange(ch change) {
	ch.Client = c.config
	ch.Client.Index = nodes - 1
	c.admin = c.spawn(ch.Client.Index, adminRole, ch, "admin", nil)
}

func (c *cluster) awaitChange() {
	if c.admin != nil && c.admin.Wait() != 0 {
		c.t.Fatal("a change of members failed: see admin.log")
	}
	c.admin = nil
}

func runAdmin() {
	var ch change
	must(json.NewDecoder(os.Stdin).Decode(&ch))
	node, err := peerlock.New(ch.Client.options()...)
	must(err)
	// A change is refused while it would leave no live majority.
	for ctx := context.Background(); ; time.Sleep(ch.Client.TTL / 4) {
		if ch.Addr == "" {
			err = node.RemoveMember(ctx, ch.ID)
		} else {
			err = node.AddMember(ctx, ch.ID, ch.Addr)
		}
		if log.Println(int64(now()), ch.ID, ch.Addr, err); err == nil {
			must(node.Close())
			return
		}
	}
}
