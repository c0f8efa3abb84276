package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/internal/service/leader"
)

// A Node is a machine, on which one process after another runs.
type Node struct {
	ID, Addr string
	Client   bool
	TTL      time.Duration // of the next process

	// ClockError is how far its time of day is off.
	ClockError time.Duration

	// Warnings are the faults in stores that its processes have reported.
	Warnings []string

	// Peers is the next process's peer list. The default is the current members.
	Peers []*Node

	// Counted only with Config.Wire, or under a limit on bandwidth.
	BytesSent, BytesReceived int

	w    *World
	proc *process // nil while it is down
	disk disk

	removed   bool
	copied    bool     // it has run in two places
	dismissed bool     // an operator has asked to evict or remove it
	replica   *Replica // that it is a part of, if any
}

// NewMember returns a node with a blank disk, not yet started.
func (w *World) NewMember() *Node {
	id := fmt.Sprint("m", len(w.Nodes))
	if len(w.Nodes) < 26 {
		id = string(rune('a' + len(w.Nodes)))
	}
	n := &Node{ID: id, Addr: id + ":7400", TTL: w.TTL, w: w}
	n.blank()
	w.Nodes = append(w.Nodes, n)
	return n
}

// NewClient starts a client.
func (w *World) NewClient() *Node {
	n := &Node{ID: fmt.Sprint("client", len(w.Nodes)), Client: true, TTL: w.TTL, w: w}
	w.Nodes = append(w.Nodes, n)
	n.Start()
	return n
}

// Machine returns the running machine, to look at, or nil.
func (n *Node) Machine() *node.Node {
	if n.proc == nil {
		return nil
	}
	return n.proc.Node
}

// Leader returns the leader as this node knows it.
func (n *Node) Leader() leader.Leader {
	if n.proc == nil {
		return leader.Leader{}
	}
	return n.proc.leader
}

// Start starts a process, unless one is running or the member has been removed.
// A replica starts its own nodes.
func (n *Node) Start() {
	if n.proc == nil && !n.removed && n.replica == nil {
		n.start()
	}
}

func (n *Node) start() {
	w := n.w
	p := &process{
		w: w, node: n, incarnation: peer.Incarnation(len(w.byIncarnation)+1) << 32,
		ttl: n.TTL, started: w.now, rate: 1, wakeAt: never,
	}
	p.incarnation |= peer.Incarnation(w.rand.Uint64N(1<<10)) << 52 // so that age doesn't decide ties
	if w.Waited && w.view.Number == 0 && !n.Client {
		p.jumped = w.Wait
	}
	if w.Drift {
		p.rate = pick(w, 0.976, 1.024, 0.976+0.048*w.rand.Float64())
	}
	if len(n.disk.records) == 0 && !n.Client {
		n.blank() // its identity never reached the disk
		w.noteLoss()
	}
	cfg := membership.Config{
		ID: n.ID, Process: peer.Process{Incarnation: p.incarnation, Store: n.disk.identity}, TTL: n.TTL,
		Seeds: n.seeds(), Range: w.Range, FoundingWait: w.Wait, Unix: today + w.now + n.ClockError,
	}
	if !n.Client {
		cfg.Settings = w.Settings
	}
	var err error
	p.Node, err = node.New(node.Config{
		Cluster: n.configure(cluster.Config{Config: cfg, PacketSize: w.Packet, Warn: p.warn}),
		Service: service.Config{Preemption: w.Preemption, Trace: p.trace},
	}, p, n.disk.load())
	if err != nil {
		if n.removed = errors.Is(err, cluster.ErrRemoved); !n.removed {
			w.failf("%s can't start: %v", n.ID, err)
		}
		return
	}
	if n.replica != nil && !n.Client {
		p.useJobStore()
	}
	w.logf("%s starts", n.ID)
	w.reach(LoadedVote, p.Counts().Votes > 0)
	p.seeds = cfg.Seeds
	n.proc, w.byIncarnation[p.incarnation], n.disk.failing = p, p, false
	p.step(p.takeRole)
	for _, other := range w.Nodes {
		if !n.Client && other != n && other.proc != nil && slices.Contains(other.proc.kept, n.Addr) &&
			(n.replica == nil || other.proc.listener(n.Addr) == p) {
			other.proc.connect(p)
		}
	}
}

func (n *Node) seeds() []view.Member {
	peers := n.Peers
	if peers == nil {
		for _, other := range n.w.Nodes {
			if !other.Client && (other == n || n.w.view.Number == 0 || n.w.view.Member(other.ID) != nil) {
				peers = append(peers, other)
			}
		}
	}
	var seeds []view.Member
	for _, m := range peers {
		seeds = append(seeds, view.Member{ID: m.ID, Addr: m.Addr})
	}
	slices.SortFunc(seeds, func(a, b view.Member) int { return cmp.Compare(a.ID, b.ID) })
	return seeds
}

// Crash ends the process without a word, as a power cut does. Writes that were not
// synced are lost.
func (n *Node) Crash() {
	if p := n.proc; p != nil {
		n.w.logf("%s crashes", n.ID)
		p.exit()
	}
}

// Kill is Crash, except that peers see their connections close.
func (n *Node) Kill() {
	if p := n.proc; p != nil {
		n.Crash()
		p.hangUp()
	}
}

// Close starts a clean exit.
func (n *Node) Close() {
	if p := n.proc; p != nil {
		n.w.logf("%s closes", n.ID)
		p.do(func() { p.Close(errs.ErrClosed) })
	}
}

// Pause freezes the process, but not its clock.
func (n *Node) Pause(d time.Duration) {
	if p := n.proc; p != nil {
		n.w.logf("%s pauses for %v", n.ID, d)
		p.pausedUntil = max(p.pausedUntil, n.w.now+d)
	}
}

// Stand makes the node behave as inside Lead, or stop doing so.
func (n *Node) Stand(candidate bool) {
	if p := n.proc; p != nil {
		p.do(func() {
			n.w.logf("%s stands: %v", n.ID, candidate)
			p.stand(candidate)
		})
	}
}

// An Operation is an operator's request.
type Operation struct {
	Done bool
	Err  error
	by   *process
}

// Admin asks the cluster, through this running node, to add, remove or evict one.
func (n *Node) Admin(kind membership.AdminKind, target *Node) *Operation {
	p := n.proc
	o := &Operation{by: p}
	target.dismissed = target.dismissed || kind != membership.Add
	p.do(func() {
		verbs := [...]string{membership.Add: "add", membership.Remove: "remove", membership.Evict: "evict"}
		n.w.logf("%s asks to %s %s", n.ID, verbs[kind], target.ID)
		p.Admin(membership.AdminRequest{Kind: kind, ID: target.ID, Addr: target.Addr}, func(err error) {
			n.w.logf("%s's request about %s ends: %v", n.ID, target.ID, err)
			o.Done, o.Err = true, err
		})
	})
	return o
}
