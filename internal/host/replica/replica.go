// Package replica runs the state machine of package fleet on a real registry, port and clock, and starts and
// stops the member that it asks for. It also keeps the generated secret, and upgrades records of format 1.
//
// One goroutine takes the machine's steps. Each call of the registry, each question and the member have
// another, which posts its result as an event.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/lifetime"
	"github.com/peerlock/peerlock/internal/host/port"
	"github.com/peerlock/peerlock/internal/node"
)

// A Node is one of the nodes in a replica: its client, or its member.
type Node interface {
	// Outlook says how the cluster looks from there. The node calls [Replica.Changed] when that changes.
	Outlook() fleet.Outlook
	// Do runs an event within a step of the node.
	Do(event func(*node.Node))
	// Redial says that a member may be reachable again.
	Redial()
}

// Config describes a replica.
type Config struct {
	*config.Config
	Incarnation peer.Incarnation
	Client      Node

	// Start runs a member, and returns it with a channel that is closed when it has ended.
	Start func(*config.Config) (Node, <-chan struct{}, error)
	// ReadyChanged is called when the answer of [Replica.Unready] changes.
	ReadyChanged func()
	// Report logs a line, and must not block.
	Report func(level slog.Level, text string, attrs ...slog.Attr)
}

// A Replica is one process's part in keeping the cluster. It is safe for concurrent use.
type Replica struct {
	*port.Port
	cfg     Config
	self    fleet.Host
	clock   *clock.Clock
	ctx     context.Context // ends when it has left
	cancel  context.CancelFunc
	endLife func() // lets the registry release what it keeps for this replica
	workers sync.WaitGroup
	events  chan func()
	changed chan struct{}
	secret  secret

	state atomic.Pointer[state]

	// Only the goroutine that steps uses these.
	machine    *fleet.Machine
	member     *member // the last to start
	generation uint64  // that the client follows
	probe      probe
	log        log
}

// state is what the last step has left for other goroutines to read.
type state struct {
	problem, unready, warning string
	location                  port.Location
	runsMember                bool
}

