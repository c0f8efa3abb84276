package script

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/test/exclusion"
	"github.com/peerlock/peerlock/ring"
)

// A Cluster runs a lock algorithm on one name, which belongs to the lowest live
// member. Every member coordinates it under Lin.
//
// In its transcripts, a message ends with the time of the request that it is
// about, and a token with the members that it lists as holders. The test fails
// as soon as two conflicting requests are inside.
type Cluster struct {
	network
	backend   alg.Backend
	members   int
	processes []*process
	view      *view.View
	name      string

	waiting []alg.Request
	inside  exclusion.Checker[alg.Request]
}

// NewCluster starts some members, and some clients that are numbered after them.
func NewCluster(t *testing.T, backend alg.Backend, members, clients int) *Cluster {
	c := &Cluster{network: network{t: t}, backend: backend, members: members, view: &view.View{}}
	c.inside.NoTokens = true
	for p := range members + clients {
		c.processes = append(c.processes, &process{cluster: c, number: p, session: alg.Session(p + 1)})
		c.processes[p].load()
	}
	var ids []string
	for p := range members {
		ids = append(ids, strconv.Itoa(p))
	}
	owners := ring.New(ids, ring.DefaultVirtualNodes)
	for i := 0; c.name == "" || !slices.Equal(owners.Owners(c.name, members), ids); i++ {
		c.name = fmt.Sprint("name-", i)
	}
	c.announce()
	c.Run()
	for _, p := range c.processes {
		p.commit()
	}
	return c
}

// Lock has a process ask for the name at a time of its Lamport clock.
func (c *Cluster) Lock(p int, time int64) { c.ask(p, time, alg.Request{}) }

// RLock is Lock for a reader.
func (c *Cluster) RLock(p int, time int64) { c.ask(p, time, alg.Request{Shared: true}) }

// TryLock is Lock for a caller that would give up if the name proved held.
func (c *Cluster) TryLock(p int, time int64) { c.ask(p, time, alg.Request{Try: true}) }

func (c *Cluster) ask(p int, time int64, r alg.Request) {
	r.Name, r.Stamp = c.name, alg.Stamp{Time: time, Session: c.processes[p].session}
	c.waiting = append(c.waiting, r)
	c.processes[p].mutex.Acquire(r)
}

// Watch puts it in the transcript from now on whenever a process is wanted, and watches what it holds.
func (c *Cluster) Watch(p int) {
	c.processes[p].watching = true
	for _, r := range c.processes[p].holding() {
		c.processes[p].mutex.Watch(r, false)
	}
}

// Unlock ends a process's requests, whether or not they have won.
func (c *Cluster) Unlock(p int) {
	for _, r := range c.withdraw(c.processes[p]) {
		c.processes[p].mutex.Release(r)
	}
}

func (c *Cluster) withdraw(p *process) []alg.Request {
	own := append(p.holding(), p.waiting()...)
	c.inside.ReleaseFunc(p.made)
	c.waiting = slices.DeleteFunc(c.waiting, p.made)
	return own
}

// Wait lets time pass for a process, until it has done all that it had put off.
func (c *Cluster) Wait(p int) {
	for h := c.processes[p].handover; h.Due() < math.MaxInt64; c.processes[p].work() {
		h.Advance(h.Due())
	}
}

// Commit completes the pending disk writes of some members.
func (c *Cluster) Commit(members ...int) {
	for _, p := range members {
		c.processes[p].commit()
	}
}

// Crash stops a process, and tells the others that it is proved dead.
func (c *Cluster) Crash(p int) {
	c.stop(c.processes[p])
	c.announce()
}

// Restart gives a member a new session, with only what it had committed. It is
// for a Durable algorithm, in which that doesn't end the epoch.
func (c *Cluster) Restart(member int) {
	p := c.processes[member]
	session := p.session + alg.Session(len(c.processes))
	c.stop(p)
	p.session = session
	p.load()
	c.announce()
}

func (c *Cluster) stop(p *process) {
	c.withdraw(p)
	c.inFlight = slices.DeleteFunc(c.inFlight, func(l letter) bool { return l.from == p.number || l.to == p.number })
	p.session = 0
}

// announce hands every live process the next view.
func (c *Cluster) announce() {
	settings := view.Settings{Replicas: c.members, VirtualNodes: ring.DefaultVirtualNodes}
	v := &view.View{Number: c.view.Number + 1, Epoch: c.view.Epoch, Settings: settings}
	for i, p := range c.processes {
		s := view.Session{ID: p.session, Node: strconv.Itoa(i), Joined: uint64(p.session)}
		if i < c.members {
			s.Store = peer.StoreID(i + 1)
			v.Members = append(v.Members, view.Member{ID: s.Node, Store: s.Store, Latest: s.Joined})
		}
		if at, _ := v.Search(s.ID); s.ID != 0 {
			v.Sessions = slices.Insert(v.Sessions, at, s)
		}
	}
	seats := view.Seats(func(v *view.View) []alg.Seat { return c.backend.Seats(v.Peers()) })
	if v.Number == 1 || !seats.Same(c.view, v) {
		v.Epoch, c.inFlight = v.Number, nil
	}
	c.view = v
	for _, p := range c.processes {
		if p.session != 0 {
			p.handover.Install(v, p.session, &c.backend)
			p.work()
		}
	}
}

func (c *Cluster) find(s alg.Session) *process {
	for _, p := range c.processes {
		if p.session == s && s != 0 {
			return p
		}
	}
	return nil
}
