package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

var errRefused = errors.New("connection refused")

// A Fleet is a world of stateless replicas. Its exported fields are for the next to be launched.
type Fleet struct {
	*World
	*Registry
	Lease, Grace time.Duration

	Replicas []*Replica // those that are running

	launched, versions int
	generation         uint64 // the last to be founded
}

// NewFleet returns one with no replicas yet. Its registry's lease is two TTLs, and its grace four.
func NewFleet(cfg Config) *Fleet {
	cfg.Members, cfg.Waited, cfg.Hosted = 0, false, true
	w := New(cfg)
	w.fleet = &Fleet{World: w, Registry: &Registry{Latency: 5 * time.Millisecond}, Lease: 2 * w.TTL, Grace: 4 * w.TTL}
	w.Wait = fleet.FirstWait(w.fleet.Lease, w.TTL)
	return w.fleet
}

// A Replica is one run of a process with a client, the machine of package fleet, and the member that this
// starts. It is that machine's [fleet.Env].
type Replica struct {
	Client, Member *Node
	Registry       *Registry
	NoRegistry     bool // it can't reach that
	NewSecrets     int

	fleet   *Fleet
	self    fleet.Host
	machine *fleet.Machine
	facts   fleet.Facts
	start   fleet.Start // of the last member
	right   fleet.Right
	follows uint64 // the client's generation

	started, pausedUntil, wakeAt time.Duration
	rate                         float64
	closing, gone, poked         bool
}

// Launch starts a replica on a machine of its own.
func (f *Fleet) Launch() *Replica { return f.LaunchOn(fmt.Sprint("machine", f.launched)) }

// LaunchOn starts a replica on a machine that it may share. It takes the lowest port that is free there.
func (f *Fleet) LaunchOn(machine string) *Replica {
	w, id := f.World, fmt.Sprint("r", f.launched)
	f.launched++
	r := &Replica{Registry: f.Registry, fleet: f, started: w.now, rate: 1, wakeAt: never}
	r.self = fleet.Host{Incarnation: peer.Incarnation(w.rand.Uint64()), ID: id, Machine: machine}
	for port := 1; r.self.Addr == "" || f.at(r.self.Addr) != nil; port++ {
		r.self.Addr = fmt.Sprint(machine, ":", port)
	}
	if w.Drift {
		r.rate = pick(w, 0.976, 1.024)
	}
	r.machine = fleet.New(fleet.Config{
		Self: r.self, Lease: f.Lease, Grace: f.Grace, TTL: w.TTL, FirstWait: w.Wait, Defaults: w.Settings,
	}, r)
	r.Client = &Node{ID: id, Addr: r.self.Addr, Client: true, TTL: w.TTL, w: w, replica: r}
	r.Member = &Node{ID: id + "'s member", Addr: r.self.MemberAddr(), TTL: w.TTL, w: w, replica: r}
	r.facts = fleet.Facts{Member: fleet.Outlook{View: new(view.View)}, Reachable: true}
	f.Replicas, w.Nodes = append(f.Replicas, r), append(w.Nodes, r.Member, r.Client)
	r.Client.start()
	return r
}

// at returns the running replica that has an address, or nil.
func (f *Fleet) at(addr string) *Replica {
	if i := slices.IndexFunc(f.Replicas, func(r *Replica) bool { return r.self.Addr == addr }); i >= 0 {
		return f.Replicas[i]
	}
	return nil
}

func (r *Replica) nodes() []*Node { return []*Node{r.Member, r.Client} }

func (r *Replica) clock() peer.Time { return time.Duration(float64(r.fleet.now-r.started) * r.rate) }

// SetClockError puts the replica's time of day off by d.
func (r *Replica) SetClockError(d time.Duration) { r.Client.ClockError, r.Member.ClockError = d, d }

// Votes reports whether the replica runs a member with a vote.
func (r *Replica) Votes() bool { return r.Member.proc != nil && r.Member.proc.IsVoter() }

// Ready is the library's.
func (r *Replica) Ready() bool {
	return r.Client.proc != nil && r.Client.proc.Ready() && r.machine.Settled()
}

