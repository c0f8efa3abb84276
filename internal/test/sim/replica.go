package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/store"
)

// A Fleet is a world of stateless replicas, whose members are the slots of a registry.
type Fleet struct {
	*World
	Registry
	Lease    time.Duration
	Replicas []*Replica // those that are running

	launched int
	latest   [slots.Count]*process // the last member to start in each slot
}

// NewFleet returns one with no replicas yet. Its registry's lease is two TTLs.
func NewFleet(cfg Config) *Fleet {
	cfg.Members = 0
	w := New(cfg)
	w.fleet = &Fleet{World: w, Lease: 2 * w.TTL, Registry: Registry{Latency: 5 * time.Millisecond}}
	w.Wait = slots.FoundingWait(w.fleet.Lease, w.TTL)
	return w.fleet
}

// A Replica is one run of a process with a client, the slots' machine, and the members
// that this starts. It is that machine's [slots.Env].
type Replica struct {
	Client     *Node
	NoRegistry bool // it can't reach the registry

	fleet      *Fleet
	self       slots.Host
	machine    *slots.Machine
	members    [slots.Count]*Node
	tenants    [slots.Count]*process // of the members, until they are stopped or aborted
	committing [slots.Count]uint64   // the number of the last commit that each has begun
	hosts      [slots.Count]slots.Host
	health     [slots.Count]slots.Health

	started, pausedUntil, wakeAt  time.Duration
	rate                          float64
	closing, leaving, gone, poked bool
}

// Launch starts a replica on a machine of its own.
func (f *Fleet) Launch() *Replica { return f.LaunchOn(fmt.Sprint("machine", f.launched)) }

// LaunchOn starts a replica on a machine that it may share.
func (f *Fleet) LaunchOn(machine string) *Replica {
	w, id := f.World, fmt.Sprint("r", f.launched)
	f.launched++
	r := &Replica{fleet: f, started: w.now, rate: 1, wakeAt: never}
	r.self = slots.Host{Incarnation: peer.Incarnation(w.rand.Uint64()), ID: id, Addr: fmt.Sprint(machine, ":", f.launched)}
	if w.Drift {
		r.rate = pick(w, 0.976, 1.024)
	}
	r.machine = slots.New(slots.Config{Self: r.self, Options: slots.Charter{Secret: id, Lease: f.Lease}, Defaults: w.Settings, Patience: w.TTL}, r)
	r.Client = &Node{ID: id, Client: true, TTL: w.TTL, w: w, replica: r}
	for slot := range r.members {
		r.members[slot] = &Node{ID: slots.Name(slot), Addr: slots.Addr(slot), TTL: w.TTL, w: w, replica: r}
	}
	f.Replicas, w.Nodes = append(f.Replicas, r), append(w.Nodes, r.nodes()...)
	r.Client.start()
	r.later(0, nil)
	return r
}

func (r *Replica) nodes() []*Node { return append(r.members[:len(r.members):len(r.members)], r.Client) }

func (r *Replica) clock() peer.Time { return time.Duration(float64(r.fleet.now-r.started) * r.rate) }

// Hosts lists the slots whose members run here.
func (r *Replica) Hosts() (hosted []int) {
	for slot, n := range r.members {
		if n.proc != nil {
			hosted = append(hosted, slot)
		}
	}
	return hosted
}

// Close starts a clean exit.
func (r *Replica) Close() {
	r.closing = true
	r.Client.Close()
}

// Kill ends the process at once.
func (r *Replica) Kill() {
	for _, n := range r.nodes() {
		n.Kill()
	}
	r.exit()
}

func (r *Replica) exit() {
	f := r.fleet
	r.gone = true
	f.Replicas = slices.DeleteFunc(f.Replicas, func(other *Replica) bool { return other == r })
	f.poke()
}

// Pause freezes the process. Its nodes wake before the slots' machine does.
func (r *Replica) Pause(d time.Duration) {
	for _, n := range r.nodes() {
		n.Pause(d)
	}
	r.pausedUntil = max(r.pausedUntil, r.fleet.now+d+r.fleet.TTL/16)
}

