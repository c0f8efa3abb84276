package group

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A contact is a process that has been heard from lately.
type contact struct {
	run, disk uint64
	node      string
	cluster   uint64
	wishes    *Wishes
	wishedIn  uint64 // the view that it had when it sent those
	askedAt   Time   // when the ping that they answered was sent
	diskless  bool
	ttl       time.Duration
	heard     Time // until when it counts as heard from
	near      Time // until when it counts as reachable in both directions
}

// contacts is who can be reached. It guides routing and retries, never safety.
type contacts struct {
	byRun  map[uint64]*contact
	byDisk map[uint64]*contact
	byAddr map[string]*contact // who last answered there
	notes  map[string]string   // what is wrong at an address
	kept   []string
}

func newContacts(cfg Config) contacts {
	const forever = 1<<63 - 1
	c := contacts{
		byRun: make(map[uint64]*contact), byDisk: make(map[uint64]*contact),
		byAddr: make(map[string]*contact), notes: make(map[string]string),
	}
	c.add(&contact{run: cfg.Run, disk: cfg.Disk, node: cfg.ID, heard: forever, near: forever})
	return c
}

func (cs *contacts) add(c *contact) {
	cs.byRun[c.run] = c
	if c.disk != 0 {
		cs.byDisk[c.disk] = c
	}
}

func (g *Group) isNear(c *contact) bool { return c != nil && c.near > g.now }

// Reaches reports whether the member with that disk is answering.
func (g *Group) Reaches(disk uint64) bool { return g.isNear(g.byDisk[disk]) }

// able reports whether the member with that disk is answering and can store.
func (g *Group) able(disk uint64) bool {
	c := g.byDisk[disk]
	return g.isNear(c) && !c.diskless
}

// Quorum reports whether a majority of members is answering.
func (g *Group) Quorum() bool { return majority(g.view.Members, g.Reaches) }

// answerer returns the process that answers at addr, or nil.
func (g *Group) answerer(addr string) *contact {
	if c := g.byAddr[addr]; g.isNear(c) {
		return c
	}
	return nil
}

// screen returns why an envelope must be ignored, if it must.
func (g *Group) screen(e *Envelope) string {
	if e.Cluster != 0 && g.view.Cluster != 0 && e.Cluster != g.view.Cluster {
		return "it belongs to another cluster"
	}
	if c := g.byDisk[e.Disk]; c != nil && c.run != e.Run && c.heard > g.now {
		return fmt.Sprintf("the ID %q is in use by another live process, with a copy of the same data directory", c.node)
	}
	return ""
}

func (g *Group) refuse(e *Envelope, why string) {
	if e.Ping != nil {
		g.reply(e, Envelope{Pong: &Pong{Addr: e.Ping.Addr, Node: g.cfg.ID, Refusal: why}})
	} else if e.Pong != nil {
		g.note(e.Pong.Addr, why)
	}
}

func (g *Group) note(addr, problem string) {
	if problem != "" && slices.Contains(g.kept, addr) {
		g.notes[addr] = problem
	} else {
		delete(g.notes, addr)
	}
}

// hear records a ping or pong. Only those make a contact.
func (g *Group) hear(e *Envelope, node string, ttl time.Duration, mutual bool) *contact {
	c := g.byRun[e.Run]
	if c == nil {
		c = &contact{run: e.Run, disk: e.Disk, node: node, ttl: g.cfg.TTL}
	}
	g.add(c)
	if ttl != 0 {
		c.ttl = ttl
	}
	// A voter is heard as often as it is asked, and others at their own pace.
	until := g.now + silence(g.cfg.TTL)
	if !g.view.Votes(c.disk) {
		until = max(until, g.now+silence(c.ttl))
	}
	c.cluster, c.heard = e.Cluster, max(c.heard, until)
	if mutual {
		c.near = max(c.near, until)
	}
	return c
}

// Dialled reports an attempt to connect to addr, and what went wrong, if anything.
func (g *Group) Dialled(addr, problem string) {
	g.note(addr, problem)
	if problem == "" {
		g.ping(Address{Addr: addr})
	}
}

// Disconnected reports that a process has no connection left.
func (g *Group) Disconnected(run uint64) {
	if c := g.byRun[run]; c != nil && run != g.cfg.Run {
		c.heard, c.near = 0, 0
		g.stirred = true
	}
}

func (g *Group) forgetSilent() {
	maps.DeleteFunc(g.byRun, func(_ uint64, c *contact) bool { return c.heard <= g.now })
	maps.DeleteFunc(g.byDisk, func(_ uint64, c *contact) bool { return c.heard <= g.now })
	maps.DeleteFunc(g.byAddr, func(_ string, c *contact) bool { return c.heard <= g.now })
}

// addresses returns where members are, or may be. The peer list is only where to
// look first: an entry that leads to no member is dropped once the view will do.
func (g *Group) addresses() []string {
	addrs := make([]string, 0, len(g.kept))
	add := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, m := range g.view.Members {
		if m.Disk == 0 || m.Disk != g.cfg.Disk {
			add(m.Addr)
		}
	}
	quorum := g.Quorum()
	for _, m := range g.cfg.Seeds {
		if c := g.byAddr[m.Addr]; c != nil {
			m.ID = c.node
		}
		if (m.ID != g.cfg.ID || g.cfg.Disk == 0) && (!quorum || g.view.Member(m.ID) != nil) {
			add(m.Addr)
		}
	}
	for _, e := range g.errands {
		if e.Kind == Add {
			add(e.Addr)
		}
	}
	return addrs
}

// pingAll pings each member over the connection that it is heard on, and each
// address at which no voting member is known to answer.
func (g *Group) pingAll() {
	if addrs := g.addresses(); !slices.Equal(addrs, g.kept) {
		g.kept = addrs
		g.net.Keep(addrs)
		maps.DeleteFunc(g.notes, func(addr, _ string) bool { return !slices.Contains(addrs, addr) })
	}
	for _, m := range g.view.Members {
		if c := g.byDisk[m.Disk]; c != nil {
			g.ping(Address{Run: c.run})
		}
	}
	for _, addr := range g.kept {
		if c := g.answerer(addr); c == nil || !g.view.Votes(c.disk) {
			g.ping(Address{Addr: addr})
		}
	}
}