// Close starts a clean exit.
func (r *Replica) Close() {
	r.closing = true
	r.Client.Close()
}

// Kill ends the process at once.
func (r *Replica) Kill() { r.end((*Node).Kill) }

// Crash is Kill, but no peer sees its connections close.
func (r *Replica) Crash() { r.end((*Node).Crash) }

func (r *Replica) end(how func(*Node)) {
	how(r.Member)
	how(r.Client)
	r.gone = true
	r.fleet.Replicas = slices.DeleteFunc(r.fleet.Replicas, func(other *Replica) bool { return other == r })
}

// Pause freezes the process. Its nodes wake before its machine does.
func (r *Replica) Pause(d time.Duration) {
	r.Member.Pause(d)
	r.Client.Pause(d)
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
	r.poked, r.facts.Running, r.facts.Unix = false, r.Member.proc != nil, today+f.now+r.Client.ClockError
	wake := r.machine.Step(r.clock(), r.facts, event)
	if r.machine.Left() {
		f.logf("%s has left", r.self.ID)
		r.Kill()
		return
	}
	const rounding = 2
	if at := r.started + time.Duration(float64(min(wake, r.clock()+time.Hour))/r.rate) + rounding; at < r.wakeAt {
		r.wakeAt = at
		f.After(at-f.now, func() {
			if r.wakeAt == at {
				r.wakeAt = never
				r.step(nil)
			}
		})
	}
}

// stepped follows each step of one of the replica's nodes.
func (r *Replica) stepped(p *process) {
	old, o := &r.facts.Member, p.Outlook()
	if p.node == r.Client {
		old = &r.facts.Client
	}
	if p.node == r.Client && !p.alive() {
		r.later(0, r.machine.Leave)
	}
	if (o != *old || !p.alive()) && !r.poked {
		r.poked = true
		r.later(0, nil)
	}
	*old = o
	if r.fleet.superseded(p) && p.Session() != 0 && p.leased() {
		r.fleet.breach(fmt.Errorf("%s has a lease, though the next generation has been founded", p.node.ID))
	}
}

// generationOf returns that of one of the replica's nodes.
func (r *Replica) generationOf(n *Node) uint64 {
	if n == r.Client {
		return r.follows
	}
	return r.start.Generation
}

// superseded reports whether a process is of an earlier generation than the last. The Fleet may be nil.
func (f *Fleet) superseded(p *process) bool {
	return f != nil && p.node.replica.generationOf(p.node) != f.generation
}

// configure completes the Config of a node that is a part of a replica, or behaves as if it were.
func (n *Node) configure(cfg cluster.Config) cluster.Config {
	switch r := n.replica; {
	case r != nil && n.Client:
		cfg.Seeds = nil
	case r != nil:
		cfg.Seeds, cfg.Settings, cfg.Floor, cfg.FoundingWait = r.start.Seeds, r.start.Settings, r.start.Floor, 0
		cfg.MayRenew = r.mayRenew
	case n.w.Hosted && !n.Client:
		cfg.MayRenew = func(time.Duration) bool { return true }
	}
	return cfg
}

func (r *Replica) mayRenew(ttl time.Duration) bool {
	r.fleet.reach(RightLapsed, r.right.Until != 0 && r.clock() >= r.right.Until)
	covered := r.right.Covers(r.clock(), ttl)
	if p := r.Member.proc; p != nil && !covered {
		p.unfitAt = r.fleet.now
	}
	return covered
}

// Start implements [fleet.Env].
func (r *Replica) Start(s fleet.Start) {
	r.start, r.right, r.Member.ID, r.Member.removed = s, fleet.Right{}, s.ID, false
	r.fleet.logf("%s runs %s", r.self.ID, s.ID)
	if s.Seeds[0].ID == s.ID {
		r.fleet.noteFounding(s.Generation)
	}
	r.Member.blank()
	r.Member.start()
}

// noteFounding checks what package fleet guarantees, and has the checks of views start again.
func (f *Fleet) noteFounding(generation uint64) {
	if generation < f.generation {
		return // its founder was paused, and any lease that it gives is a breach
	}
	for _, n := range f.Nodes {
		if p := n.proc; p != nil && p.Session() != 0 && p.leased() {
			f.breach(fmt.Errorf("a generation is founded while the lease of %s stands", n.ID))
		}
	}
	f.reach(NextGeneration, f.generation != 0)
	f.generation, f.view, f.views = generation, new(view.View), make(map[uint64]*view.View)
}