// Separate cuts the given replicas off from all others, but not from the registry.
func (f *Fleet) Separate(side ...*Replica) {
	var nodes []*Node
	for _, r := range side {
		nodes = append(nodes, r.nodes()...)
	}
	f.Partition(nodes...)
}

// later runs event within a step of the machine, once d has passed and it is not paused.
func (r *Replica) later(d time.Duration, event func()) {
	r.fleet.After(d, func() { r.step(event) })
}

func (r *Replica) step(event func()) {
	f := r.fleet
	if r.gone {
		return
	}
	if r.pausedUntil > f.now {
		r.later(r.pausedUntil-f.now, event)
		return
	}
	r.poked = false
	wake := r.machine.Step(r.clock(), r.facts(), event)
	if r.machine.Left() {
		f.logf("%s has left", r.self.ID)
		r.Kill()
		return
	}
	if at := r.started + time.Duration(float64(min(wake, r.clock()+f.Lease))/r.rate) + 2; at < r.wakeAt { // past rounding
		r.wakeAt = at
		f.After(at-f.now, func() {
			if r.wakeAt == at {
				r.wakeAt = never
				r.step(nil)
			}
		})
	}
}

// poke has every replica look at its facts again.
func (f *Fleet) poke() {
	for _, r := range f.Replicas {
		if !r.poked {
			r.poked = true
			r.later(0, nil)
		}
	}
}

func (r *Replica) facts() slots.Facts {
	facts := slots.Facts{Health: r.look(), Hosts: r.hosts}
	for _, g := range r.fleet.Replicas {
		for slot, h := range g.hosts {
			if g != r && g.Client.proc != nil && h == r.self && r.members[slot].proc != nil && g.health[slot] != slots.Down {
				facts.Guests = append(facts.Guests, g.self)
				break
			}
		}
	}
	return facts
}

// look asks the client how the slots are, or the members once the client has left.
func (r *Replica) look() (health [slots.Count]slots.Health) {
	if p := r.Client.proc; p != nil {
		return p.SlotHealth()
	}
	for _, n := range r.members {
		if n.proc != nil {
			for slot, h := range n.proc.SlotHealth() {
				health[slot] = max(health[slot], h)
			}
		}
	}
	return health
}

// stepped follows each step of one of the replica's nodes.
func (r *Replica) stepped(p *process) {
	switch {
	case p.node == r.Client && !p.alive():
		r.later(0, r.machine.Leave)
		r.leaving = true
		r.fleet.poke()
	case !p.alive():
		r.later(0, func() { r.windUp(p) })
	case p.node == r.Client || r.leaving:
		if health := r.look(); health != r.health {
			r.health = health
			r.fleet.poke()
		}
	}
}

// hosted is what a member asks before anything leaves it.
func (r *Replica) hosted(slot int) func() bool {
	return func() bool {
		ok := r.clock() < r.machine.Expiry(slot)
		r.fleet.reach(SlotSilenced, !ok)
		return ok
	}
}

// checkSend checks that only the last member to start in a slot speaks.
func (f *Fleet) checkSend(p *process) {
	if slot := slots.At(p.node.Addr); slot >= 0 && f.latest[slot] != p && f.latest[slot] != nil && !f.historyLost {
		f.failf("%s speaks on %s after it has started on %s", p.node.ID, p.node.replica.self.ID, f.latest[slot].node.replica.self.ID)
	}
}

// Start implements [slots.Env].
func (r *Replica) Start(slot int, record *slots.Record) {
	n := r.members[slot]
	n.blank()
	for _, stored := range record.Store {
		n.disk.records[stored.Key] = stored.Value
	}
	r.fleet.logf("%s hosts %s", r.self.ID, n.ID)
	r.fleet.latest[slot] = nil
	n.start()
	r.tenants[slot], r.fleet.latest[slot] = n.proc, n.proc
}

