// Package replica runs the slots' state machine on a real registry, port and clock, and
// starts and stops the members that it asks for.
//
// One goroutine takes the machine's steps. Each call of the registry, each note and each
// member has another, which posts its result as an event.
package replica

import (
	"context"
	"crypto/rand"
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
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/port"
	"github.com/peerlock/peerlock/transport"
)

// reminder is the time between two lines about one lasting problem.
const reminder = time.Minute

// leavingPoll is the time between looks at the members' health while the replica leaves.
const leavingPoll = 5 * time.Millisecond

// A Node is one of the nodes in a replica: its client, or a slot's member.
type Node interface {
	// Health says how the slots look from there. The client calls [Replica.Changed] when that changes.
	Health() [slots.Count]slots.Health
	// Redial says that a slot may be reachable again.
	Redial()
	// Close starts to close the node, and Abort stops it without a word.
	Close(reason error)
	Abort()
}

// Config describes a replica.
type Config struct {
	*config.Config
	Incarnation peer.Incarnation
	Client      Node

	// Start runs a slot's member, and returns it with a channel that is closed when it has ended.
	Start func(*Slot) (Node, <-chan struct{}, error)
	// ReadyChanged is called when the answer of [Replica.Unready] changes.
	ReadyChanged func()
	// Report logs a line, and must not block.
	Report func(level slog.Level, text string, attrs ...slog.Attr)
}

// A Replica keeps one process's share of the slots. It is safe for concurrent use.
type Replica struct {
	*port.Port
	cfg     Config
	self    slots.Host
	clock   *clock.Clock
	ctx     context.Context // ends when it has left
	cancel  context.CancelFunc
	workers sync.WaitGroup
	events  chan func()
	changed chan struct{}

	problem, unready atomic.Pointer[string]

	// Only the goroutine that steps uses these.
	machine  *slots.Machine
	members  [slots.Count]*Slot
	secret   string
	leaving  bool
	failing  failing
	probe    probe
	warnedAt peer.Time // of a refused caller
}

// New opens the port, and starts nothing.
func New(cfg Config) (r *Replica, err error) {
	r = &Replica{cfg: cfg, clock: clock.New(), events: make(chan func()), changed: make(chan struct{}, 1), warnedAt: -reminder}
	r.self = slots.Host{Incarnation: cfg.Incarnation, ID: cfg.ID}
	var listener net.Listener
	if cfg.TakesSlots {
		if listener, err = cfg.Transport.Listen(cfg.Listen); err != nil {
			return nil, fmt.Errorf("can't listen on %s; stop whatever uses it, or choose another address with WithListen, where port 0 takes any: %w", cfg.Listen, err)
		}
		if r.self.Addr, err = cfg.Advertised(listener.Addr()); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.Port = port.New(port.Config{
		Self: r.self, Listener: listener, Changed: r.Changed,
		Note:    func(n slots.Note) { r.post(func() { r.machine.Receive(n) }) },
		Refused: func(err error) { r.post(func() { r.reportRefusal(err) }) },
	})
	r.machine = slots.New(slots.Config{
		Self: r.self, Patience: cfg.TTL, Defaults: catalog.Defaults,
		Options: slots.Charter{Secret: rand.Text(), Lease: cfg.Lease, Settings: cfg.Settings},
	}, env{r})
	r.probe.passed = !cfg.TakesSlots
	problem, unready := r.machine.Problem(), r.probe.unready()
	r.problem.Store(&problem)
	r.unready.Store(&unready)
	return r, nil
}

// Advertised returns where the others reach this replica, or "" if it takes no slots.
func (r *Replica) Advertised() string { return r.self.Addr }

// Start begins to read the registry.
func (r *Replica) Start() { r.workers.Go(r.run) }

// Problem says what the registry has to do with any slot that is down, or returns "".
func (r *Replica) Problem() string { return *r.problem.Load() }

// Changed asks for a step, and never blocks.
func (r *Replica) Changed() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Leave hands the slots over, and returns once they are released or that has taken too
// long. The client must have left.
func (r *Replica) Leave() {
	r.post(func() {
		r.leaving = true
		r.machine.Leave()
	})
	<-r.ctx.Done()
}

// Close follows Leave, and waits until all is released.
func (r *Replica) Close() error {
	err := r.Port.Close()
	r.workers.Wait()
	return err
}

// post has event run within a step, unless the replica has left.
func (r *Replica) post(event func()) {
	select {
	case r.events <- event:
	case <-r.ctx.Done():
	}
}

func (r *Replica) run() {
	defer r.cancel()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !r.machine.Left() {
		var event func()
		select {
		case event = <-r.events:
		case <-r.changed:
		case <-timer.C:
		}
		facts := r.facts()
		wake := r.machine.Step(r.clock.Now(), facts, event)
		r.follow(facts)
		wait := wake - r.clock.Now()
		if r.leaving {
			wait = min(wait, leavingPoll)
		}
		timer.Reset(wait)
	}
	for slot, m := range r.members {
		if m != nil {
			env{r}.Abort(slot)
		}
	}
}

// facts has the client's word on the slots, and the members' once the client has left.
func (r *Replica) facts() slots.Facts {
	f := slots.Facts{Hosts: r.Hosts(), Guests: r.Guests(), Unreachable: r.probe.failure != ""}
	if !r.leaving {
		f.Health = r.cfg.Client.Health()
		return f
	}
	for _, m := range r.members {
		if m != nil {
			for i, h := range m.node.Health() {
				f.Health[i] = max(f.Health[i], h)
			}
		}
	}
	return f
}

// follow acts on the machine's state after a step.
func (r *Replica) follow(facts slots.Facts) {
	for slot, m := range r.members {
		if m != nil {
			m.expiry.Store(int64(r.machine.Expiry(slot)))
		}
	}
	problem := r.machine.Problem()
	r.problem.Store(&problem)
	if err := r.machine.Refusal(); err != nil {
		r.cfg.Client.Close(fmt.Errorf("%w: %w", errs.ErrClosed, err))
	}
	if c := r.machine.Charter(); c.Lease != 0 && (r.secret == "" || r.secret != c.Secret) {
		r.secret = c.Secret
		if err := r.Use(r.cfg.Transport, func(t transport.Transport) (transport.Transport, error) { return r.cfg.Secure(t, c.Secret) }); err != nil {
			r.cfg.Client.Close(fmt.Errorf("%w: the registry's record is damaged; delete it: %w", errs.ErrClosed, err))
		}
		r.redial()
	}
	r.reportFailure()
	r.checkAddress(facts)
}

func (r *Replica) redial() {
	r.cfg.Client.Redial()
	for _, m := range r.members {
		if m != nil {
			m.node.Redial()
		}
	}
}