// New opens the port, and starts nothing.
func New(cfg Config) (r *Replica, err error) {
	r = &Replica{cfg: cfg, clock: clock.New(), events: make(chan func()), changed: make(chan struct{}, 1)}
	r.self = fleet.Host{Incarnation: cfg.Incarnation, ID: cfg.ID}
	var listener net.Listener
	if cfg.MayVote {
		if listener, err = cfg.Transport.Listen(cfg.Listen); err != nil {
			return nil, fmt.Errorf("can't listen on %s; stop whatever uses it, or choose another address with "+
				"WithListen, where port 0 takes any: %w", cfg.Listen, err)
		}
		if err = r.locateSelf(listener.Addr()); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	life, endLife := lifetime.Begin(context.Background())
	r.ctx, r.cancel = context.WithCancel(life)
	r.endLife = endLife
	r.secret = secret{replica: r, stale: make(chan struct{}, 1)}
	r.Port = port.New(port.Config{
		Self: r.self, Listener: listener, Answer: r.answer, Distrusted: r.secret.doubt,
		Locate:  func() port.Location { return r.state.Load().location },
		Refused: func(err error) { r.post(func() { r.reportRefusal(err) }) },
	})
	r.machine = fleet.New(fleet.Config{
		Self: r.self, Lease: cfg.Lease, Grace: cfg.Grace, TTL: cfg.TTL, FirstWait: cfg.FoundingWait,
		Settings: cfg.Settings, Defaults: catalog.Defaults,
	}, env{r})
	r.probe.passed = !cfg.MayVote
	r.state.Store(&state{problem: r.machine.Problem(), unready: r.unready()})
	return r, nil
}

// Advertised returns where the others reach this replica, or "" if it never runs a member.
func (r *Replica) Advertised() string { return r.self.Addr }

// Start begins to read the registry.
func (r *Replica) Start() { r.workers.Go(r.run) }

// Problem says what the registry has to do with the client's not being served, or returns "".
func (r *Replica) Problem() string { return r.state.Load().problem }

// Unready says why the replica is not ready, although it may lock, or returns "".
func (r *Replica) Unready() string { return r.state.Load().unready }

// Warning says that the registry is failing, and for how long the replica's member can do without it, or
// returns "". A replica that runs none makes no calls while it is served, and so can't tell.
func (r *Replica) Warning() string { return r.state.Load().warning }

// Changed asks for a step, and never blocks.
func (r *Replica) Changed() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Leave hands the member's place over, and returns once that is done or has taken too long. The client must
// have left.
func (r *Replica) Leave() {
	r.post(r.machine.Leave)
	<-r.ctx.Done()
}

// Abort stops the replica and its member as a crash would, with no word to anybody.
func (r *Replica) Abort() {
	r.cancel()
	r.Changed()
}

// Close follows Leave, and waits until all is released. The port stays open until the member has lost its
// right, since a free port is proof of that.
func (r *Replica) Close() error {
	err := r.Port.Close()
	r.workers.Wait()
	r.endLife()
	return err
}

// post has event run within a step, and reports false if the replica has left instead.
func (r *Replica) post(event func()) bool {
	select {
	case r.events <- event:
		return true
	case <-r.ctx.Done():
		return false
	}
}

func (r *Replica) answer(q fleet.Question) fleet.Answer {
	answer := make(chan fleet.Answer, 1)
	if !r.post(func() { answer <- r.machine.Answer(q) }) {
		return fleet.Answer{}
	}
	return <-answer
}

func (r *Replica) run() {
	defer r.cancel()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !r.machine.Left() && r.ctx.Err() == nil {
		var event func()
		select {
		case event = <-r.events:
		case <-r.changed:
		case <-timer.C:
		}
		facts := r.facts()
		wake := r.machine.Step(r.clock.Now(), facts, event)
		r.follow(facts)
		timer.Reset(min(wake-r.clock.Now(), reminder))
	}
	env{r}.do(func(n *node.Node) { n.Abort(errs.ErrClosed) }) // it has ended already, except after Abort
}

func (r *Replica) facts() fleet.Facts {
	f := fleet.Facts{
		Client: r.cfg.Client.Outlook(), Member: fleet.Outlook{View: new(view.View)}, Reachable: r.probe.passed,
		Unix: time.Duration(time.Now().UnixNano()) + r.cfg.TokenLead,
	}
	if m := r.member; m != nil {
		f.Running = !m.hasEnded() // first, so that the outlook of one that has ended is its last
		f.Member = m.Outlook()
	}
	return f
}

// follow acts on the machine's state after a step.
func (r *Replica) follow(facts fleet.Facts) {
	if err := r.machine.Refusal(); err != nil {
		r.cfg.Client.Do(func(n *node.Node) { n.Close(fmt.Errorf("%w: %w", errs.ErrClosed, err)) })
	}
	r.checkAddress(facts.Client)
	next := &state{problem: r.machine.Problem(), unready: r.unready(), warning: r.warning(), runsMember: facts.Running}
	if facts.Client.Serving {
		next.location = port.Location{Generation: r.generation, Members: facts.Client.View.Members}
	}
	if old := r.state.Swap(next); old.unready != next.unready {
		r.cfg.ReadyChanged()
	}
	r.report(next.warning)
}

// unready keeps a deploy from stopping the old replicas before the new ones can do without them.
func (r *Replica) unready() string {
	switch p := &r.probe; {
	case p.failure != "":
		return p.failure
	case !p.passed && !p.excused:
		return "waiting for another replica to dial this one's advertised address"
	case r.machine.Settled():
		return ""
	case r.machine.Failure() != nil:
		return r.machine.Failure().Error()
	}
	return "waiting to become one of the members"
}