// commit hands a member's changes to the machine.
func (r *Replica) commit(p *process, batch []store.Record) {
	slot := slots.At(p.node.Addr)
	p.committing, r.committing[slot] = true, commits(batch)
	p.node.disk.records[journal.IdentityKey] = []byte("in the registry") // so that it does not count as lost
	r.later(0, func() {
		if r.tenants[slot] == p {
			r.machine.Commit(slot, batch)
		}
	})
}

// Committed implements [slots.Env]. A member that has closed still stores what it has left.
func (r *Replica) Committed(slot int) {
	f, p := r.fleet, r.tenants[slot]
	if !f.historyLost && commits(f.records[slot].Store) < r.committing[slot] {
		f.failf("%s is told of a commit that the registry lacks", p.node.ID)
	}
	r.later(0, func() {
		if p.committing = false; p.alive() {
			p.do(p.Committed)
		} else if r.tenants[slot] == p {
			p.Step(node.Step{Event: p.Committed})
			r.windUp(p)
		}
	})
}

func (r *Replica) windUp(p *process) {
	switch slot := slots.At(p.node.Addr); {
	case r.tenants[slot] != p || p.committing:
	case p.pending != nil:
		r.commit(p, p.pending)
		p.pending = nil
	default:
		r.tenants[slot] = nil
		r.machine.Stopped(slot)
		for _, other := range r.fleet.Replicas {
			other.dial(slot) // their connections have closed
		}
	}
}

// Stop implements [slots.Env].
func (r *Replica) Stop(slot int) {
	if p := r.members[slot].proc; p != nil {
		p.later(0, func() { p.Close(errs.ErrClosed) })
	}
}

// Abort implements [slots.Env].
func (r *Replica) Abort(slot int) {
	r.tenants[slot] = nil
	r.members[slot].Kill()
}

// Send implements [slots.Env].
func (r *Replica) Send(to slots.Host, n slots.Note) {
	if f, other := r.fleet, r.reach(to); other != nil && !f.chance(f.Loss) {
		other.later(3*f.Delay+f.upTo(f.Jitter), func() { other.machine.Receive(n) })
	}
}

// Locate implements [slots.Env].
func (r *Replica) Locate(slot int, h slots.Host) {
	if r.hosts[slot] == h {
		return
	}
	r.hosts[slot] = h
	if host := r.reach(h); host != nil && host.members[slot].proc != nil {
		for _, n := range r.nodes() {
			if n.proc != nil && n != host.members[slot] {
				n.proc.connect(host.members[slot].proc)
			}
		}
	}
}

// reach returns the running replica h, if this one can connect to it.
func (r *Replica) reach(h slots.Host) *Replica {
	f := r.fleet
	for _, other := range f.Replicas {
		if other.self == h && !f.cut[route{r.Client, other.Client}] && !f.cut[route{other.Client, r.Client}] {
			return other
		}
	}
	return nil
}

// dial returns the member that answers for a slot, if any. As at a real port, a replica that
// does not run it says where it has gone.
func (r *Replica) dial(slot int) *process {
	if p := r.members[slot].proc; p != nil {
		return p
	}
	host := r.reach(r.hosts[slot])
	if host == nil {
		return nil
	}
	if host.members[slot].proc == nil && host.hosts[slot].Addr != "" && host.pausedUntil <= r.fleet.now {
		r.Locate(slot, host.hosts[slot])
	}
	return host.members[slot].proc
}

// settled reports whether every replica is ready, the dead have been dropped, and the slots
// are spread as widely as they can be.
func (f *Fleet) settled() bool {
	hosts := 0
	for _, r := range f.Replicas {
		p := r.Client.proc
		if p == nil || p.Stopped() != nil || !p.Ready() || !f.view.Has(p.Session()) || slices.Min(r.health[:]) != slots.Serving {
			return false
		}
		hosts += min(len(r.Hosts()), 1)
	}
	return hosts == min(len(f.Replicas), slots.Count) && len(f.view.Sessions) == len(f.Replicas)+slots.Count
}
