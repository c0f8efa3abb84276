package script

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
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
	roster    *alg.Roster
	name      string
	epoch     uint64

	waiting, inside []alg.Request
}

// NewCluster starts some members, and some clients that are numbered after them.
func NewCluster(t *testing.T, backend alg.Backend, members, clients int) *Cluster {
	c := &Cluster{network: network{t: t}, backend: backend, members: members}
	for p := range members + clients {
		c.processes = append(c.processes, &process{cluster: c, number: p, session: alg.Session(p + 1)})
		c.processes[p].load()
	}
	c.roster = c.newRoster()
	ids := c.roster.Ring.Members()
	for i := 0; c.name == "" || !slices.Equal(c.roster.Ring.Owners(c.name, members), ids); i++ {
		c.name = fmt.Sprint("name-", i)
	}
	c.beginEpoch()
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

// Unlock ends a process's requests, whether or not they have won.
func (c *Cluster) Unlock(p int) {
	for _, r := range c.withdraw(c.processes[p]) {
		c.processes[p].mutex.Release(r)
	}
}

func (c *Cluster) withdraw(p *process) []alg.Request {
	all := slices.Concat(c.inside, c.waiting)
	c.inside, c.waiting = slices.DeleteFunc(c.inside, p.made), slices.DeleteFunc(c.waiting, p.made)
	return slices.DeleteFunc(all, func(r alg.Request) bool { return !p.made(r) })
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
	p.begin()
	for _, other := range c.live() {
		other.Send(session, alg.Message{Kind: alg.Declared})
	}
}

func (c *Cluster) stop(p *process) {
	c.withdraw(p)
	c.inFlight = slices.DeleteFunc(c.inFlight, func(l letter) bool { return l.from == p.number || l.to == p.number })
	p.session, p.mutex = 0, nil
}

func (c *Cluster) announce() {
	seats := c.roster.Seats
	c.roster = c.newRoster()
	if !slices.EqualFunc(seats, c.roster.Seats, func(a, b alg.Seat) bool { return a.Identity == b.Identity }) {
		c.beginEpoch()
		return
	}
	for _, p := range c.live() {
		p.mutex.Update(c.roster)
	}
}

// beginEpoch has the holders declare first, which is what a node's barrier ensures.
func (c *Cluster) beginEpoch() {
	c.epoch, c.inFlight = c.epoch+1, nil
	for _, p := range c.processes {
		if p.session != 0 {
			p.begin()
			p.ledger.Settle()
		}
	}
	for _, r := range c.inside {
		c.find(r.Stamp.Session).mutex.Resume(r)
	}
	for _, r := range c.waiting {
		c.find(r.Stamp.Session).mutex.Acquire(r)
	}
}

func (c *Cluster) newRoster() *alg.Roster {
	r := &alg.Roster{Live: func(s alg.Session) bool { return c.find(s) != nil }}
	r.Replicas = c.members
	for i, p := range c.processes[:c.members] {
		peer := alg.Peer{ID: strconv.Itoa(i), Disk: uint64(i + 1), Session: p.session}
		if r.Voters = append(r.Voters, peer); p.session != 0 {
			r.Peers = append(r.Peers, peer)
		}
	}
	r.Seats = c.backend.Seats(r.Cluster)
	var ids []string
	for _, seat := range r.Seats {
		ids = append(ids, seat.ID)
	}
	r.Ring = ring.New(ids, ring.DefaultVirtualNodes)
	return r
}

func (c *Cluster) live() []*process {
	return slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool { return p.mutex == nil })
}

func (c *Cluster) find(s alg.Session) *process {
	for _, p := range c.processes {
		if p.session == s && s != 0 {
			return p
		}
	}
	return nil
}