// toMember runs an event within a step of the member, unless that has ended.
func (r *Replica) toMember(event func(*process)) {
	if p := r.Member.proc; p != nil {
		p.do(func() { event(p) })
	}
}

// Stop implements [fleet.Env].
func (r *Replica) Stop() { r.toMember(func(p *process) { p.Close(errs.ErrClosed) }) }

// Permit implements [fleet.Env].
func (r *Replica) Permit(right fleet.Right) { r.right = right }

// Change implements [fleet.Env].
func (r *Replica) Change(req membership.AdminRequest) {
	r.toMember(func(p *process) { p.Fleet().Change(req) })
}

// GoAlone implements [fleet.Env].
func (r *Replica) GoAlone(version uint64) {
	r.toMember(func(p *process) { p.Fleet().GoAlone(version) })
}

// Follow implements [fleet.Env].
func (r *Replica) Follow(generation uint64, seeds []view.Member) {
	if p := r.Client.proc; p != nil {
		p.do(func() {
			r.follows = generation
			p.Fleet().Follow(generation, seeds)
			p.redial()
		})
	}
}

// redial connects to the members that have only now come within the process's generation.
func (p *process) redial() {
	for _, addr := range p.kept {
		if member := p.listener(addr); member != nil {
			p.connect(member)
		}
	}
}

// Ask implements [fleet.Env].
func (r *Replica) Ask(q fleet.Question, timeout time.Duration) {
	f, other := r.fleet, r.fleet.at(q.Host.Addr)
	trip := func() time.Duration { return 2*f.Delay + f.upTo(f.Jitter) }
	dead := q.Host.Machine == r.self.Machine && (other == nil || other.self != q.Host)
	answered := false
	answer := func(a fleet.Answer, err error) func() {
		return func() {
			if !answered {
				answered, a.Stopped = true, a.Stopped || dead
				f.reach(DeathProved, dead)
				r.machine.Answered(q.Member, a, err)
			}
		}
	}
	if other == nil {
		r.later(trip(), answer(fleet.Answer{}, errRefused))
		return
	}
	f.After(timeout, func() {
		if !answered {
			r.step(answer(fleet.Answer{}, errNoAnswer))
		}
	})
	if r.reaches(other) && !f.chance(f.Loss) {
		other.later(trip(), func() {
			if a := other.machine.Answer(q); r.reaches(other) {
				r.later(trip(), answer(a, nil))
			}
		})
	}
}

func (r *Replica) reaches(other *Replica) bool {
	cut := r.fleet.cut
	return !cut[route{r.Client, other.Client}] && !cut[route{other.Client, r.Client}]
}

// dial returns the member that answers one of the replica's nodes at an address, if any. As at a real port,
// that is whichever runs there, if it is of the caller's generation.
func (r *Replica) dial(from *Node, addr string) *process {
	h, _ := fleet.HostAt(addr)
	if other := r.fleet.at(h.Addr); other != nil && other.start.Generation == r.generationOf(from) {
		return other.Member.proc
	}
	return nil
}

// settled reports whether every replica is ready, the dead have been dropped, as many vote as should, and all
// agree on the right leader.
func (f *Fleet) settled() bool {
	members, voting, leader := min(len(f.Replicas), fleet.Size), 0, f.rightfulLeader()
	for _, r := range f.Replicas {
		p := r.Client.proc
		if !r.Ready() || p.Stopped() != nil || !f.view.Has(p.Session()) || p.View().Number < f.view.ClientVersion {
			return false
		}
		if s := f.view.Session(p.Session()); s.Status.Candidate != p.candidate || p.leader.ID != leader {
			return false
		}
		if r.Votes() && r.Member.proc.Stopped() == nil && f.view.Has(r.Member.proc.Session()) {
			voting++
		}
	}
	return voting == members && len(f.view.Members) == members && len(f.view.Sessions) == len(f.Replicas)+members
}
