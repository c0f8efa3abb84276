package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock"
)

// memberFaults lose and restore disks and change the members, within the assumptions of docs/guarantees.md:
// all nodes have one TTL, a process is dead before its disk is wiped, and disks are wiped only
// while the peer list is right.
func memberFaults(c *cluster, rng *rand.Rand) []fault {
	// The pause lets whatever strikes next do so in the middle of the change.
	pause := func() { c.sleep(upTo(rng, ttl/4)) }
	// Nothing else may keep the restored members from those that have the later history.
	restoreDisks := func(kind string, count int) fault {
		prepare := func() {
			c.regroup()
			c.backUpDisks()
		}
		return fault{kind: kind, prepare: prepare, alone: true, inject: func(order []int) {
			c.restoreDisks(membersIn(order)[:count])
		}}
	}
	return []fault{
		restoreDisks("restore-disk", 1),
		restoreDisks("restore-all-disks", members),
		{kind: "wipe", prepare: c.regroup, inject: func(order []int) { c.wipe(membersIn(order)[:1]...) }},
		// On loopback a new cluster waits only a second, which a stopped holder's lease may outlast.
		{kind: "wipe-majority", prepare: c.regroup, alone: c.net == nil, inject: func(order []int) {
			c.wipe(membersIn(order)[:members-rng.IntN(members-members/2)]...)
		}},
		{kind: "remove", prepare: c.regroup, inject: func(order []int) {
			c.remove(membersIn(order)[0])
			pause()
		}},
		{kind: "add", prepare: func() {
			if c.removed == nobody {
				c.regroup()
				c.remove(rng.IntN(members))
				c.awaitChange()
			}
		}, inject: func([]int) {
			c.addBack()
			pause()
		}},
	}
}

// backUpDisks takes what a snapshot of each member's volume would have.
func (c *cluster) backUpDisks() {
	for i := range members {
		c.signal(i, syscall.SIGSTOP)
		// Only once it has stopped does the file stand still.
		var stopped unix.Siginfo
		c.check(unix.Waitid(unix.P_PID, c.procs[i].Cmd.Process.Pid, &stopped, unix.WSTOPPED|unix.WNOWAIT, nil))
		c.check(copyDir(c.disk(i)+".backup", c.disk(i)))
		c.signal(i, syscall.SIGCONT)
	}
}

func (c *cluster) restoreDisks(victims []int) {
	c.wipe(victims...)
	for _, i := range victims {
		c.check(copyDir(c.disk(i), c.disk(i)+".backup"))
	}
}

func copyDir(to, from string) error {
	return errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from)))
}

// regroup waits until all five are members that vote.
func (c *cluster) regroup() {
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
